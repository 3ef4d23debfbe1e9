#include "sql/duckdb/expressions.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "sql/duckdb/collation.h"
#include "sql/duckdb/parser.h"
#include "sql/lexer.h"
#include "types/batch.h"

namespace lakekey::sql {
namespace {

// DuckDB copies its input, so a large batch goes in slices. These stay within one of its row
// groups.
constexpr std::int64_t kSliceRows = 120'000;
// DuckDB's limit is a ceiling on the slices in flight, and must leave room for one on each thread.
constexpr std::int64_t kLeastBytesPerThread = 64'000'000;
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
  /// `inputs` gets the positions of the columns that are used.
  Walker(std::span<const std::string> columns, std::string_view where,
         std::set<std::size_t>& inputs)
      : columns_(columns), where_(where), inputs_(inputs) {}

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
  std::set<std::size_t>& inputs_;
  std::vector<Parameter> parameters_;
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

// The line break ends a trailing comment.
std::string InBrackets(const std::string& text) { return Str("({}\n)", text); }

/// A user's text in brackets, safe to place in a statement. Throws SqlError unless it is exactly
/// one scalar expression. Types are not known yet, so what a macro expands to is left to the
/// binder.
std::string ParseScalar(Connection& connection, const std::string& text, Walker walker) {
  if (text.find('\0') != std::string::npos) Refuse("a NUL character");
  // Alone, the text cannot close a bracket that it did not open. In brackets, it cannot carry an
  // alias or a semicolon.
  ParseItem(connection, text);
  std::string sql = InBrackets(text);
  const Node tree = ParseItem(connection, sql);
  // Arrow has no collations, so the caller would compare the result as if there were none.
  if (tree.kind == NodeKind::kCollate) Refuse("COLLATE outside a comparison");
  walker.Visit(tree, 0);
  RefuseAggregates(connection, walker.function_literals());
  return sql;
}

}  // namespace

Expressions::Expressions(const Context& context, std::vector<std::string> sql,
                         const std::vector<std::string>& columns, std::string where)
    : texts_(std::move(sql)),
      where_(std::move(where)),
      options_{.memory_limit_bytes = std::max(context.memory_limit_bytes() / 2,
                                              context.threads() * kLeastBytesPerThread)},
      collations_(texts_.size()) {
  for (const std::string& text : texts_) {
    if (auto simple = SimpleExpression::Parse(text, columns)) simple_.push_back(*std::move(simple));
  }
  if (simple_.size() < texts_.size() || context.stress().Forces("duckdb-expressions"))
    simple_.clear();
  std::set<std::size_t> used;
  for (std::size_t i = 0; i < simple_.size(); ++i) {
    items_.push_back(InBrackets(texts_[i]));
    for (const std::size_t column : simple_[i].Inputs()) used.insert(column);
  }
  std::optional<Connection> connection;
  for (const std::string& text : std::span(texts_).subspan(simple_.size())) {
    if (!connection) connection = Connect();
    try {
      items_.push_back(ParseScalar(*connection, text, Walker(columns, where_, used)));
    } catch (const SqlError& error) {
      throw Error(ErrorKind::kUsage,
                  Str("cannot use the expression `{}` on {}: {}", text, where_, error.what()),
                  "write one DuckDB expression over the columns of a single row");
    }
  }
  for (const std::size_t column : used) {
    const std::string& name = columns[column];
    for (const std::string& earlier : inputs_) {
      if (!EqualsIgnoreCase(earlier, name)) continue;
      throw Error(ErrorKind::kUnsupported,
                  Str("SQL cannot tell the columns {} and {} of {} apart", earlier, name, where_),
                  "rename one of them, or use only one in expressions");
    }
    inputs_.push_back(name);
    quoted_inputs_.push_back(QuoteName(name));
  }
}

std::shared_ptr<const arrow::KeyValueMetadata> Expressions::CollationOf(std::size_t index) const {
  const std::scoped_lock lock(mutex_);
  return collations_.at(index);
}

std::vector<ArrayPtr> Expressions::Evaluate(const arrow::RecordBatch& batch) const {
  if (items_.empty()) return {};
  if (std::vector<ArrayPtr> arrays = EvaluateSimply(batch); !arrays.empty()) return arrays;
  arrow::RecordBatchVector results;
  try {
    std::optional<Connection> idle = TakeIdle();
    const bool is_new = !idle;
    Connection connection = is_new ? Connect() : *std::move(idle);
    for (std::int64_t done = 0; done == 0 || done < batch.num_rows(); done += kSliceRows) {
      const BatchPtr slice = batch.Slice(done, kSliceRows);
      const std::string from = LoadInputs(connection, *slice);
      if (is_new && done == 0) {
        // A macro can hide an aggregate or an unnest, and the binder refuses both in a condition.
        connection.Execute(
            Str("DESCRIBE FROM {} WHERE {} IS NULL", from, Join(items_, " IS NULL AND ")));
        auto collations = TraceCollations(connection, items_, *batch.schema());
        const std::scoped_lock lock(mutex_);
        collations_ = std::move(collations);
      }
      try {
        results.push_back(connection.Query(Str("SELECT {} FROM {}", Join(items_), from)));
      } catch (const SqlError&) {
        // A caller that looks for the bad rows fails many times, and a connection is slow to make.
        const std::scoped_lock lock(mutex_);
        idle_.push_back(std::move(connection));
        throw;
      }
      Require(results.back()->num_rows() == slice->num_rows(),
              "scalar expressions give one row for each row");
    }
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(connection));
  } catch (const SqlError& error) {
    throw EvaluationError(Str("cannot evaluate `{}` on {}: {}", Join(texts_), where_, error.what()),
                          error.what());
  }
  std::vector<ArrayPtr> arrays =
      (results.size() == 1 ? results[0] : Ok(arrow::ConcatenateRecordBatches(results)))->columns();
  std::ranges::transform(arrays, arrays.begin(), types::Decode);
  return arrays;
}

std::vector<ArrayPtr> Expressions::EvaluateSimply(const arrow::RecordBatch& batch) const {
  std::vector<ArrayPtr> arrays;
  for (const SimpleExpression& expression : simple_) {
    if (!arrays.emplace_back(expression.Evaluate(batch))) return {};
  }
  return arrays;
}

Connection Expressions::Connect() const {
  const std::scoped_lock lock(mutex_);
  if (!database_) database_.emplace(options_);
  return Connection(*database_);
}

std::optional<Connection> Expressions::TakeIdle() const {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return std::nullopt;
  Connection connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

// The table's columns are numbered, so that users' names reach SQL only through our own quoting.
std::string Expressions::LoadInputs(Connection& connection, const arrow::RecordBatch& slice) const {
  if (inputs_.empty()) return Str("range({})", slice.num_rows());
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const std::string& name : inputs_) {
    const auto column = slice.GetColumnByName(name);
    Require(column != nullptr, "the batch holds every input of the expressions");
    arrays.push_back(types::Decode(column));
    fields.push_back(arrow::field(Str("c{}", fields.size()), arrays.back()->type()));
  }
  connection.ReplaceTable(
      "lakekey_rows", arrow::RecordBatch::Make(arrow::schema(fields), slice.num_rows(), arrays));
  return Str("lakekey_rows AS lakekey_row({})", Join(quoted_inputs_));
}

}  // namespace lakekey::sql
