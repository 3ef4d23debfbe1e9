#include "sql/duckdb/scalar_syntax.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "sql/duckdb/parser.h"
#include "sql/lexer.h"

namespace lakekey::sql {
namespace {

constexpr int kMaxNesting = 200;

/// The expressions that reach beyond one value of one row, apart from subqueries.
constexpr std::array<std::pair<NodeKind, std::string_view>, 5> kRefusedKinds = {{
    {NodeKind::kWindow, "a window function"},
    {NodeKind::kStar, "a star"},
    {NodeKind::kParameter, "a parameter"},
    {NodeKind::kColumnNumber, "a column number"},
    {NodeKind::kDefault, "DEFAULT"},
}};

[[noreturn]] void Refuse(std::string_view what) {
  throw SqlError(Str("{} is not allowed here", what));
}

/// The tree of `text`, if "SELECT text" differs from "SELECT 1" only in its one item.
Node ParseItem(Connection& connection, const std::string& text) {
  ParsedSql parsed = TryParse(connection, "SELECT " + text);
  if (parsed.has_infinite_number) Refuse("a number beyond the range of DOUBLE");
  if (!parsed.error.empty()) throw SqlError(parsed.error);
  if (parsed.queries.size() != 1) Refuse("a second statement");
  const Node plain = ParseQuery(connection, "SELECT 1");
  std::vector<Node> items =
      std::exchange(parsed.queries[0].parts[Part::kItems], plain.All(Part::kItems));
  if (items.size() != 1 || parsed.queries[0] != plain) {
    throw SqlError("it is not a single expression");
  }
  return std::move(items[0]);
}

/// Walks a syntax tree, refusing what is not scalar and noting the columns and functions.
class Walker {
 public:
  Walker(std::span<const std::string> columns, std::string_view where)
      : columns_(columns), where_(where) {}

  const std::set<std::size_t>& inputs() const { return inputs_; }
  const std::vector<std::string>& function_literals() const { return function_literals_; }

  void Visit(const Node& node, int depth) {
    if (++depth > kMaxNesting) Refuse(Str("nesting deeper than {}", kMaxNesting));
    if (node.IsSubquery()) Refuse("a subquery");
    for (const auto& [refused, name] : kRefusedKinds) {
      if (node.kind == refused) Refuse(name);
    }
    if (node.kind == NodeKind::kColumn) UseName(node.names.at(0));
    if (node.kind == NodeKind::kCall) UseFunction(node);
    if (node.kind == NodeKind::kLambda && VisitLambda(node, depth)) return;
    ForEachSubexpression(node, [&](const Node& child) { Visit(child, depth); });
  }

 private:
  struct Parameter {
    std::string name;
    bool used = false;
  };

  void UseName(const std::string& name) {
    for (std::size_t i = parameters_.size(); i-- > 0;) {
      if (EqualsIgnoreCase(parameters_[i].name, name)) {
        parameters_[i].used = true;
        return;
      }
    }
    if (HasTrait(Lower(name), Trait::kNeedsNoBrackets) && !FindName(columns_, name)) return;
    inputs_.insert(RequireName(columns_, name, where_));
  }

  void UseFunction(const Node& call) {
    if (call.Calls(Trait::kUnnests)) Refuse(call.name);
    if (call.Calls(Trait::kInspectsEngine)) Refuse(Str("the function {}", call.name));
    if (!call.is_operator) function_literals_.push_back(QuoteText(call.name));
    // In a chained call such as name.lower(), the column is parsed as the function's schema.
    const std::string& owner = call.catalog.empty() ? call.schema : call.catalog;
    if (!owner.empty() && owner != "main" && owner != "pg_catalog") UseName(owner);
  }

  /// False if the left side is no list of parameters: `->` is also the JSON operator.
  bool VisitLambda(const Node& node, int depth) {
    const Node& left = node[0];
    std::vector<Parameter> declared;
    for (const Node& item : left.Calls("row") ? left.operands : std::vector{left}) {
      if (item.kind != NodeKind::kColumn || item.names.size() != 1) return false;
      declared.push_back({item.names[0]});
    }
    if (declared.empty()) return false;
    parameters_.insert(parameters_.end(), declared.begin(), declared.end());
    Visit(node[1], depth);
    // A "parameter" that the right side never uses, and that names a column, is a JSON document.
    const Parameter last = parameters_.back();
    parameters_.resize(parameters_.size() - declared.size());
    if (!last.used && FindName(columns_, last.name)) UseName(last.name);
    return true;
  }

  std::span<const std::string> columns_;
  std::string_view where_;
  std::vector<Parameter> parameters_;
  std::set<std::size_t> inputs_;
  std::vector<std::string> function_literals_;
};

/// Aggregates parse like any other call, so only the catalog can tell them.
void RefuseAggregates(Connection& connection, std::span<const std::string> function_literals) {
  if (function_literals.empty()) return;
  const auto found =
      connection.Query(Str("SELECT function_name FROM duckdb_functions() "
                           "WHERE function_type = 'aggregate' AND function_name IN ({}) ORDER BY 1",
                           Join(function_literals)));
  const auto& names = static_cast<const arrow::StringArray&>(*found->column(0));
  if (names.length() > 0) Refuse(Str("the aggregate {}", names.Value(0)));
}

}  // namespace

ScalarExpression ParseScalar(Connection& connection, const std::string& text,
                             std::span<const std::string> columns, const std::string& where) {
  if (text.find('\0') != std::string::npos) Refuse("a NUL character");
  // Alone, the text cannot close a bracket that it did not open. In brackets, it cannot carry an
  // alias or a semicolon. The line break ends a trailing comment.
  ParseItem(connection, text);
  std::string sql = Str("({}\n)", text);
  const Node tree = ParseItem(connection, sql);
  // Arrow has no collations, so the caller would compare the result as if there were none.
  if (tree.kind == NodeKind::kCollate) Refuse("COLLATE outside a comparison");
  Walker walker(columns, where);
  walker.Visit(tree, 0);
  RefuseAggregates(connection, walker.function_literals());
  return {.sql = std::move(sql), .inputs = walker.inputs()};
}

}  // namespace lakekey::sql
