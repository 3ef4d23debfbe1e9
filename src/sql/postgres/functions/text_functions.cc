#include "sql/postgres/functions/function.h"
#include "sql/postgres/runtime/scalar.h"

namespace lakekey::sql::postgres {

const Conversions& TextConversions() {
  static constexpr Conversions kConversions;
  return kConversions;
}

const Conversions& ArrayConversions() {
  static constexpr Conversions kConversions;
  return kConversions;
}

FunctionTables TextFunctions() { return {}; }

RuntimeTables TextRuntime() { return {}; }

}  // namespace lakekey::sql::postgres
