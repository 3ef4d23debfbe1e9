// Defaults, generation expressions and identities in Delta's JSON schema.

#pragma once

#include <string>
#include <string_view>

#include "delta/actions.h"
#include "table/alteration.h"

namespace lakekey::delta {

std::string WithOrigin(std::string_view schema_json, const table::ColumnOrigin& change);

/// A schema with the identity high-water marks of a later one, so that no value is issued twice.
std::string CarryIdentityMarks(std::string_view json, std::string_view later_json);
/// The same text for schemas that differ only in those marks.
std::string WithoutIdentityMarks(std::string_view json);
/// Whether the marks are all that differs.
bool OnlyAdvancesIdentities(const Metadata& before, const Metadata& after);

}  // namespace lakekey::delta
