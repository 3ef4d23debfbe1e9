#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "sql/spark/functions.h"
#include "sql/spark/scope.h"

namespace lakekey::sql::spark {

/// A translated query. The `sql` of each column is its quoted name there, which is unique.
struct Relation {
  std::string sql;
  std::vector<Value> columns;
};

/// Runs `action`, and gives its errors this position if they have none.
template <typename Action>
auto At(Position position, const Action& action) {
  try {
    return action();
  } catch (const DialectError&) {
    throw;
  } catch (const Error& error) {
    throw DialectError(error.kind(), position, error.what(), error.advice());
  }
}

/// The columns of a table under the alias `sql_alias`, which is quoted or empty.
std::vector<Column> ColumnsOf(const arrow::Schema& schema, const QualifiedName& table,
                              const std::string& sql_alias);
/// A name like `wanted` that is not among the lower-case ones `taken`, which it joins. Quoted.
std::string UniqueName(const std::string& wanted, std::set<std::string>& taken);

/// Resolves names and types in one statement, and writes it out clause for clause. Every column
/// is qualified, so that DuckDB's own rules for aliases never decide.
class Translator {
 public:
  /// Without a catalog there are no subqueries.
  Translator(const Catalog* catalog, const std::vector<TableUse>& tables);

  Relation TranslateQuery(const Query& query, Scope* outer);
  Value Translate(const Expression& expression, Scope& scope);
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  struct Defined {
    std::string name;
    Relation relation;  ///< Its `sql` is its name in the translation.
  };

  // translate_expression.cc
  Value TranslateForm(const Expression& expression, Scope& scope);
  Value TranslateName(const Expression& name, Scope& scope);
  Value TranslateCall(const Expression& call, Scope& scope);
  std::vector<Value> TranslateArguments(const Expression& call, Scope& scope);
  Value TranslateStruct(const Expression& call, Scope& scope);
  Value TranslateLambdaCall(const Expression& call, Scope& scope);
  Value TranslateAggregate(const Expression& call, Scope& scope);
  Value TranslateCondition(const Expression& condition, Scope& scope);
  Value TranslateInQuery(const Expression& test, Scope& scope);
  Relation TranslateSubquery(const Query& query, Scope& scope);
  std::string TranslateWindow(const Window& window, Scope& scope);

  // translate_query.cc
  Relation TranslateSelect(const Query& query, Scope* outer);
  bool TranslateItems(const Select& select, Scope& scope);
  std::string TranslateGroupBy(const Select& select, Scope& scope);
  std::string TranslateOrderAndLimit(const Query& query, Scope& scope);
  Relation TranslateValues(const Query& query, Scope* outer);
  Relation TranslateCombination(const Query& query, Scope* outer);
  /// The same rows with these types.
  Relation Converted(const Relation& relation, const std::vector<Type>& types);

  // translate_from.cc
  std::string TranslateJoins(const std::vector<Source>& sources, Scope& scope);
  std::string TranslateSource(const Source& source, Scope& left, std::vector<Column>& columns);
  Relation TranslateTableFunction(const Expression& call, Scope& scope);
  /// A quoted alias that nothing else in the statement has.
  std::string NewAlias(const std::string& wanted) { return UniqueName(wanted, aliases_); }

  /// Counts text that was produced, so that no input can keep the translator busy for long.
  void ChargeBudget(const Value& value);

  const Catalog* catalog_;
  std::set<std::string> relations_;  ///< Tables and WITH queries, in lower case.
  std::set<std::string> aliases_;
  std::vector<Defined> defined_;
  std::set<std::string> warnings_;
  std::size_t spent_bytes_ = 0;
  int depth_ = 0;
};

/// SELECT of the values, each under its name, and then the clauses.
Relation Projection(const std::vector<Value>& values, std::string_view clauses = {},
                    std::string_view words = "SELECT");
/// The columns of a relation under a quoted alias.
std::vector<Value> Qualified(const Relation& relation, const std::string& alias);
void Rename(std::vector<Value>& columns, const std::vector<std::string>& names);
std::string SortSql(const std::string& key, const SortKey& how);

}  // namespace lakekey::sql::spark
