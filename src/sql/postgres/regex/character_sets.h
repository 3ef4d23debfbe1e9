#pragma once

#include <string_view>

#include "sql/postgres/regex/syntax.h"

namespace lakekey::sql::postgres::regex {

/// Sorts and merges any ranges.
CharacterSet Normalized(CharacterSet ranges);
CharacterSet Complement(const CharacterSet& set);
/// With both cases of each ASCII letter.
CharacterSet WithBothCases(const CharacterSet& set);
/// The class that [:name:] stands for in the C locale. An unknown name is a PgError.
CharacterSet NamedClass(std::u32string_view name);

bool Contains(const CharacterSet& set, char32_t c);

}  // namespace lakekey::sql::postgres::regex
