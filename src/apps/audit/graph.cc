#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <span>

#include "apps/audit/page_parts.h"
#include "apps/audit/wording.h"
#include "base/error.h"
#include "base/ranges.h"

namespace lakekey::audit {
namespace {

using Edges = std::vector<const Graph::Edge*>;

constexpr std::size_t kMaxNodes = 16;
constexpr std::size_t kMaxChildren = 6;
constexpr int kNodeWidth = 136;
constexpr int kNodeHeight = 44;
constexpr int kLaneHeight = 10;
constexpr int kColumnGap = 120;
constexpr int kRowGap = 16;
constexpr int kMargin = 6;
constexpr int kSweeps = 4;

// Shortens a name in the middle, since names tend to share their beginnings.
std::string Abridged(const std::string& name) {
  constexpr std::size_t kMaxLetters = 16;
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if ((name[i] & 0xc0) != 0x80) starts.push_back(i);
  }
  if (starts.size() <= kMaxLetters) return name;
  return name.substr(0, starts[6]) + "…" + name.substr(starts[starts.size() - 9]);
}

// A layered (Sugiyama) layout, with children left of their parents. An edge that spans columns gets
// a lane in each column between.
class Layout {
 public:
  Layout(const Graph& graph, Edges edges) : graph_(graph), edges_(std::move(edges)) {
    for (const Graph::Edge* edge : edges_) {
      for (const std::size_t node : {edge->child, edge->parent}) {
        if (slot_of_.emplace(node, slots_.size()).second) slots_.push_back({node});
      }
    }
    AssignColumns();
    Route();
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (auto& column : columns_) ReduceCrossings(column);
    }
  }

  std::string Draw() const {
    const int width = Left(std::ssize(columns_)) - kColumnGap + kMargin;
    std::string svg =
        Str(R"(<svg class="graph" role="group" aria-label="Joins of {2}" width="{0}" )"
            R"(height="{1}" viewBox="0 0 {0} {1}" style="min-width:{3}px">)",
            width, height_ + (2 * kMargin), Escaped(graph_.nodes[edges_[0]->child].name),
            width * 3 / 4);
    for (std::size_t i = edges_.size(); i-- > 0;) svg += DrawEdge(*edges_[i], routes_[i]);
    for (std::size_t i = edges_.size(); i-- > 0;) svg += DrawLabel(*edges_[i], routes_[i]);
    for (const auto& column : columns_) {
      for (const std::size_t slot : column) svg += DrawNode(slots_[slot]);
    }
    return svg + "</svg>";
  }

 private:
  struct Slot {
    std::optional<std::size_t> node;  ///< Nothing for a lane.
    int column = 0;
    int middle = 0;
    std::vector<std::size_t> neighbours;

    int Height() const { return node ? kNodeHeight : kLaneHeight; }
  };

  static int Left(std::int64_t column) { return kMargin + (column * (kNodeWidth + kColumnGap)); }

  // An edge that would close a cycle is skipped, and so points backwards.
  void AssignColumns() {
    std::vector<std::vector<std::size_t>> parents(slots_.size());
    const std::function<bool(std::size_t, std::size_t)> reaches = [&](std::size_t from,
                                                                      std::size_t to) {
      return from == to || std::ranges::any_of(parents[from],
                                               [&](std::size_t next) { return reaches(next, to); });
    };
    for (const Graph::Edge* edge : edges_) {
      const std::size_t child = slot_of_[edge->child];
      const std::size_t parent = slot_of_[edge->parent];
      if (!reaches(parent, child)) parents[child].push_back(parent);
    }
    for (std::size_t round = 0; round < slots_.size(); ++round) {
      for (std::size_t child = 0; child < slots_.size(); ++child) {
        for (const std::size_t parent : parents[child])
          slots_[parent].column = std::max(slots_[parent].column, slots_[child].column + 1);
      }
    }
  }

  void Route() {
    for (const Graph::Edge* edge : edges_) {
      const std::size_t parent = slot_of_[edge->parent];
      std::vector<std::size_t>& route = routes_.emplace_back(1, slot_of_[edge->child]);
      const int step = slots_[parent].column > slots_[route[0]].column ? 1 : -1;
      for (int at = slots_[route[0]].column + step; at != slots_[parent].column; at += step) {
        route.push_back(slots_.size());
        slots_.push_back({.column = at});
      }
      route.push_back(parent);
      for (std::size_t i = 1; i < route.size(); ++i) {
        slots_[route[i]].neighbours.push_back(route[i - 1]);
        slots_[route[i - 1]].neighbours.push_back(route[i]);
      }
    }
    columns_.resize(std::ranges::max(slots_, {}, &Slot::column).column + 1);
    for (std::size_t i = 0; i < slots_.size(); ++i) columns_[slots_[i].column].push_back(i);
    for (const auto& column : columns_) height_ = std::max(height_, HeightOf(column));
    for (const auto& column : columns_) Stack(column);
  }

  int HeightOf(std::span<const std::size_t> column) const {
    int height = -kRowGap;
    for (const std::size_t slot : column) height += slots_[slot].Height() + kRowGap;
    return height;
  }

  void Stack(std::span<const std::size_t> column) {
    int top = kMargin + ((height_ - HeightOf(column)) / 2);
    for (const std::size_t slot : column) {
      slots_[slot].middle = top + (slots_[slot].Height() / 2);
      top += slots_[slot].Height() + kRowGap;
    }
  }

