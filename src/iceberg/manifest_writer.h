// Manifests and manifest lists as Avro files, in format versions 2 and 3.

#pragma once

#include <span>
#include <string>

#include "iceberg/definition.h"
#include "iceberg/manifest.h"

namespace lakekey::iceberg {

/// Added entries inherit their sequence numbers and row ids, so they must come first. It fills in
/// the size and the partition summaries of `manifest.file`.
std::string FormatManifest(const Definition& table, Manifest& manifest);

std::string FormatManifestList(int format_version, const SnapshotRecord& snapshot,
                               std::span<const ManifestPtr> manifests);

}  // namespace lakekey::iceberg
