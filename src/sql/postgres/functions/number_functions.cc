#include "sql/postgres/functions/function.h"
#include "sql/postgres/runtime/scalar.h"

namespace lakekey::sql::postgres {

const Conversions& NumberConversions() {
  static constexpr Conversions kConversions;
  return kConversions;
}

FunctionTables NumberFunctions() { return {}; }

RuntimeTables NumberRuntime() { return {}; }

}  // namespace lakekey::sql::postgres
