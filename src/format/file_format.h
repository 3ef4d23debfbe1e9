#pragma once

// The interface between a file format and the rest of lakekey. registry.cc lists the formats.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/tasks.h"
#include "format/compression.h"
#include "lakekey/options.h"
#include "storage/storage.h"
#include "types/arrow_fwd.h"
#include "types/rejected_record.h"

namespace lakekey::format {

/// A file that is opened whenever it is needed, so that a source holds no descriptors.
struct NamedInput {
  std::string name;
  std::function<std::shared_ptr<storage::InputFile>()> open;
  bool is_one_per_line = false;  ///< For JSON: each line is a message, and must be one object.
  /// For text: a malformed record goes to the source's rejects, and is no error.
  bool skips_malformed = false;

  // For text that stands in for messages, or for other text.

  /// What a line stands for, such as "partition 0, offset 7".
  std::function<std::string(std::int64_t line)> place_of;
  /// The record as it was written, if the line differs from it.
  std::function<std::optional<std::string>(std::int64_t line)> original_of;
  /// The records that were left out in making the text.
  std::vector<types::RejectedRecord> malformed;

  /// For text that was read before: the rows start at this offset of the decoded text, on this
  /// line.
  std::int64_t rows_from = 0;
  std::int64_t first_line = 1;

  /// For JSON: the types that a schema gives its fields, where --types gives none.
  std::vector<FieldPtr> declared;

  /// Such as "a.csv, line 7".
  std::string Place(std::int64_t line) const;
  /// The place of the record that starts on `line` and reads `text`, and its original bytes.
  types::RejectedRecord RecordAt(std::int64_t line, std::string_view text) const;
};

/// A file to be written.
struct WriteTarget {
  std::unique_ptr<storage::OutputFile> file;
  SchemaPtr schema;
  Format format = Format::kParquet;
  Compression compression = Compression::kNone;  ///< For text formats only.
  bool is_only_file =
      false;  ///< No other file is being written, so its writer may use all threads.
};

class FileWriter {
 public:
  virtual ~FileWriter() = default;

  /// Does the work that any thread can do, and emits the step that must run in row order.
  virtual void Write(const BatchPtr& batch, const Emit& emit) = 0;
  /// Closes the file, and returns its size in bytes.
  virtual std::int64_t Close() = 0;
};

}  // namespace lakekey::format
