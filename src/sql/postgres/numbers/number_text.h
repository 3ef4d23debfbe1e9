#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Integers and floats to and from Postgres's text. Bad text is a PgError. Numeric has its own.
namespace lakekey::sql::postgres {

/// An integer of 16, 32 or 64 bits, such as " -1_000" or "0xFF".
std::int64_t ReadInteger(std::string_view text, int bits);
double ReadDouble(std::string_view text);
float ReadFloat(std::string_view text);

/// The fewest digits that read back as the value.
std::string FloatText(double value);
std::string FloatText(float value);

}  // namespace lakekey::sql::postgres
