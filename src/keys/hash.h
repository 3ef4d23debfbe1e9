#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "types/arrow_fwd.h"

namespace lakekey::keys {

/// XXH3, which is the same on every machine and may be stored.
std::uint64_t HashBytes(std::string_view bytes);

/// Hashes each row without encoding it. Rows with equal encodings get equal hashes, whether or not
/// a column is dictionary-encoded. These hashes are not stable, so never store them.
void HashRows(std::span<const ArrayPtr> columns, std::span<std::uint64_t> hashes);

}  // namespace lakekey::keys
