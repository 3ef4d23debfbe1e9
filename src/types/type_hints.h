#pragma once

#include <string>
#include <string_view>

#include "lakekey/error.h"

// The ways out for a value that does not fit a stored type. Conversions do not know what they read
// for, so they offer those of a table, and callers put their own in.
namespace lakekey::types {

inline constexpr std::string_view kRetypeHint =
    "make the column text: lakekey table alter TABLE --retype 'COLUMN=text'";
inline constexpr std::string_view kWidenHint =
    "widen a table's column with --evolve-schema or lakekey table alter";

/// The error, with the table's path in the place of TABLE in its hint.
Error NamingTable(const Error& error, std::string_view table);

/// The error for a type that can never change: its hint offers `instead` in the place of a change.
Error ForFixedType(const Error& error, std::string_view instead);

/// A hint for a value inside a struct, list or map, whose type --types cannot state.
std::string NestedHint(const std::string& hint);

}  // namespace lakekey::types
