#pragma once

#include <string_view>

#include "types/arrow_fwd.h"

namespace lakekey::table {

/// Puts shredded variants together again. `stored` is a struct of `metadata`, `typed_value` and
/// perhaps `value`, as Parquet's variant shredding lays them out in `file`. The result is a struct
/// of `value` and `metadata`.
ArrayPtr Unshred(const ArrayPtr& stored, std::string_view file);

}  // namespace lakekey::table
