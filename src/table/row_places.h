// Keeps the input order of rows, which breaks the last ties, when their files are joined or
// rewritten.
//
// A file's place is its modification time and its path. A copy of neighbouring files takes the
// place of the last one. Any other copy lists the places of its rows in its footer, and its name
// says so.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "table/snapshot.h"
#include "types/input_order.h"
#include "types/row_source.h"

namespace lakekey::table {

inline constexpr const char* kPlacesKey = "lakekey.places.v1";
/// In the name of a file that has kPlacesKey, ahead of its endings.
inline constexpr const char* kPlacesMark = ".placed.";

/// Where the copy of some files stands in the input order.
struct Placement {
  std::int64_t modified_ms = 0;
  std::string places;  ///< The value of kPlacesKey, or empty if the time says it all.
};

/// Places the copies that one commit makes of a version's files. Threads may share it.
class Placer {
 public:
  explicit Placer(SnapshotPtr table);

  /// For one file with the live rows of `files`, in this order.
  Placement Place(std::span<const FilePtr> files) const;
  /// The times of `files` that are enough to place a copy of each, if those are written in order.
  std::unordered_set<std::int64_t> SufficientTimes(std::span<const FilePtr> files) const;

 private:
  bool ChoosesTimes() const;
  bool Adjoin(const DataFile& before, const DataFile& after) const;
  bool HasOwnTime(std::span<const FilePtr> neighbours) const;

  SnapshotPtr table_;
  std::unordered_map<std::string_view, std::size_t> positions_;
  std::int64_t listed_until_ms_;  // No footer lists a later place.
};

/// For a copy of a file's live rows but for `dropped`. It holds whatever other files there are.
Placement PlaceByList(const std::string& table, const DataFile& file, const RowBitmap& dropped);

/// Null if no file lists places. `ranges` numbers the rows of `files`. Footers are read when the
/// first rank is asked for.
std::shared_ptr<const types::InputOrder> InputOrderOf(const std::string& table,
                                                      std::span<const FilePtr> files,
                                                      std::span<const types::SourceFile> ranges);

}  // namespace lakekey::table
