#include "catalog/history.h"

#include "base/error.h"
#include "delta/erasure.h"
#include "iceberg/erasure.h"

namespace lakekey::catalog {

std::unique_ptr<table::History> OpenHistory(const Context& context,
                                            const table::SnapshotPtr& version) {
  if (auto table = std::dynamic_pointer_cast<const delta::Snapshot>(version))
    return delta::OpenHistory(context, std::move(table));
  if (auto table = std::dynamic_pointer_cast<const iceberg::Snapshot>(version))
    return iceberg::OpenHistory(context, std::move(table));
  throw Error(ErrorKind::kUnsupported,
              Str("cannot erase the history of {}, which is a {} table", version->path(),
                  version->definition()->format().name),
              "copy the other rows to a new table");
}

}  // namespace lakekey::catalog
