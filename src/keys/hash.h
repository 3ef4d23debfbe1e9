#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "types/arrow_fwd.h"

namespace lakekey::keys {

/// XXH3, which is the same on every machine and may be stored.
std::uint64_t HashBytes(std::string_view bytes);

/// One hash for each row, straight from the columns. Rows with equal encodings get equal hashes,
/// whether or not a column is dictionary-encoded. Not for storing.
void HashRows(std::span<const ArrayPtr> columns, std::span<std::uint64_t> hashes);

}  // namespace lakekey::keys
