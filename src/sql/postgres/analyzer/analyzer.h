#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "sql/postgres/analyzer/block.h"
#include "sql/postgres/functions/function.h"
#include "sql/postgres/parser/syntax.h"
#include "sql/postgres/translate.h"

/// Resolves the names and types of a parse tree, and writes DuckDB's SQL as it goes.
namespace lakekey::sql::postgres {

/// A table, subquery or function in FROM.
struct FromSource {
  std::size_t offset = 0;
  std::string name;          ///< For messages.
  std::string alias;         ///< In DuckDB, without quotes.
  bool is_nullable = false;  ///< An outer join may leave it without a row.
  /// SQL for the columns of its primary key.
  std::function<std::vector<std::string>()> primary_key;
};

struct RangeColumn {
  std::string name;
  Value value;
  /// If set, `value` is the stored column, from which this makes the real one.
  std::function<Value(const std::string&, Environment&)> read;
  std::shared_ptr<FromSource> source;  ///< Null for a column that a FULL JOIN merges.
  bool is_hidden = false;
};

using RangeColumns = std::vector<std::shared_ptr<const RangeColumn>>;

/// What a name in FROM stands for, or the columns of a join.
struct Range {
  std::string name;    ///< Empty if it has none.
  std::string schema;  ///< Of a table without an alias.
  RangeColumns columns;
  std::shared_ptr<FromSource> source;  ///< Null for a join.
  bool needs_name = false;  ///< Its columns are a join's now, unless its name precedes them.
  bool is_scalar = false;   ///< A function's, whose name stands for its one value.
};

using Ranges = std::vector<Range>;

/// What a function in FROM gives.
struct FunctionRows {
  Value value;  ///< If `is_set`, a list of the rows.
  bool is_set = false;
  std::string table_function;
  std::string column_name;
};

struct CommonTable {
  std::string name;
  std::string in_duckdb;
  std::optional<std::vector<OutputColumn>> columns;  ///< Nothing until it has been translated.
  bool is_recursing = false;
  int uses = 0;
};

struct GroupKey {
  const Expr* expr;
  Value source;     ///< In one row.
  std::string key;  ///< What DuckDB groups by.
  Value value;      ///< In one group.
};

enum class Clause : std::uint8_t {
  kSelect,  ///< Also ORDER BY and DISTINCT ON.
  kHaving,
  kGroupBy,
  kWhere,
  kJoin,
  kFunction,
  kValues,
  kLimit,
};

/// The state of one query while it is translated.
struct Level {
  struct Ungrouped {
    std::shared_ptr<const RangeColumn> column;
    std::size_t offset;
  };

  Level* outer = nullptr;
  Ranges ranges;   ///< Those that can be seen now.
  Ranges sources;  ///< All of its FROM items so far.
  UniqueNames aliases;
  std::list<CommonTable> common_tables;
  const std::vector<WindowSyntax>* windows = nullptr;

  Clause clause = Clause::kSelect;
  bool in_aggregate = false;
  bool in_window = false;
  const char* forbids_sets = nullptr;  ///< The construct that does, if one is being read.
  std::size_t references = 0;          ///< To its columns, so far.

  std::vector<GroupKey> keys;
  std::vector<Ungrouped> ungrouped;
  std::vector<std::string> aggregates;    ///< The SQL of each.
  std::vector<std::string> sets;          ///< The SQL of each call that returns a set.
  std::vector<std::string> grouped_sets;  ///< The same for those in GROUP BY.

  bool SeesGroups() const { return clause <= Clause::kHaving && !in_aggregate; }
};

/// What one translation may find that it had to know from the start. It is then done again.
struct Foresight {
  bool renames = false;  ///< The name of a WITH clause would hide another from DuckDB.
  /// FROM items by their offsets: those whose aliases an inner name would hide from DuckDB,
  std::set<std::size_t> hidden;
  /// and those that need the columns which WithExtraColumns adds.
  std::set<std::size_t> extended;

  bool operator==(const Foresight&) const = default;
};

[[noreturn]] void ThrowAt(std::size_t offset, const char* code, const std::string& message,
                          std::string hint = "");

class Analyzer {
 public:
  Analyzer(Environment& environment, Foresight foresight, std::size_t max_bytes)
      : environment_(environment),
        known_(foresight),
        needed_(std::move(foresight)),
        max_bytes_(max_bytes) {}

