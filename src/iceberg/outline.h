// What a manifest list says of the rows behind each manifest.

#pragma once

#include "iceberg/snapshot.h"
#include "table/outline.h"

namespace lakekey::iceberg {

/// Of the snapshot that the home's ref names in the metadata of `table`, which may be at any
/// version. It reads only the manifest list.
table::Outline OutlineOf(const Snapshot& table);

}  // namespace lakekey::iceberg
