#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/runtime/scalar.h"

/// The runtime functions for text, bytea, arrays and JSON.
namespace lakekey::sql::postgres {

using MaybeText = std::optional<std::string>;
using MaybeView = std::optional<std::string_view>;
/// A text[] as a result, and as a parameter.
using TextArray = std::vector<MaybeText>;
using ViewArray = std::vector<MaybeView>;

std::span<const RuntimeFunction> StringRuntime();
std::span<const RuntimeFunction> QuotingRuntime();
std::span<const RuntimeFunction> BytesRuntime();
std::span<const RuntimeFunction> LikeRuntime();
std::span<const RuntimeFunction> RegexRuntime();
std::span<const RuntimeFunction> ArrayRuntime();
std::span<const RuntimeFunction> JsonRuntime();
std::span<const RuntimeFunction> JsonbRuntime();
std::span<const RuntimeFunction> JsonPathRuntime();

}  // namespace lakekey::sql::postgres
