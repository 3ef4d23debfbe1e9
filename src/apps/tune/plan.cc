#include "apps/tune/plan.h"

#include <array>
#include <utility>

#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::tune {
namespace {

// Whether a node merely stands between a shuffle and the operator that asked for it.
bool OnlyPassesRows(std::string_view name) {
  constexpr std::array kNames = {"Sort",
                                 "InputAdapter",
                                 "ShuffleQueryStage",
                                 "AQEShuffleRead",
                                 "CustomShuffleReader",
                                 "ReusedExchange",
                                 "WindowGroupLimit"};
  return name.starts_with("WholeStageCodegen") || Contains(kNames, name);
}

bool IsShuffledJoin(std::string_view name) {
  return name.starts_with("SortMergeJoin") || name.starts_with("ShuffledHashJoin");
}

// Extracts "a, b" from "Exchange hashpartitioning(a#1L, b#2, 200), ENSURE_REQUIREMENTS".
std::string HashedColumns(std::string_view text) {
  constexpr std::string_view kOpen = "hashpartitioning(";
  const std::size_t begin = text.find(kOpen);
  const std::size_t end = text.rfind(", ", text.rfind(')'));
  if (begin == std::string_view::npos || end == std::string_view::npos || end < begin) return "";
  std::string columns;
  for (std::size_t i = begin + kOpen.size(); i < end; ++i) {
    if (text[i] != '#') {
      columns += text[i];
      continue;
    }
    while (IsDigit(text[i + 1])) ++i;
    if (text[i + 1] == 'L') ++i;
  }
  return columns;
}

Shuffle ShuffleOf(const Field& exchange, std::string_view reader) {
  const std::string_view text = TextOf(exchange["simpleString"]);
  Shuffle shuffle = {.columns = HashedColumns(text), .reader = std::string(reader)};
  if (Contains(text, "_NUM")) shuffle.partitioning = Partitioning::kCode;
  if (Contains(text, "SinglePartition")) shuffle.partitioning = Partitioning::kSingle;
  ForEachItem(exchange["metrics"], [&](const Field& metric) {
    const std::string_view name = TextOf(metric["name"]);
    if (name.starts_with("data size")) shuffle.size_metric = NumberOf(metric["accumulatorId"]);
    if (name == "records read") shuffle.read_metric = NumberOf(metric["accumulatorId"]);
  });
  return shuffle;
}

// The shuffle that feeds a node. With `may_shrink`, it may lie below a filter or an aggregate.
std::optional<Shuffle> ShuffleBelow(const Field& node, bool may_shrink) {
  const std::string_view name = TextOf(node["nodeName"]);
  if (name == "Exchange") return ShuffleOf(node, "join");
  const bool shrinks = name == "Project" || name == "Filter" || name.ends_with("Aggregate");
  if (!OnlyPassesRows(name) && !(may_shrink && shrinks)) return std::nullopt;
  return ShuffleBelow(node["children"].at(0), may_shrink);
}

// The side whose rows an outer, semi or anti join keeps cannot be broadcast.
void AddJoinSides(const Field& join, QueryPlan& plan) {
  const std::string_view text = TextOf(join["simpleString"]);
  for (const std::size_t side : {0, 1}) {
    const bool is_kept = Contains(text, "], FullOuter") ||
                         (side == 0 ? Contains(text, "], Left") || Contains(text, "], Existence")
                                    : Contains(text, "], RightOuter"));
    auto build = ShuffleBelow(join["children"].at(side), true);
    auto probe = ShuffleBelow(join["children"].at(1 - side), false);
    if (!is_kept && build && probe && probe->partitioning == Partitioning::kSetting) {
      plan.joins.push_back({.build = std::move(*build), .probe = std::move(*probe)});
    }
  }
}

void AddNode(const Field& node, std::string_view reader, QueryPlan& plan) {
  const std::string_view name = TextOf(node["nodeName"]);
  if (name == "Exchange") plan.shuffles.push_back(ShuffleOf(node, reader));
  if (IsShuffledJoin(name)) {
    AddJoinSides(node, plan);
    reader = Contains(TextOf(node["simpleString"]), "], FullOuter") ? "full join" : "join";
  } else if (!OnlyPassesRows(name)) {
    reader = Contains(name, "Window") ? "window" : name.ends_with("Aggregate") ? "aggregation" : "";
  }
  ForEachItem(node["children"], [&](const Field& child) { AddNode(child, reader, plan); });
}

}  // namespace

QueryPlan ReadPlan(const Field& root) {
  QueryPlan plan;
  AddNode(root, "", plan);
  return plan;
}

}  // namespace lakekey::tune
