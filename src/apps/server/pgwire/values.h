#pragma once

// Postgres's text for a value in its binary format. Results and parameters both go this way.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/server/pgwire/types.h"

namespace lakekey::serve {

using Elements = std::vector<std::optional<std::string>>;

/// Malformed bytes are a PgError.
std::string ToText(const PgType& type, std::string_view binary);
/// The texts of the elements of an array of one dimension.
Elements ElementsOf(const PgType& type, std::string_view binary);

/// Such as {a,"b c",NULL}.
std::string ArrayText(const Elements& elements);
/// The other way. Gives nothing unless the text is an array of one dimension.
std::optional<Elements> ParseArray(std::string_view text);

}  // namespace lakekey::serve
