#pragma once

// A source file as it is now, and its comparison with what was recorded.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/context.h"
#include "lakekey/options.h"
#include "storage/file_status.h"
#include "table/cursor/file_entry.h"

namespace lakekey::format {
class RecordSplitter;
class Spool;
}  // namespace lakekey::format

namespace lakekey::table {

using InputPtr = std::shared_ptr<storage::InputFile>;

std::uint64_t StampOf(const storage::FileStatus& status);
std::uint64_t IdOf(const storage::FileStatus& status);

/// Fewer bytes at the end of the file.
std::string ReadRange(const storage::InputFile& file, std::int64_t offset, std::int64_t bytes);
/// A hash of the last few thousand bytes before `end`.
std::uint64_t HashSampleBefore(const storage::InputFile& file, std::int64_t end);

/// How much of a large file that seems only to have grown is compared.
enum class Comparison : std::uint8_t {
  kWhole,
  kSamples,
  /// Samples of a local file that changes often, as a log does and a rewritten export does not.
  kSamplesIfBusy,
};

/// For one thread at a time. It borrows the context and the options.
class SourceFile {
 public:
  /// `format` is nothing for a binary file without an ending.
  SourceFile(const Context& context, const TextOptions& options, std::optional<Format> format,
             std::string path, std::string place, storage::FileStatus status);
  ~SourceFile();

  /// As the user would spell it.
  const std::string& path() const { return path_; }
  const std::string& place() const { return place_; }
  const storage::FileStatus& status() const { return status_; }
  bool is_text() const;
  bool is_delimited() const;
  /// Whether Text differs from Bytes. Valid after Text.
  bool is_decoded() const { return is_decoded_; }

  /// Throws kNotFound if another file has taken the name.
  const InputPtr& Bytes();
  /// Decompressed and in UTF-8, in `spool` or else in a temporary file of its own.
  const InputPtr& Text(format::Spool* spool = nullptr);
  /// Frees the descriptors. An object stays open, which keeps the bytes that were fetched.
  void Close();
  /// Close, but decoded text stays.
  void CloseBytes();
  /// Looks at the file again. Returns whether it is still there, and still continues `entry`.
  bool Refresh(const FileEntry& entry, Comparison comparison);

  /// See FileFacts::head.
  std::uint64_t Head();
  /// Whether the file holds what was read of the entry's, and for text perhaps more.
  bool Continues(const FileEntry& entry, Comparison comparison);
  /// Whether the text starts as the entry's does, or is too short to tell.
  bool StartsLike(const FileEntry& entry);
  /// Where the entry's last line starts, if it had no line break and has become longer since.
  std::optional<std::int64_t> FindLengthenedLine(const FileEntry& entry);
  enum class Overlap : std::uint8_t { kNoRecords, kNone, kSome };
  /// Whether the text holds the first or the last record that was read of the entry's.
  Overlap FindOverlap(const FileEntry& entry, bool is_complete);

  /// Gives the entry this file's name and what the store says of it.
  void Describe(FileEntry& entry);
  /// Makes the entry cover the first `end` bytes of the text, or all of a binary file.
  void Cover(FileEntry& entry, std::int64_t end);
  /// Notes the first and the last record that the entry covers. `splitter` may be null.
  void NoteRecords(FileEntry& entry, const format::RecordSplitter* splitter);
  /// In the place of that, notes only whether there is a record.
  void NoteAnyRecord(FileEntry& entry);
  /// Cover, with a count of the lines.
  void CoverLines(FileEntry& entry, std::int64_t end);

 private:
  const Context& context_;
  const TextOptions& options_;
  std::optional<Format> format_;
  std::string path_;
  std::string place_;
  storage::FileStatus status_;

  InputPtr bytes_;
  std::unique_ptr<format::Spool> spool_;
  InputPtr text_;
  bool is_decoded_ = false;
  std::optional<std::uint64_t> head_;
  std::optional<std::pair<ContentKind, PrefixHash>> last_hash_;
};

}  // namespace lakekey::table
