#pragma once

// Parameters become literals, so that the guard and the choice of files see their values.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apps/server/pgwire/tokens.h"
#include "apps/server/pgwire/types.h"

namespace lakekey::serve {

/// A type for each parameter: the one that is given, or else that of its cast, or else 0.
std::vector<Oid> ParameterTypes(const Tokens& statement, std::vector<Oid> given);

/// SQL for a value of the type `oid`, or of whichever type fits its place if that is 0.
std::string Literal(Oid oid, std::optional<std::string_view> value, bool is_binary);
/// A list of strings.
std::string ListLiteral(const Elements& elements);

Tokens Substitute(Tokens statement, std::span<const std::string> literals);

}  // namespace lakekey::serve
