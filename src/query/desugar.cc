#include "query/desugar.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/duckdb/parser.h"
#include "sql/lexer.h"

namespace lakekey::query {
namespace {

using NamedValues = std::vector<NamedValue>;

std::string FirstText(const arrow::RecordBatch& batch, int column) {
  return static_cast<const arrow::StringArray&>(*batch.column(column)).GetString(0);
}

bool IsStar(const Node& node) { return node.kind == NodeKind::kStar; }

// As in * LIKE 'a%'.
bool IsFilteredStar(const Node& node) {
  const bool is_test = node.Calls(sql::Trait::kPredicate) && node.operands.size() > 1;
  if (node.kind == NodeKind::kNot) return IsFilteredStar(node[0]);
  return is_test && IsStar(node[0]) && !node[0].is_pattern;
}

// DuckDB applies a pattern, a list or a lambda to a row in which each column holds its own name.
NamedValues SelectColumns(sql::Connection& connection, const Scope& scope, const Node& selector) {
  std::vector<std::string> names;
  std::vector<Node> row;
  for (const NamedValue& column : scope.columns) {
    if (column.name.empty() || FindName(names, column.name)) continue;
    names.push_back(column.name);
    row.push_back(sql::Aliased(sql::MakeString(column.name), column.name));
  }
  const Node query = sql::MakeSelect({selector}, sql::MakeDerivedTable(sql::MakeSelect(row), "t"));
  BatchPtr chosen;
  try {
    chosen = connection.Query(sql::Print(connection, query));
  } catch (const sql::SqlError&) {
    throw BindFailure("COLUMNS in an unusual way");
  }
  NamedValues columns;
  for (const NamedValue& column : scope.columns) {
    for (int i = 0; i < chosen->num_columns(); ++i) {
      if (chosen->column(i)->type_id() == arrow::Type::STRING &&
          EqualsIgnoreCase(FirstText(*chosen, i), column.name)) {
        columns.push_back({chosen->column_name(i), column.value});
      }
    }
  }
  return columns;
}

NamedValues ColumnsOfStar(sql::Connection& connection, const Scope& scope, const Node& star) {
  if (!star.operands.empty()) return SelectColumns(connection, scope, star);
  NamedValues columns = scope.Expand(star);
  for (NamedValue& column : columns) {
    for (const Node& entry : star.All(Part::kReplaces)) {
      if (EqualsIgnoreCase(entry.name, column.name)) column.value = entry[0];
    }
    if (!star.alias.empty()) column.name = ReplaceAll(star.alias, "\\0", column.name);
  }
  return columns;
}

// Puts the columns of each *COLUMNS(...) among the operands around it.
void Unpack(sql::Connection& connection, const Scope& scope, Node& node) {
  sql::ForEachSubexpression(node, [&](Node& child) { Unpack(connection, scope, child); });
  if (!Contains(node.operands, NodeKind::kUnpack, &Node::kind)) return;
  for (Node& operand : std::exchange(node.operands, {})) {
    if (operand.kind != NodeKind::kUnpack) {
      node.operands.push_back(std::move(operand));
      continue;
    }
    for (NamedValue& column : ExpandStars(connection, scope, operand[0])) {
      node.operands.push_back(std::move(column.value));
    }
  }
}

void ReplaceStars(Node& node, const Node& value) {
  if (IsStar(node)) {
    node = value;
    return;
  }
  sql::ForEachSubexpression(node, [&](Node& child) { ReplaceStars(child, value); });
}

// The names of the columns that an expression of a PIVOT uses.
void AddColumnNames(const Node& expression, std::vector<std::string>& names) {
  sql::AnyExpression(expression, [&](const Node& part) {
    if (part.kind == NodeKind::kColumn) names.push_back(part.names.back());
    return false;
  });
}

std::vector<Node> OtherColumns(const Scope& source, const std::vector<std::string>& used) {
  std::vector<Node> others;
  for (const NamedValue& column : source.columns) {
    if (!FindName(used, column.name)) others.push_back(sql::MakeName({column.name}));
  }
  return others;
}

// One combination of the values that a PIVOT lists.
struct PivotCell {
  std::vector<std::string> labels;
  std::vector<Node> tests;
};

std::string LabelOf(sql::Connection& connection, const Node& value) {
  if (value.kind == NodeKind::kString) return value.text;
  if (value.kind == NodeKind::kInteger) return std::to_string(value.number);
  const std::string text = sql::Print(connection, value);
  return FirstText(*connection.Query(Str("SELECT coalesce(({})::VARCHAR, 'NULL')", text)), 0);
}

std::vector<PivotCell> CellsOf(sql::Connection& connection, const Node& pivot) {
  const Node as_text = sql::ParseExpression(connection, "NULL::VARCHAR");
  const auto text_of = [&](const Node& value) {
    Node cast = as_text;
    cast[0] = sql::Aliased(value, "");
    return cast;
  };
  std::vector<PivotCell> cells(1);
  for (const Node& column : pivot.All(Part::kGroups)) {
    const std::vector<Node>& entries = column.All(Part::kItems);
    if (entries.empty() || cells.size() * entries.size() > kMaxPivotColumns) {
      throw BindFailure("a PIVOT with no values, or too many");
    }
    for (const PivotCell& outer : std::exchange(cells, {})) {
      for (const Node& entry : entries) {
        if (entry.operands.size() != column.operands.size()) throw BindFailure("an unusual PIVOT");
        PivotCell& cell = cells.emplace_back(outer);
        for (std::size_t i = 0; i < entry.operands.size(); ++i) {
          cell.tests.push_back(
              sql::MakeNode(NodeKind::kNotDistinctFrom, {text_of(column[i]), text_of(entry[i])}));
          if (entry.alias.empty()) cell.labels.push_back(LabelOf(connection, entry[i]));
        }
        if (!entry.alias.empty()) cell.labels.push_back(entry.alias);
      }
    }
  }
  return cells;
}

void AddFilter(Node& expression, std::vector<Node> tests) {
  if (!sql::IsAggregate(expression)) {
    return sql::ForEachSubexpression(expression, [&](Node& child) { AddFilter(child, tests); });
  }
  std::ranges::copy(expression.All(Part::kCondition), std::back_inserter(tests));
  expression.Set(Part::kCondition, sql::MakeAnd(std::move(tests)));
}

Node PivotAsSelect(sql::Connection& connection, const Scope& source, const Node& pivot) {
  const std::vector<Node>& aggregates = pivot.All(Part::kItems);
  std::vector<Node> keys = Map(pivot.Get(Part::kPartitions).names,
                               [](const std::string& name) { return sql::MakeName({name}); });
  if (keys.empty()) {
    std::vector<std::string> used;
    AddColumnNames(sql::MakeNode(NodeKind::kRow, aggregates), used);
    AddColumnNames(sql::MakeNode(NodeKind::kRow, pivot.All(Part::kGroups)), used);
    keys = OtherColumns(source, used);
  }
  const auto suffixes = Map(aggregates, [&](const Node& aggregate) -> std::string {
    if (!aggregate.alias.empty()) return "_" + aggregate.alias;
    return aggregates.size() == 1 ? "" : "_" + sql::Print(connection, aggregate);
  });
  Node select = sql::MakeSelect(keys, pivot[0]);
  for (const PivotCell& cell : CellsOf(connection, pivot)) {
    for (std::size_t i = 0; i < aggregates.size(); ++i) {
      Node item = sql::Aliased(aggregates[i], Join(cell.labels, "_") + suffixes[i]);
      AddFilter(item, cell.tests);
      select.parts[Part::kItems].push_back(std::move(item));
    }
  }
  if (!keys.empty()) select.group_sets.emplace_back();
  for (std::size_t i = 0; i < keys.size(); ++i) select.group_sets[0].push_back(i);
  select.parts[Part::kGroups] = std::move(keys);
  return select;
}

// The rows that an UNPIVOT makes of each row: a label, and a kRow of expressions.
NamedValues UnpivotRows(sql::Connection& connection, const Scope& source, const Node& pivot) {
  Scope by_name = source;
  for (NamedValue& column : by_name.columns) column.value = sql::MakeName({column.name});
  NamedValues rows;
  for (const Node& entry : pivot.Get(Part::kGroups).All(Part::kItems)) {
    const auto named =
        Map(entry.operands, [](const Node& name) { return sql::MakeName({name.text}); });
    const Node values = named.empty() ? entry.Get(Part::kCondition) : sql::MakeCall("row", named);
    for (const NamedValue& each : ExpandStars(connection, by_name, values)) {
      const Node row = sql::MakeNode(
          NodeKind::kRow, each.value.Calls("row") ? each.value.operands : std::vector{each.value});
      std::vector<std::string> names;
      AddColumnNames(row, names);
      rows.push_back({entry.alias.empty() ? Join(names, "_") : entry.alias, row});
    }
  }
  return rows;
}

Node UnpivotAsUnion(sql::Connection& connection, const Scope& source, const Node& pivot) {
  const NamedValues rows = UnpivotRows(connection, source, pivot);
  const std::vector<std::string>& label = pivot.Get(Part::kGroups).names;
  const std::vector<std::string>& names = pivot.Get(Part::kOrder).names;
  std::vector<std::string> used;
  for (const NamedValue& row : rows) AddColumnNames(row.value, used);
  Node all;
  for (const NamedValue& row : rows) {
    if (label.size() != 1 || row.value.operands.size() != names.size()) {
      throw BindFailure("an unusual UNPIVOT");
    }
    std::vector<Node> items = OtherColumns(source, used);
    items.push_back(sql::Aliased(sql::MakeString(row.name), label[0]));
    std::vector<Node> tests;
    for (std::size_t i = 0; i < names.size(); ++i) {
      items.push_back(sql::Aliased(row.value[i], names[i]));
      if (!pivot.keeps_nulls) tests.push_back(sql::MakeNode(NodeKind::kIsNotNull, {row.value[i]}));
    }
    Node select = sql::MakeSelect(std::move(items), pivot[0]);
    if (!tests.empty()) select.Set(Part::kCondition, sql::MakeAnd(std::move(tests)));
    if (all) {
      Node both{.kind = NodeKind::kUnion, .name = kUnpivotUnion, .has_all = true};
      both.operands.push_back(std::move(all));
      both.operands.push_back(std::move(select));
      select = std::move(both);
    }
    all = std::move(select);
  }
  return all;
}

}  // namespace

NamedValues ExpandStars(sql::Connection& connection, const Scope& scope, const Node& expression) {
  if (IsStar(expression)) return ColumnsOfStar(connection, scope, expression);
  if (IsFilteredStar(expression)) return SelectColumns(connection, scope, expression);
  Node pattern = expression;
  if (sql::AnyExpression(pattern, IsStar)) Unpack(connection, scope, pattern);
  Node star;
  const auto take_star = [&](const Node& part) { return IsStar(part) && (star = part); };
  if (!sql::AnyExpression(pattern, take_star)) {
    const bool is_named = pattern.alias.empty() && pattern.kind == NodeKind::kColumn;
    std::string name = is_named ? pattern.names.back() : pattern.alias;
    return {{std::move(name), std::move(pattern)}};
  }
  if (!star.is_pattern) throw BindFailure("a * within an expression");
  NamedValues columns = ColumnsOfStar(connection, scope, sql::Aliased(star, pattern.alias));
  for (NamedValue& column : columns) {
    Node each = pattern;
    ReplaceStars(each, column.value);
    column.value = std::move(each);
  }
  return columns;
}

Node ExpandPivot(sql::Connection& connection, const Scope& source, const Node& pivot) {
  return pivot.All(Part::kItems).empty() ? UnpivotAsUnion(connection, source, pivot)
                                         : PivotAsSelect(connection, source, pivot);
}

void ExpandMethodCall(Node& call) {
  if (call.schema.empty() || sql::IsAny(call.schema, {"main", "pg_catalog", "system"})) return;
  std::vector<std::string> names = {std::exchange(call.catalog, ""),
                                    std::exchange(call.schema, "")};
  std::erase(names, "");
  call.operands.insert(call.operands.begin(), sql::MakeName(std::move(names)));
}

}  // namespace lakekey::query
