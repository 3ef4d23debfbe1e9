#include "base/context.h"
#include "catalog/catalog.h"
#include "catalog/registration.h"
#include "lakekey/table.h"
#include "storage/storage.h"

namespace lakekey {

RegisterReport Register(const RegisterOptions& options, const Resources& resources) {
  const table::SnapshotPtr table = catalog::OpenTable(Context(resources), options.table);
  return {.registered = catalog::RegisterTable(options.name, *table),
          .location = storage::Canonical(options.table)};
}

}  // namespace lakekey