  /// Its columns may still be unknown.
  Block AnalyzeQuery(const Query& query);

  const Foresight& needed() const { return needed_; }
  std::vector<TableUse>& tables() { return tables_; }

 private:
  struct Target {
    Expr expr;
    std::optional<std::string> alias;
    std::optional<std::size_t> key;  ///< The GROUP BY key that names it.
  };
  struct Joinable {
    std::string sql;
    Ranges ranges;  ///< The last has all of its columns.
    bool is_join = false;
  };
  struct Resolved {
    Level* level = nullptr;
    std::shared_ptr<const RangeColumn> column;
    const Range* row = nullptr;
  };

  // query.cc
  std::string AnalyzeWith(const Query& query);
  std::string AnalyzeRecursive(const CommonTableSyntax& syntax, CommonTable& table);
  Block AnalyzeValues(const Query& query);
  Block AnalyzeSetOperation(const Query& query);
  void UnifyBranches(std::vector<Block>& branches, std::string_view construct);

  // select.cc
  Block AnalyzeSelect(const Query& query);
  std::vector<Target> Targets(const Query& query);
  void ExpandStar(const Expr& star, std::vector<Target>& targets);
  std::string NameOf(const Expr& expr, bool* is_makeshift = nullptr);
  std::size_t SortItem(const Expr& key, Block& block, const char* clause, bool may_add);
  void AnalyzeOrder(const Query& query, Block& block);
  void AnalyzeLimit(const Query& query, Block& block);
  std::optional<Value> RowCount(const std::optional<Expr>& expr, const char* clause,
                                const char* code);

  // grouping.cc
  std::string AnalyzeGroups(const Query& query, std::vector<Target>& targets,
                            std::vector<std::size_t>& common);
  std::vector<std::vector<std::size_t>> GroupingSets(const GroupSyntax& group,
                                                     std::vector<Target>& targets);
  std::size_t AddGroupKey(const Expr& written, std::vector<Target>& targets);
  std::string DependentColumns(const std::vector<std::size_t>& common);
  const GroupKey* FindGroupKey(const Expr& expr);
  bool IsSame(const Expr& a, const Expr& b);
  Value AnalyzeGrouping(const Expr& expr);

  // from.cc
  std::string AnalyzeFrom(const Query& query);
  Joinable AnalyzeItem(const FromItem& item);
  std::string WithExtraColumns(const std::string& sql, const Range& range);
  Range NewRange(const FromItem& item, const std::string& name);
  Joinable AnalyzeTable(const FromItem& item);
  Joinable AnalyzeLakeTable(const FromItem& item);
  Joinable Derived(const FromItem& item, Range range, const std::string& sql,
                   std::vector<OutputColumn> columns);
  Joinable AnalyzeJoin(const FromItem& item);
  std::string JoinCondition(const Expr& on, const Ranges& left, bool& is_entangled);
  std::string MergeColumns(const FromItem& item, const Range& left, const Range& right,
                           Range& joined, std::size_t& merged);

  // from_functions.cc
  Joinable AnalyzeFunctions(const FromItem& item);
  FunctionRows DefinedRows(const FromItem& item);

  // names.cc
  Resolved FindRange(const std::vector<std::string>& names, std::size_t offset);
  Resolved FindColumn(const std::string& name, std::size_t offset);
  Resolved Lookup(const Expr& name);
  Value ValueOf(const RangeColumn& column);
  Value UseColumn(Level& level, const std::shared_ptr<const RangeColumn>& column,
                  std::size_t offset);
  void AvoidCapture(const Ranges& owners, const std::string& sql, const Ranges& inner);
  Value WholeRow(Level& level, const Range& range, std::size_t offset);
  Value AnalyzeName(const Expr& name);
  CommonTable* FindCommonTable(const FromItem& item);

  // expression.cc
  /// With `is_filter`, false may stand for NULL.
  Value Analyze(const Expr& expr, bool is_filter = false);
  Value Dispatch(const Expr& expr, bool is_filter);
  [[noreturn]] static void ThrowTooLong();
  Values AnalyzeAll(const std::vector<Expr>& exprs);
  Values Arguments(const std::vector<Expr>& exprs);
  Value RowValue(Values fields);
  Value Condition(const Expr& expr, std::string_view construct, bool is_filter = false);
  Value Coerce(const Value& value, const Type& type, CastContext context,
               std::string_view construct);
  Value AnalyzeNumber(const Expr& expr);
  Value AnalyzeParameter(const Expr& expr);
  Value AnalyzeCast(const Expr& expr);
  Value AnalyzeCollate(const Expr& expr);
  Value AnalyzeField(const Expr& expr);
  Value AnalyzeSubscript(const Expr& expr);
  Value AnalyzeArray(const Expr& expr, const std::optional<Type>& type);
  std::size_t References() const;
  /// Leaves an error in computing with constants to DuckDB, where the branch may not be taken.
  Value Lenient(Values operands, const std::function<Value(const Values&)>& make);