  // The barycenter heuristic: sorting by the neighbours' mean height undoes most crossings.
  void ReduceCrossings(std::vector<std::size_t>& column) {
    std::ranges::stable_sort(column, {}, [&](std::size_t slot) {
      double sum = 0;
      for (const std::size_t other : slots_[slot].neighbours) sum += slots_[other].middle;
      return sum / static_cast<double>(slots_[slot].neighbours.size());
    });
    Stack(column);
  }

  std::string DrawEdge(const Graph::Edge& edge, std::span<const std::size_t> route) const {
    const Slot& start = slots_[route[0]];
    const Slot& next = slots_[route[1]];
    const int way = next.column > start.column ? 1 : -1;
    const auto side = [&](const Slot& slot, int towards) {
      return Left(slot.column) + (towards > 0 ? kNodeWidth : 0);
    };
    std::string path = Str("M{} {}", side(start, way), start.middle);
    for (std::size_t i = 1; i < route.size(); ++i) {
      const Slot& slot = slots_[route[i]];
      const int bend = side(slot, -way) - (way * kColumnGap / 2);
      path += Str("C{0} {1} {0} {2} {3} {2}", bend, slots_[route[i - 1]].middle, slot.middle,
                  side(slot, -way) - (slot.node ? way * 7 : 0));
      if (!slot.node) path += Str("H{}", side(slot, way));
    }
    const Slot& end = slots_[route.back()];
    return Str(R"(<g class="edge {}{}"><title>{}</title><path d="{}"/>)"
               R"(<path class="head" d="M{} {}l{} -5v10z"/></g>)",
               ClassOf(edge.risk), edge.declared ? "" : " guess", Escaped(edge.title), path,
               side(end, -way), end.middle, -9 * way);
  }

  // The label goes on the edge's first lane, or else half way along the edge.
  std::string DrawLabel(const Graph::Edge& edge, std::span<const std::size_t> route) const {
    if (edge.label.empty()) return "";
    const Slot& next = slots_[route[1]];
    const Slot& other = next.node ? slots_[route[0]] : next;
    return Str(R"(<text class="label {}" x="{}" y="{}">{}</text>)", ClassOf(edge.risk),
               (Left(next.column) + Left(other.column) + kNodeWidth) / 2,
               ((next.middle + other.middle) / 2) + 4, Escaped(edge.label));
  }

  std::string DrawNode(const Slot& slot) const {
    if (!slot.node) return "";
    const Graph::Node& node = graph_.nodes[*slot.node];
    const int left = Left(slot.column);
    return Str(R"(<a class="node {}" href="#t{}"><title>{}: {}</title>)"
               R"(<rect x="{}" y="{}" width="{}" height="{}" rx="7"/><text x="{}" y="{}">{}</text>)"
               R"(<text class="note" x="{}" y="{}">{}</text></a>)",
               ClassOf(node.risk), *slot.node, Escaped(node.name), Describe(node.risk), left,
               slot.middle - (kNodeHeight / 2), kNodeWidth, kNodeHeight, left + (kNodeWidth / 2),
               slot.middle - 2, Escaped(Abridged(node.name)), left + (kNodeWidth / 2),
               slot.middle + 14, Escaped(node.note));
  }

  const Graph& graph_;
  Edges edges_;
  std::map<std::size_t, std::size_t> slot_of_;
  std::vector<Slot> slots_;
  std::vector<std::vector<std::size_t>> routes_;
  std::vector<std::vector<std::size_t>> columns_;
  int height_ = 0;
};

// The riskiest edge between each pair of tables, by connected group.
std::map<std::size_t, Edges> GroupEdges(const Graph& graph) {
  Edges edges = Map(graph.edges, [](const Graph::Edge& edge) { return &edge; });
  std::ranges::stable_sort(edges, std::greater(), &Graph::Edge::risk);
  std::vector<std::size_t> leaders(graph.nodes.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](std::size_t node) {
    while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
    return node;
  };
  for (const Graph::Edge* edge : edges) leaders[leader(edge->child)] = leader(edge->parent);
  std::set<std::pair<std::size_t, std::size_t>> seen;
  std::map<std::size_t, Edges> groups;
  for (const Graph::Edge* edge : edges) {
    if (edge->child != edge->parent && seen.emplace(edge->child, edge->parent).second)
      groups[leader(edge->child)].push_back(edge);
  }
  return groups;
}

}  // namespace

std::string_view ClassOf(Risk risk) { return risk ? ToString(*risk) : "ok"; }

std::string Describe(Risk risk) {
  return risk ? Str("{} severity", ToString(*risk)) : "no finding";
}

std::vector<std::string> DrawGraph(const Graph& graph) {
  std::vector<Edges> parts;
  for (const auto& [leader, edges] : GroupEdges(graph)) {
    std::set<std::size_t> nodes;
    for (const Graph::Edge* edge : edges) nodes.insert({edge->child, edge->parent});
    if (nodes.size() <= kMaxNodes) {
      parts.push_back(edges);
      continue;
    }
    // A large group is drawn as each parent with a few of its children.
    std::map<std::size_t, std::size_t> open;
    for (const Graph::Edge* edge : edges) {
      if (!open.contains(edge->parent) || parts[open[edge->parent]].size() == kMaxChildren) {
        open[edge->parent] = parts.size();
        parts.emplace_back();
      }
      parts[open[edge->parent]].push_back(edge);
    }
  }
  std::ranges::stable_sort(parts, std::greater(), [](const Edges& edges) {
    return std::pair(edges[0]->risk, edges.size());
  });
  return Map(parts, [&](const Edges& edges) { return Layout(graph, edges).Draw(); });
}

}  // namespace lakekey::audit
