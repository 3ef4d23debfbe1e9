#pragma once

#include <string>

#include "sql/postgres/environment.h"
#include "types/arrow_fwd.h"

namespace lakekey::serve {

/// The jsonb of a column that is a struct, a map or a list, with the spelling that sync gives it.
sql::postgres::Value NestedAsJsonb(const arrow::Field& field, const std::string& sql,
                                   sql::postgres::Environment& environment);

}  // namespace lakekey::serve
