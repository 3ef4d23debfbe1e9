#include "sql/stand_ins.h"

#include <array>
#include <utility>

#include "base/ranges.h"

namespace lakekey::sql {

std::string_view PlainName(std::string_view function) {
  constexpr auto kFamilies = std::to_array<std::string_view>(
      {"pg_int", "pg_float", "pg_numeric", "pg_decimal", "pg_time"});
  constexpr auto kSymbols =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"add", "+"},
                                                                    {"subtract", "-"},
                                                                    {"negate", "-"},
                                                                    {"multiply", "*"},
                                                                    {"divide", "/"},
                                                                    {"quotient", "//"},
                                                                    {"mod", "%"}});
  if (!function.starts_with("pg_")) return function;
  const std::size_t end = function.find('_', 3);
  if (end == std::string_view::npos ||
      !Contains(kFamilies, function.substr(0, function.find_first_of("_0123456789", 3)))) {
    return function;
  }
  const std::string_view name = function.substr(end + 1);
  for (const auto& [word, symbol] : kSymbols) {
    if (name == word) return symbol;
  }
  return name;
}

}  // namespace lakekey::sql
