#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "sql/postgres/functions/function.h"

namespace lakekey::sql::postgres {

struct FormalParameter {
  std::string_view name;
  Type type;
  std::optional<std::string_view> default_text;
};

/// One combination of the types that a Function lists.
struct Overload {
  const Function* function;
  std::vector<FormalParameter> parameters;
  bool is_variadic = false;  ///< Then the last parameter has the type of one element.
};

/// Empty if no function has the name. The signatures are parsed when a name is first asked for.
const std::vector<Overload>& OverloadsOf(std::string_view name, const Environment& environment);

/// The fields in "key text, value jsonb", or one without a name for "text".
std::vector<Field> ParseResult(std::string_view result);

}  // namespace lakekey::sql::postgres
