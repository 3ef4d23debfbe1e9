#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakekey/audit.h"

// Text formatting that the findings, the page and the JUnit report share.
namespace lakekey::audit {

/// Escapes any bytes for an element or a quoted attribute, in HTML or XML. Control characters are
/// spelled out, and invalid UTF-8 becomes U+FFFD.
std::string Escaped(std::string_view text);

/// "12%", "99.98%". Never rounds to 0% or 100%.
std::string Percent(double share);
/// "2", "1.07", "1.0003". Never rounds to 1.
std::string Times(double factor);
/// "1,234.5".
std::string Amount(double amount);

/// "orders (customer_id)".
std::string DescribeSide(const AuditSide& side);
/// "Version 3 (WRITE by delta-rs, 2024-03-09 14:30 UTC)".
std::string DescribeCommit(const AuditCommit& commit);
/// "2024-03-09 14:30 UTC".
std::string DescribeTime(const std::string& instant);
/// "shop=s1, aisle=NULL".
std::string DescribeValues(const std::vector<std::string>& names,
                           const std::vector<AuditValue>& key);

/// A table's keys, and its whole rows if those were compared.
std::vector<const AuditKey*> KeysOf(const AuditTable& table);

}  // namespace lakekey::audit
