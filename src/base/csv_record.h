#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakekey {

/// Takes one CSV record, and the newline that ends it, off the front of `text`. An empty field
/// without quotes is NULL. Nothing if a quote is not closed, or text follows a closing one.
std::optional<std::vector<std::optional<std::string>>> TakeCsvRecord(std::string_view& text);

}  // namespace lakekey
