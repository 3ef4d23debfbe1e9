#pragma once

#include <string>
#include <vector>

#include "base/context.h"
#include "lakekey/forget.h"
#include "table/snapshot.h"

namespace lakekey::forget {

struct LakeContents {
  std::vector<table::SnapshotPtr> tables;  ///< But for the quarantines.
  std::vector<table::SnapshotPtr> quarantines;
  std::vector<std::string> quarantine_files;
};

/// Opens all that a lake has, also under the hidden names that queries do not see. What cannot be
/// opened is added to `remaining`.
LakeContents OpenLakeContents(const Context& context, const std::string& lake,
                              std::vector<Remainder>& remaining);

bool IsQuarantine(const std::vector<std::string>& columns);
/// Whether `dedup --map` writes such columns. A map is listed among the quarantines.
bool IsLoserMap(const std::vector<std::string>& columns);

}  // namespace lakekey::forget
