// The segments of a table's record of files, which are also rows of its side table if it has one.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/cursor/segments.h"

namespace lakekey::apply {

/// Segments::Write, for a table that need not exist yet.
std::int64_t WriteSegment(const Context& context, const table::Segments& segments,
                          const std::string& table, const table::KeyValues& changes);

/// Puts back what is missing or damaged of that segment and those below it.
void RecoverSegments(const Context& context, const std::string& table, std::int64_t number);

/// For the segments that a vacuum deletes.
void ForgetSegments(const Context& context, const std::string& table,
                    const std::vector<std::int64_t>& numbers);

}  // namespace lakekey::apply
