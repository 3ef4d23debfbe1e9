#pragma once

#include <string_view>

namespace lakekey::table {

/// Without column mapping, dropping a column changes no rows, and nothing would tell it from one
/// that later gets its name. So a property of this prefix and the name, in lower case, holds the
/// last version that had the dropped column.
inline constexpr std::string_view kDroppedColumnPrefix = "lakekey.dropped.";

}  // namespace lakekey::table
