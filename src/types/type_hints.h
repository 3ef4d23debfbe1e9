#pragma once

#include <string>
#include <string_view>

#include "lakekey/error.h"

// The ways out for a value that does not fit a stored type. Conversions do not know what they read
// for, so they offer those of a table, and callers put their own in.
namespace lakekey::types {

/// For text that would lose its spelling. `as_number` is a column and its type, as --types has
/// them.
Message SpellingHint(const std::string& as_number);
/// For a number that is too large.
Message WidenHint();

/// The hint, with the column's name in the place of COLUMN.
Message NamingColumn(const Message& hint, std::string_view column);

/// The error, with the table's path in the place of TABLE in its hint.
Error NamingTable(const Error& error, std::string_view table);

/// The error for a type that can never change: its hint offers `instead` in the place of a change.
Error ForFixedType(const Error& error, std::string_view instead);

/// A hint for a value inside a struct, list or map, whose type --types cannot state.
Message NestedHint(const Message& hint);

}  // namespace lakekey::types
