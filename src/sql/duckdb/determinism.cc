#include "sql/duckdb/determinism.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <map>
#include <set>

#include "base/text.h"
#include "sql/duckdb/parser.h"
#include "sql/lexer.h"

namespace lakekey::sql {
namespace {

class StabilityJudge {
 public:
  explicit StabilityJudge(Connection& connection) : connection_(connection) {
    const BatchPtr functions = connection.Query(
        "SELECT function_name, macro_definition FROM duckdb_functions() "
        "WHERE function_type = 'macro' OR (function_type = 'scalar' AND stability <> "
        "'CONSISTENT')");
    const arrow::StringArray names(functions->column_data(0));
    const arrow::StringArray bodies(functions->column_data(1));
    for (std::int64_t i = 0; i < names.length(); ++i) {
      if (bodies.IsValid(i)) {
        macros_.emplace(names.GetString(i), bodies.GetString(i));
      } else {
        unstable_.insert(names.GetString(i));
      }
    }
  }

  std::optional<std::string> FindIn(const std::string& expression,
                                    std::span<const std::string> columns) {
    std::optional<std::string> found;
    AnyNode(ParseExpression(connection_, expression), [&](const Node& node) {
      if (node.IsCall() && IsUnstable(node.name)) found = node.name;
      if (node.kind == NodeKind::kColumn && !FindName(columns, node.names.front()) &&
          HasTrait(Lower(node.names.front()), Trait::kNeedsNoBrackets)) {
        found = node.names.front();
      }
      return found.has_value();
    });
    return found;
  }

 private:
  bool IsUnstable(const std::string& function) {
    // DuckDB calls these consistent, but they may change with its version.
    if (IsAny(function, {"hash", "version"}) || unstable_.contains(function) ||
        HasTrait(function, Trait::kVolatile) || HasTrait(function, Trait::kReadsClock) ||
        HasTrait(function, Trait::kInspectsEngine)) {
      return true;
    }
    // Each body is looked into once.
    while (const auto macro = macros_.extract(function)) {
      if (FindIn(macro.mapped(), {})) return true;
    }
    return false;
  }

  Connection& connection_;
  std::set<std::string> unstable_;
  std::multimap<std::string, std::string> macros_;
};

}  // namespace

std::optional<std::string> FindUnstableFunction(Connection& connection,
                                                std::span<const std::string> expressions,
                                                std::span<const std::string> columns) {
  StabilityJudge judge(connection);
  for (const std::string& expression : expressions) {
    if (auto function = judge.FindIn(expression, columns)) return function;
  }
  return std::nullopt;
}

}  // namespace lakekey::sql