  // conditional.cc
  Value AnalyzeLogic(const Expr& expr, bool is_filter);
  Value AnalyzeCase(const Expr& expr);
  Value AnalyzeCoalesce(const Expr& expr);
  Value AnalyzeNullIf(const Expr& expr);
  Value AnalyzeExtreme(const Expr& expr);

  // predicates.cc
  Value AnalyzeOperator(const Expr& expr);
  Values Comparable(const std::string& name, Value left, Value right);
  Value Compare(const std::string& name, const Value& left, const Value& right);
  Value CompareRows(const std::string& name, const Values& left, const Values& right);
  Value AnalyzeIsNull(const Expr& expr);
  Value AnalyzeIsDistinct(const Expr& expr);
  Value AnalyzeBetween(const Expr& expr);
  Value AnalyzeIn(const Expr& expr);
  Value InList(const Value& left, const Values& items, bool is_negated);
  Value Quantified(const Expr& expr, Value left, Value array, bool is_filter);

  // subqueries.cc
  Block InnerQuery(const Query& query);
  Block Subquery(const Expr& expr, std::optional<std::size_t> width);
  Value AnalyzeSubquery(const Expr& expr);
  Value ArrayOfQuery(Block block);
  Value AnalyzeQuantified(const Expr& expr, std::optional<bool> filters_by);
  Value QuantifiedRows(const Expr& expr, const Values& left, const Block& block,
                       std::optional<bool> filters_by);
  Value CompareWithRowQuery(const Expr& expr);

  // calls.cc
  Value AnalyzeCall(const Expr& expr);
  Value AnalyzeAggregate(const Expr& expr);
  void AnalyzeClauses(const Expr& expr, Call& call);
  Value UseSet(const Value& list);
  std::vector<FunctionRows> RowsOf(const Expr& expr);
  std::vector<SortKey> SortKeys(const std::vector<SortSyntax>& keys);
  Value Sortable(const Value& value);

  // windows.cc
  WindowSyntax CompleteWindow(const WindowSyntax& window);
  void AnalyzeWindow(const WindowSyntax& written, Call& call);
  std::string BoundSql(const FrameBound& bound, bool is_range, std::vector<SortKey>& order);

  Environment& environment_;
  const Foresight known_;
  Foresight needed_;
  std::size_t max_bytes_;
  std::size_t steps_ = 0;
  Level* level_ = nullptr;
  std::vector<TableUse> tables_;
  std::map<std::size_t, std::string> subquery_names_;  // Of the first column, by the fingerprint.
  UniqueNames common_names_;
  bool is_lenient_ = false;
};

/// Gives a variable another value for as long as it lives.
template <typename T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), earlier_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(earlier_); }

 private:
  T& variable_;
  T earlier_;
};

/// Such as "WHERE", for messages.
const char* ClauseName(Clause clause);
/// Throws unless the type is a record's.
const std::vector<Field>& FieldsOf(const Type& type);
/// Gives the first columns the names that follow the item's alias.
void RenameColumns(const FromItem& item, RangeColumns& columns);
/// How often recursive queries that are being defined have been used so far.
int RecursiveUses(const Level* level);
/// For a select list with its sort keys, for GROUP BY and for a row.
void RequireFewColumns(std::size_t count);
/// The column that a constant in ORDER BY or its like names, from 0. Nothing for other keys.
std::optional<std::size_t> PositionIn(const Expr& key, std::size_t columns, const char* clause);
/// The values with AND or OR between them, in brackets.
Value Junction(const Values& tests, bool is_or);
Value Coalesce(Values values, Environment& environment);
/// Whether the value is computed from a column by something that is likely to fail for some rows.
bool MayFail(const Value& value);
/// The name of the column that holds this interval column as text.
std::string TextColumnName(const RangeColumn& column);
bool IsComparison(std::string_view name);

}  // namespace lakekey::sql::postgres
