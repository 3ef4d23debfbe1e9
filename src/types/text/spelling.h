#pragma once

#include <cstdint>
#include <string_view>

#include "types/text/parse.h"

// Keeps text such as 007 from becoming a number unasked, which would lose its spelling.
namespace lakekey::types {

/// Throws ConversionError at `position` if `text`, which fits the numeric `type`, is not one of the
/// spellings that `strictness` allows.
void RequireSpellingKept(std::int64_t position, std::string_view text, const arrow::DataType& type,
                         Strictness strictness);

}  // namespace lakekey::types
