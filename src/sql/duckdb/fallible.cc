#include "sql/duckdb/fallible.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "base/error.h"
#include "sql/duckdb/duckdb_api.h"

namespace lakekey::sql {
namespace {

// The place of the one byte of a new function that `set` changes.
std::size_t PlaceOfFlag(void (*set)(Handle)) {
  const Owned function(DUCKDB(create_scalar_function)(), {DUCKDB(destroy_scalar_function)});
  std::array<char, 256> before = {};  // The object is larger.
  std::memcpy(before.data(), function.get(), before.size());
  set(function.get());
  const auto* after = static_cast<const char*>(function.get());
  return std::mismatch(before.begin(), before.end(), after).first - before.begin();
}

}  // namespace

// From DuckDB 2.0 on, every function of the C API is fallible. In 1.5 the API has no call for it,
// and the flag is the byte after two that the API does set.
void MarkFallible(void* function) {
  static const std::size_t kPlace = []() -> std::size_t {
    const std::string_view version = DUCKDB(library_version)();
    if (!version.starts_with("v1.")) return 0;
    const std::size_t place = PlaceOfFlag(DUCKDB(scalar_function_set_special_handling));
    Require(version.starts_with("v1.5.") &&
                PlaceOfFlag(DUCKDB(scalar_function_set_volatile)) + 1 == place,
            "DuckDB's functions have the layout of 1.5");
    return place + 1;
  }();
  if (kPlace > 0) static_cast<char*>(function)[kPlace] = 1;
}

}  // namespace lakekey::sql
