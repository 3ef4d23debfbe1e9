#include "catalog/registration.h"

#include "base/error.h"
#include "catalog/name.h"
#include "catalog/unity/external.h"

namespace lakekey::catalog {

bool RegisterTable(const std::string& name, const table::Snapshot& table) {
  RefuseIf(!IsBareName(name) || ParseName(name).scheme != unity::kScheme ||
               ParseName(name).table.empty(),
           "a table is registered under a name in Unity Catalog",
           "write it as uc://CATALOG.SCHEMA.TABLE");
  RefuseIf(storage::IsName(table.path()) || table.definition()->format().name != "delta",
           "only a Delta table that goes by its location can be registered",
           "give its folder or its URL");
  return unity::RegisterExternal(ParseName(name), delta::AsDelta(table));
}

}  // namespace lakekey::catalog
