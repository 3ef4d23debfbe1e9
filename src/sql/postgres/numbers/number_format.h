#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sql/postgres/numbers/numeric.h"

// to_char and to_number, with the signs and separators of the C locale.
namespace lakekey::sql::postgres {

std::string FormatNumber(const Numeric& value, std::string_view format);
std::string FormatNumber(std::int32_t value, std::string_view format);
std::string FormatNumber(std::int64_t value, std::string_view format);
std::string FormatNumber(float value, std::string_view format);
std::string FormatNumber(double value, std::string_view format);

/// `format` is not empty.
Numeric ReadFormattedNumber(std::string_view text, std::string_view format);

}  // namespace lakekey::sql::postgres
