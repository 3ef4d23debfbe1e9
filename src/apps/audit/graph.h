#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/audit.h"

namespace lakekey::audit {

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
