#include "query/guard/probe.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/error.h"
#include "base/text.h"
#include "query/guard/grain.h"
#include "sql/duckdb/parser.h"

namespace lakekey::query {
namespace {

// The innermost block that has a column which `relation` uses from outside.
const Relation* Correlate(const Model& model, const Relation& relation) {
  const Relation* owner = nullptr;
  for (const Node& column : relation.outer) {
    const Relation* block = model.ColumnsOf(column)[0].relation->parent;
    if (owner == nullptr || owner->Contains(*block)) owner = block;
  }
  return owner;
}

void Respell(const Model& model, Node& part) {
  if (const auto use = model.ColumnIn(part)) {
    std::vector<std::string>& names = part.names;
    names[0] = use->relation->alias;
    names[1] = use->relation->columns[use->column];
    if (use->relation->alias.empty()) names.erase(names.begin());
  } else if (model.AsSubquery(part) != nullptr) {
    part = sql::MakeName({"subquery"});
  }
  sql::ForEachSubexpression(part, [&](Node& child) { Respell(model, child); });
}

}  // namespace

std::string Prober::Identify(BlockRows& rows, const Relations& relations) const {
  std::vector<std::string> names;
  for (const Relation* relation : relations) {
    for (const Relation* part : Identity(model_, *relation, *rows.block)) {
      names.push_back(rows.Number(*part));
    }
  }
  return Str("({})", Join(names));
}

std::vector<std::int64_t> Prober::Count(const BlockRows& rows,
                                        const std::vector<std::string>& aggregates,
                                        const std::string& where) {
  std::string sql = Str("SELECT [{}]::BIGINT[] FROM ({}) WHERE {}", Join(aggregates),
                        Emit(model_, workspace_.connection, rows), where);
  std::vector<std::string> sums;
  for (std::size_t i = 1; i <= aggregates.size(); ++i) sums.push_back(Str("sum(counts[{}])", i));
  for (const Relation* outer = Correlate(model_, *rows.block); outer != nullptr;
       outer = Correlate(model_, *outer)) {
    constexpr std::string_view kStart = "SELECT NULL";
    const std::string around =
        Emit(model_, workspace_.connection,
             {outer, Stage::kJoined, {{outer, "counts", Node{NodeKind::kNull}}}});
    Require(around.starts_with(kStart), "DuckDB prints NULL as it is");
    sql = Str("SELECT [{}]::BIGINT[] FROM (SELECT ({}){})", Join(sums), sql,
              around.substr(kStart.size()));
  }
  if (const auto known = counts_.find(sql); known != counts_.end()) return known->second;
  const BatchPtr answer =
      workspace_.connection.Query(Str("SELECT coalesce(unnest(list), 0) FROM ({}) q(list)", sql));
  const auto& values = static_cast<const arrow::Int64Array&>(*answer->column(0));
  return counts_[sql] = {values.raw_values(), values.raw_values() + values.length()};
}

BatchPtr Prober::Query(const BlockRows& rows, const std::string& query) {
  return workspace_.connection.Query(
      Str("WITH probe AS ({}) {}", Emit(model_, workspace_.connection, rows), query));
}

TypePtr Prober::TypeOf(const Relation& block, const Node& expression) {
  if (const auto use = model_.AsColumn(expression)) {
    const Relation& owner = *use->relation;
    if (owner.ref != nullptr) return owner.ref->table->schema()->field(use->column)->type();
    if (owner.kind == Relation::Kind::kSelect && model_.AsColumn(owner.items[use->column])) {
      return TypeOf(owner, owner.items[use->column]);
    }
  }
  if (!block.outer.empty()) return nullptr;
  auto& known = types_[&block];
  for (const auto& [asked, type] : known) {
    if (asked == expression) return type;
  }
  const BlockRows rows{&block, Stage::kJoined, {{&block, "value", expression}}};
  sql::Connection& connection = workspace_.connection;
  // The entry stays null if DuckDB fails the expression.
  TypePtr& type = known.emplace_back(expression, nullptr).second;
  return type = connection.Prepare(Emit(model_, connection, rows)).schema()->field(0)->type();
}

std::string Prober::Print(Node expression) const {
  constexpr std::size_t kMaxBytes = 200;
  Respell(model_, expression);
  const bool is_bracketed = expression.IsComparison() || expression.kind == NodeKind::kBetween;
  std::string text = sql::Print(workspace_.connection, expression);
  if (is_bracketed) text = text.substr(1, text.size() - 2);
  constexpr std::string_view kCountAll = "count_star()";
  if (text.starts_with(kCountAll)) text.replace(0, kCountAll.size(), "count(*)");
  if (text.size() <= kMaxBytes) return text;
  return text.substr(0, text.rfind(' ', kMaxBytes)) + " …";
}

}  // namespace lakekey::query
