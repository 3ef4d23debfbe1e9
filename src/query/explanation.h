#pragma once

#include <string>

#include "lakekey/sql.h"

namespace lakekey::query {

/// Lines on what a query reads, how its joins are proven, and how it is rewritten.
std::string Explanation(const QueryReport& report);

}  // namespace lakekey::query
