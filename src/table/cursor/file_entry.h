#pragma once

// What the file cursor records of one source file. Members are stored in their order.

#include <cstdint>
#include <string>

namespace lakekey::table {

/// A hash of the first `size` bytes of a file, which can be extended without reading them again.
struct PrefixHash {
  std::int64_t size = 0;
  std::uint64_t blocks = 0;  ///< Chains the hashes of the whole blocks.
  std::uint64_t rest = 0;    ///< Of the bytes after those.
  std::uint64_t start = 0;   ///< Of a sample at the start.
  std::uint64_t end = 0;     ///< Of a sample before `size`.

  bool operator==(const PrefixHash&) const = default;
};

enum class ContentKind : std::uint8_t {
  kText,    ///< The content is the text, decompressed and in UTF-8, as far as it was read.
  kBinary,  ///< The content is the whole file.
  /// From a transaction of an earlier release: `head` is a 32-bit hash of the whole file, and
  /// `content.rest` one of its size and time.
  kVersion1Table,
  /// From a checkpoint of an earlier release: `row` is the offset and `content.end` a hash.
  kVersion1Stream,
};

struct FileFacts {
  std::uint64_t serial = 0;  ///< Stays with the file through renames and growth. 0: not recorded.
  std::uint64_t source = 0;  ///< The KnownSource::id under which it was last recorded.
  ContentKind kind = ContentKind::kText;
  bool is_finished = false;  ///< It was read to its end when it had this stamp.
  bool is_gone = false;      ///< A run has found it missing or replaced.
  bool is_rotated = false;   ///< It is followed even if the listing leaves it out.

  // Evidence from the store.
  std::uint64_t stamp = 0;  ///< Changes with every write. 0 if that cannot be relied on.
  std::uint64_t id = 0;     ///< Of the inode, and odd if never reused. 0 for an object.
  std::int64_t modified_ms = 0;
  std::int64_t file_size = 0;
  std::uint64_t head = 0;  ///< A hash of the file's first bytes, as they are stored.

  PrefixHash content;
  std::int64_t row = 0;   ///< The next row of a binary file.
  std::int64_t line = 1;  ///< The line of text at `content.size`.
  /// Hashes that tell an edited text from an unrelated one. 0 if no record has been noted.
  std::uint64_t first_record = 0;
  std::uint64_t last_record = 0;

  bool operator==(const FileFacts&) const = default;
};

struct FileEntry : FileFacts {
  std::string place;  ///< The canonical path.

  bool operator==(const FileEntry&) const = default;
  bool IsVersion1() const { return kind >= ContentKind::kVersion1Table; }
  /// Whether rows have been taken from the file. Any file continues one of which none were.
  bool HasRows() const {
    return IsVersion1() || (kind == ContentKind::kText ? first_record != 0 : content.size > 0);
  }
};

}  // namespace lakekey::table
