#include "sql/postgres/functions/function.h"
#include "sql/postgres/runtime/scalar.h"

namespace lakekey::sql::postgres {

const Conversions& TimeConversions() {
  static constexpr Conversions kConversions;
  return kConversions;
}

FunctionTables TimeFunctions() { return {}; }

RuntimeTables TimeRuntime() { return {}; }

}  // namespace lakekey::sql::postgres
