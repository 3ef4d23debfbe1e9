#pragma once

#include <cstddef>
#include <optional>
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

/// The highest severity that was found, if any.
using Risk = std::optional<Harm>;

/// "ok", "low", "medium" or "high", which is also a class of the page's style.
std::string_view ClassOf(Risk risk);
/// "no finding", "high severity".
std::string Describe(Risk risk);

struct Graph {
  struct Node {
    std::string name;
    std::string note;
    Risk risk;
  };
  struct Edge {
    std::size_t child = 0;
    std::size_t parent = 0;
    Risk risk;
    bool declared = false;
    std::string label;
    std::string title;
  };

  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

/// SVG pictures that together show every pair of joined tables, the riskiest first. Connected
/// tables share one unless they are too many to read. Node i links to "#t" and i.
std::vector<std::string> DrawGraph(const Graph& graph);

}  // namespace lakekey::audit
