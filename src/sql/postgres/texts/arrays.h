#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The text of arrays, such as {a,"b c",NULL}.
namespace lakekey::sql::postgres {

/// The texts of the elements. A mistake is a PgError, and so is an array that has more than one
/// dimension or does not start at 1.
std::vector<std::optional<std::string>> ReadArray(std::string_view text);
std::string ArrayText(const std::vector<std::optional<std::string_view>>& elements,
                      std::int32_t first_index);

}  // namespace lakekey::sql::postgres
