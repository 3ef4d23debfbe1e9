#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/file_format.h"
#include "types/row_source.h"

namespace lakekey::format {

enum class Family : std::uint8_t { kBinary, kDelimited, kJson, kTable };

/// An entry of the format registry. A table format has only a name, and is opened elsewhere.
struct FileFormat {
  Format id;
  Family family;
  std::string_view name;  ///< The value of --format, and the ending of files that lakekey names.
  std::vector<std::string_view> endings;
  std::unique_ptr<types::RowSource> (*open)(const Context& context, std::string name,
                                            std::vector<NamedInput> files, Format format,
                                            const TextOptions& options) = nullptr;
  /// Null if the format is read-only. The writer borrows the context.
  std::unique_ptr<FileWriter> (*create)(const Context& context, WriteTarget target) = nullptr;

  std::string_view magic;        ///< The first bytes of every file of a binary format.
  std::string_view title;        ///< Names a binary format in a message.
  std::string_view description;  ///< Names one of its files.
  /// A second test, for magic bytes with which text could start too.
  bool (*confirm_magic)(const storage::InputFile& file) = nullptr;
};

std::span<const FileFormat> AllFormats();
const FileFormat& Describe(Format format);
/// `ending` is in lower case, without the dot.
std::optional<Format> FormatWithEnding(std::string_view ending);
/// Recognises a binary format by its magic bytes.
std::optional<Format> DetectFormat(const storage::InputFile& file);

/// The source borrows the context.
std::unique_ptr<types::RowSource> OpenFiles(const Context& context, std::string name,
                                            std::vector<NamedInput> files, Format format,
                                            const TextOptions& options = {});

inline bool IsReadOnly(Format format) {
  return Describe(format).open != nullptr && Describe(format).create == nullptr;
}
inline std::string_view NameOf(Format format) { return Describe(format).name; }
inline bool IsDelimited(Format format) { return Describe(format).family == Family::kDelimited; }
inline bool IsText(Format format) {
  return IsDelimited(format) || Describe(format).family == Family::kJson;
}

}  // namespace lakekey::format
