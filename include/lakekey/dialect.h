#pragma once

#include <cstdint>

namespace lakekey {

enum class Dialect : std::uint8_t { kDuckDb, kDatabricks };

}  // namespace lakekey
