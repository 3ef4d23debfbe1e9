#pragma once

// What a store can tell of a source file without reading it.

#include <cstdint>
#include <optional>
#include <string>

#include "storage/storage.h"

namespace lakekey::storage {

struct FileStatus {
  std::int64_t size = 0;
  std::int64_t modified_ms = 0;
  std::string
      tag;  ///< Of an object: its ETag or generation. The members below are of a local file.
  std::int64_t changed_ns = 0;
  std::uint64_t inode = 0;
  /// Tells a file from an earlier one of the same inode. 0 if the file system does not record it.
  std::int64_t born_ns = 0;
  bool is_link = false;
  /// The file changed within the present tick of its clock, so a further write may not show.
  bool is_racy = false;
};

FileStatus StatusOf(const Entry& object);
/// Follows a link. Nothing if there is no file.
std::optional<FileStatus> FindStatus(const std::string& path);

enum class Writers : std::uint8_t { kNone, kSome, kUnknown };

/// Whether a process has the file open for writing. An object appears atomically, so it has none.
Writers WritersOf(const std::string& path);

}  // namespace lakekey::storage
