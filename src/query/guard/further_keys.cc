#include "query/guard/further_keys.h"

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/prove.h"
#include "query/lake_table.h"
#include "sql/duckdb/expressions.h"
#include "sql/duckdb/parser.h"

namespace lakekey::query {
namespace {

// `column` with the fields that follow the first `skipped` names of `reference`.
Node WithFieldsOf(Node column, const Node& reference, std::size_t skipped) {
  for (std::size_t i = skipped; i < reference.names.size(); ++i)
    column.names.push_back(Lower(reference.names[i]));
  return column;
}

// One spelling for an expression of the query.
void SpellColumnsAlike(const Model& model, Node& expression) {
  expression.alias.clear();
  if (const auto use = model.ColumnIn(expression))
    expression = WithFieldsOf(MakeColumn(*use->relation, use->column), expression, 2);
  sql::ForEachSubexpression(expression, [&](Node& child) { SpellColumnsAlike(model, child); });
}

// The same spelling for one of a key. False if the query cannot name all of its columns.
bool BindTo(const Relation& source, Node& expression) {
  expression.alias.clear();
  if (expression.kind == NodeKind::kColumn) {
    const auto column = FindName(source.ref->table->columns(), expression.names.front());
    if (column)
      expression = WithFieldsOf(MakeColumn(source, static_cast<int>(*column)), expression, 1);
    return column.has_value();
  }
  bool is_bound = expression.kind != NodeKind::kLambda;
  sql::ForEachSubexpression(expression, [&](Node& child) { is_bound &= BindTo(source, child); });
  return is_bound;
}

class KeyMatcher {
 public:
  KeyMatcher(Prober& prober, const Relation& source, std::span<const Node> values,
             std::span<const Node> conditions)
      : prober_(prober),
        source_(source),
        values_(values.begin(), values.end()),
        conditions_(conditions.begin(), conditions.end()) {
    for (auto* nodes : {&values_, &conditions_}) {
      for (Node& node : *nodes) SpellColumnsAlike(prober.model(), node);
    }
  }

  bool Applies(const UniqueKey& key) const {
    const auto is_known = [&](const std::string& part) { return Contains(values_, Bound(part)); };
    const auto is_passed = [&](const Node& test) {
      return Contains(conditions_, test) ||
             (test.kind == NodeKind::kIsNotNull && Contains(values_, test[0]));
    };
    return std::ranges::all_of(key.columns, is_known) &&
           (key.where.empty() || std::ranges::all_of(sql::Conjuncts(Bound(key.where)), is_passed));
  }

 private:
  // Of kNone if it cannot be bound.
  Node Bound(const std::string& text) const {
    const bool is_column =
        FindName(source_.ref->table->input().rows->column_names(), text).has_value();
    Node node =
        is_column ? sql::MakeName({text}) : sql::ParseExpression(prober_.connection(), text);
    return BindTo(source_, node) ? node : Node();
  }

  Prober& prober_;
  const Relation& source_;
  std::vector<Node> values_;
  std::vector<Node> conditions_;
};

bool FurtherKeyHolds(Prober& prober, const LakeTable& table, const UniqueKey& key,
                     bool is_further) {
  const auto [known, is_new] = prober.dependencies_found().emplace(
      Str("key {} {}", static_cast<const void*>(&table), index::DescribeUniqueKey(key)), false);
  if (!is_new) return known->second;
  const Workspace& workspace = prober.workspace();
  const table::SnapshotPtr& snapshot = table.input().snapshot;
  auto index = is_further ? index::KeyIndex::OfUniqueKey(workspace.context, snapshot, key)
                          : index::KeyIndex(workspace.context, snapshot, key.columns);
  try {
    const index::ProveOptions options{.remember = !workspace.lake.options().confined,
                                      .examples = 0};
    return known->second = index::ProveKey(workspace.context, index, options).repeated_keys == 0;
  } catch (const sql::EvaluationError&) {
    return false;  // The query may never meet the row on which the expression fails.
  }
}

}  // namespace

bool HasFurtherKeys(const Relation& source) {
  if (source.kind != Relation::Kind::kTable || source.ref == nullptr) return false;
  const index::Declarations& declared = source.ref->table->declared();
  return declared.computed_key || !declared.unique_keys.empty();
}

std::optional<std::string> FindFurtherKey(Prober& prober, const Relation& source,
                                          std::span<const Node> values,
                                          std::span<const Node> conditions) {
  const LakeTable& table = *source.ref->table;
  const KeyMatcher matcher(prober, source, values, conditions);
  const auto serves = [&](const UniqueKey& key, bool is_further) {
    return matcher.Applies(key) && FurtherKeyHolds(prober, table, key, is_further);
  };
  if (const auto& key = table.declared().computed_key; key && serves({key->columns}, false))
    return Str("({})", Join(key->columns));
  for (const UniqueKey& key : table.declared().unique_keys) {
    if (serves(key, true))
      return Str("({}){}{}", Join(key.columns), key.where.empty() ? "" : " where ", key.where);
  }
  return std::nullopt;
}

}  // namespace lakekey::query
