#include <algorithm>
#include <map>

#include "apps/server/pgwire/translate.h"
#include "apps/server/pgwire/wire.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakekey::serve {
namespace {

using sql::Node;
using sql::NodeKind;
using sql::Part;

bool IsQuotedFraction(const Node& value) {
  return value.kind == NodeKind::kString && !ParseInteger(value.text) &&
         ParseWhole<double>(value.text) && std::ranges::any_of(value.text, IsDigit);
}

class SemanticsRewriter {
 public:
  SemanticsRewriter(Node& root, sql::Connection& connection,
                    const std::function<bool(const std::string&)>& binds)
      : root_(root), connection_(connection), binds_(binds) {}

  bool Run() {
    Visit(root_, false);
    // Types are asked for last, when the rest of the query means what it should.
    for (Node* comparison : comparisons_) UnquoteFractions(*comparison);
    for (Node* call : calls_) RewriteCall(*call);
    return is_changed_;
  }

 private:
  // From the inside out, so that replacing a node spoils no pointer that is still to be used.
  void Visit(Node& node, bool is_in_from) {
    const bool is_table = node.kind == NodeKind::kTableFunction;
    sql::ForEachChild(node, [&](Node& child) { Visit(child, is_table); });
    if (is_table && sql::IsAny(node[0].name, {"unnest", "generate_series"}) &&
        !node.alias.empty() && node.names.empty()) {
      node.names = {node.alias};  // In Postgres the alias also names the one column.
      is_changed_ = true;
    }
    if (node.kind == NodeKind::kCall && !is_in_from) calls_.push_back(&node);
    if (node.Is(NodeKind::kEqual, NodeKind::kNotIn)) comparisons_.push_back(&node);
  }

  void UnquoteFractions(std::vector<Node>& values) {
    for (Node& value : values) {
      if (!IsQuotedFraction(value)) continue;
      value = sql::ParseExpression(connection_, value.text);
      is_changed_ = true;
    }
  }

  // DuckDB would round '1.249' to the scale of what it is compared with.
  void UnquoteFractions(Node& comparison) {
    std::vector<Node>& operands = comparison.operands;
    const auto other = std::ranges::find_if(
        operands, [](const Node& one) { return one.kind != NodeKind::kString; });
    if (other == operands.end() || std::ranges::none_of(operands, IsQuotedFraction)) return;
    // Text cannot be less than a number.
    Node probe = sql::MakeNode(NodeKind::kLess, {*other, sql::MakeInteger(0)});
    probe.alias = comparison.alias;
    std::swap(comparison, probe);
    const bool is_numeric = binds_(sql::Print(connection_, root_));
    std::swap(comparison, probe);
    if (is_numeric) UnquoteFractions(operands);
  }

  // Puts `inner` in the place of the NULL that is the first operand of `sql`.
  void Wrap(Node& inner, const std::string& sql) {
    Node outer = sql::Aliased(sql::ParseExpression(connection_, sql), inner.alias);
    outer[0] = sql::Aliased(std::move(inner), "");
    inner = std::move(outer);
    is_changed_ = true;
  }

  void EscapeWithBackslash(Node& like, const char* function) {
    if (like[1].kind == NodeKind::kString && like[1].text.find('\\') == std::string::npos) return;
    like.name = function;
    like.is_operator = false;
    like.operands.push_back({.kind = NodeKind::kString, .text = "\\"});
    is_changed_ = true;
  }

  void KeepFractionOfSecond(Node& call) {
    std::string& unit = call[0].text;
    const bool is_seconds = sql::IsAny(unit, {"second", "seconds"});
    if (!is_seconds && !sql::IsAny(unit, {"millisecond", "milliseconds"})) return;
    unit = "microsecond";
    Wrap(call, is_seconds ? "NULL / 1000000" : "NULL / 1000");
  }

  void RewriteCall(Node& call) {
    static const std::map<std::string, const char*> kLikes = {{"~~", "like_escape"},
                                                              {"!~~", "not_like_escape"},
                                                              {"~~*", "ilike_escape"},
                                                              {"!~~*", "not_ilike_escape"}};
    const std::string name = call.name;
    const bool has_two = call.operands.size() == 2;
    if (has_two && kLikes.contains(name)) {
      EscapeWithBackslash(call, kLikes.at(name));
    } else if (has_two && name == "date_part") {
      KeepFractionOfSecond(call);
    } else if (sql::IsAny(name, {"+", "-", "*", "%"})) {
      UnquoteFractions(call.operands);
    } else if (name == "quantile_cont") {
      for (Node& order : call.parts[Part::kOrder]) Wrap(order[0], "NULL::DOUBLE");
    } else if (name == "generate_series") {
      Wrap(call, "unnest(NULL)");
    } else if (name == "format") {
      throw PgError(PgError::kUnsupported, "format is not available", "use concat, or ||");
    } else if (has_two && name == "substring" && call[1].kind == NodeKind::kString) {
      throw PgError(PgError::kUnsupported, "substring takes no pattern here", "use regexp_extract");
    }
  }

  Node& root_;
  sql::Connection& connection_;
  const std::function<bool(const std::string&)>& binds_;
  std::vector<Node*> comparisons_;
  std::vector<Node*> calls_;
  bool is_changed_ = false;
};

// The select list, which is the first branch's if the query has several.
const std::vector<Node>& ItemsOf(const Node& query) {
  return query.operands.empty() ? query.All(Part::kItems) : ItemsOf(query[0]);
}

std::string ComputedName(const Node& item) {
  if (!item.alias.empty()) return item.alias;
  if (item.kind == NodeKind::kColumn) return item.names.back();
  if (item.kind == NodeKind::kCast) return ComputedName(item[0]);
  if (item.kind == NodeKind::kCase) return "case";
  if (item.kind == NodeKind::kCoalesce) return "coalesce";
  if (item.kind == NodeKind::kScalarSubquery) {
    const std::vector<Node>& items = ItemsOf(item.Get(Part::kQuery));
    if (!items.empty()) return ComputedName(items[0]);
  }
  if (item.Calls("count_star")) return "count";
  return item.IsCall() && !item.is_operator ? item.name : "?column?";
}

}  // namespace

bool ApplyPostgresSemantics(Node& query, sql::Connection& connection,
                            const std::function<bool(const std::string&)>& binds) {
  return SemanticsRewriter(query, connection, binds).Run();
}

void NameAsPostgres(const Node& query, std::vector<Column>& columns) {
  const std::vector<Node>& items = ItemsOf(query);
  const auto is_star = [](const Node& item) {
    return sql::AnyExpression(item, [](const Node& part) { return part.kind == NodeKind::kStar; });
  };
  if (items.size() != columns.size() && std::none_of(items.begin(), items.end(), is_star)) return;
  // What stands before the first star, or after the last, is in a known column.
  const auto name_all = [&](auto item, const auto& end, auto column) {
    for (std::size_t left = columns.size(); item != end && left > 0 && !is_star(*item); --left) {
      if (item->kind != NodeKind::kColumn) column->name = ComputedName(*item);
      ++item;
      ++column;
    }
  };
  name_all(items.begin(), items.end(), columns.begin());
  name_all(items.rbegin(), items.rend(), columns.rbegin());
}

}  // namespace lakekey::serve
