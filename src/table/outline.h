#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "table/snapshot.h"

namespace lakekey::table {

/// A version of a table whose lists of files have not been read.
struct Outline {
  /// Each of its files stands for one list. It has the bounds of that list's files, and no rows
  /// that could be read. Null if no list could be skipped.
  SnapshotPtr lists;
  std::int64_t files = 0;  ///< In all the lists.
  /// The version with only the files of those lists. It must be neither written to nor indexed.
  std::function<SnapshotPtr(std::span<const FilePtr> chosen)> open_part;
  std::function<SnapshotPtr()> open_whole;
};

}  // namespace lakekey::table
