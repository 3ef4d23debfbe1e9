// The segments of a table's record of files, as rows of its side table. Without one, these do
// nothing.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/context.h"

namespace lakekey::apply {

/// For a segment that has just been written. It must precede the commit that names it.
void KeepSegment(const Context& context, const std::string& table, std::int64_t number);

/// Puts back what is missing or damaged of that segment and those below it.
void RecoverSegments(const Context& context, const std::string& table, std::int64_t number);

/// For the segments that a vacuum deletes.
void ForgetSegments(const Context& context, const std::string& table,
                    const std::vector<std::int64_t>& numbers);

}  // namespace lakekey::apply
