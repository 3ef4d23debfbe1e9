#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lakekey/audit.h"

// Pieces of the page. Each returns HTML, in which the report's text is escaped.
namespace lakekey::audit {

extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

/// Shows each conflicting key's rows side by side, marking the differences. `key` must have one.
std::string ShowConflicts(const AuditTable& table, const AuditKey& key);
/// The surplus rows in each version that was counted.
std::string ShowVersions(const AuditKey& key);
std::string ShowColumns(const AuditTable& table, bool samples);
std::string ShowExamples(std::string_view caption, const std::vector<std::string>& names,
                         const std::vector<AuditExample>& examples);
std::string ShowSums(const AuditSide& side);

}  // namespace lakekey::audit
