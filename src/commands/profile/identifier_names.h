#pragma once

#include <string>
#include <string_view>

namespace lakekey::profile {

/// Whether a column is named as identifiers are, such as "id", "orderId" or "l_partkey".
bool LooksLikeIdentifier(std::string_view name);

/// The entity that a column identifies: "customerid" for customer_id and for customers.id, and
/// "partkey" for l_partkey. Empty if the column is not named as an identifier.
std::string EntityOf(std::string_view table, std::string_view column);

}  // namespace lakekey::profile
