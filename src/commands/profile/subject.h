#pragma once

#include <string>
#include <string_view>

namespace lakekey::profile {

/// What a column identifies: "customerid" for customer_id and for customers.id, and "partkey" for
/// l_partkey. Nothing if it is not named as an identifier.
std::string SubjectOf(std::string_view table, std::string_view column);

}  // namespace lakekey::profile
