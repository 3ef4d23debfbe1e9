#include "sql/postgres/functions/function.h"
#include "sql/postgres/runtime/scalar.h"

namespace lakekey::sql::postgres {

FunctionTables GeneralFunctions() { return {}; }

RuntimeTables GeneralRuntime() { return {}; }

}  // namespace lakekey::sql::postgres
