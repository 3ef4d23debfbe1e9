#pragma once

#include <cstdint>
#include <map>
#include <string_view>

namespace lakekey::sql::postgres {

enum class Keyword : std::uint8_t {
  kNone,            ///< Or one that is not reserved.
  kColumnName,      ///< May name a column, but no function or type.
  kFunctionOrType,  ///< The other way round.
  kReserved,
};

/// All words that are reserved in some way, in lower case.
const std::map<std::string_view, Keyword>& Keywords();
Keyword KeywordOf(std::string_view word);
/// Whether the word names a result's column only after AS.
bool NeedsAs(std::string_view word);

}  // namespace lakekey::sql::postgres
