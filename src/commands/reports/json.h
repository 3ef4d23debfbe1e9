#pragma once

#include <nlohmann/json_fwd.hpp>

#include "lakekey/sql.h"

// The ToJson of every report is defined here, from the members of the report's struct.
namespace lakekey {

nlohmann::ordered_json JsonOf(const JoinReport& join);

/// For each report class of Python: the fields that its JSON always has, each with its type as
/// Python writes it.
nlohmann::ordered_json ReportFieldTypes();

}  // namespace lakekey
