#pragma once

#include <string_view>

namespace lakekey::sql::postgres {
struct RuntimeFunction;
}

namespace lakekey::serve {

class LakeObjects;

/// DuckDB's scalar functions catalog_*, which tell of the lake. Null if there is no such function.
const sql::postgres::RuntimeFunction* FindLookup(std::string_view name);

/// While it lives, those functions read `objects` when this thread calls them.
class LookupScope {
 public:
  explicit LookupScope(LakeObjects& objects);
  LookupScope(const LookupScope&) = delete;
  LookupScope& operator=(const LookupScope&) = delete;
  ~LookupScope();
};

}  // namespace lakekey::serve
