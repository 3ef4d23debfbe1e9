#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lakekey::sql::postgres {

/// Takes what Postgres does, such as " TR" and "off".
bool ReadBool(std::string_view text);
/// A name has at most 63 bytes.
std::string_view ClipName(std::string_view text);
/// Cuts or pads the text to the length of a char(n).
std::string FitBpchar(std::string_view text, std::int32_t length);

}  // namespace lakekey::sql::postgres
