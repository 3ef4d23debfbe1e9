// A log's actions as the struct columns of a checkpoint.

#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "delta/snapshot.h"

namespace lakekey::delta {

ArrayPtr AddColumn(std::span<const table::FilePtr> files, const Definition& table);
ArrayPtr RemoveColumn(std::span<const RemoveFile> removes);
ArrayPtr SidecarColumn(const std::vector<Sidecar>& sidecars);
/// The columns of the actions that are not files, each with only its own rows.
std::vector<std::pair<std::string, ArrayPtr>> StateColumns(const Snapshot& snapshot);

}  // namespace lakekey::delta
