#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lakekey/audit.h"

// Figures and phrases that the findings, the page and the tests' messages share.
namespace lakekey::audit {

/// Returns zero if `whole` is zero.
double Ratio(std::int64_t part, std::int64_t whole);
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
