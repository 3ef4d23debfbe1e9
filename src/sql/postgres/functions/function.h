#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/casts.h"

/// The functions and operators that are translated. Any other is refused.
namespace lakekey::sql::postgres {

struct SortKey {
  Value value;
  bool is_descending = false;
  bool nulls_first = false;
};

/// What follows ORDER BY.
std::string SortSql(const std::vector<SortKey>& keys);

struct Call {
  Environment& environment;
  std::string name;  ///< Of a function, or an operator's symbol.
  /// A builder gets one for each parameter, cast to its type. Only "any" can leave one kUnknown.
  Values args;
  std::vector<std::string> arg_names;  ///< Empty, or one for each, which is empty if it has none.
  /// f(VARIADIC array). A builder sees it only if the array's elements are not known, and then gets
  /// the array as its last argument.
  bool is_variadic = false;

  // Of an aggregate or a window function:
  bool is_star = false;
  bool is_distinct = false;
  bool is_within_group = false;  ///< Then `args` ends with the values of `order`.
  std::vector<SortKey> order;
  std::string filter;  ///< A condition, or empty.
  std::string over;    ///< " OVER (...)", or empty.
  std::string grain;   ///< A space and a grain comment, or empty.

  /// Of a window whose frame is its whole partition: "PARTITION BY ...", or "" if it has none.
  std::optional<std::string> whole_partition;

  // The builder of a set-returning function may set these:
  /// A call of one of DuckDB's table functions with the same rows, which is used in FROM in place
  /// of the list. Its one column is cast to the result's type.
  std::string table_function;
  std::string column_name;  ///< If its one column has a name of its own, as "value" has.

  const Value& operator[](std::size_t index) const { return args[index]; }
  std::size_t size() const { return args.size(); }
  bool HasNull() const;
  /// A call of one of DuckDB's aggregates or window functions on `arguments`, with this call's
  /// DISTINCT, grain comment, ORDER BY, FILTER and OVER.
  Value Aggregate(Type type, std::string_view function, const Values& arguments) const;
};

enum Flags : std::uint8_t {
  kScalar = 0,
  kAggregate = 1,   ///< Also serves as a window function.
  kOrderedSet = 2,  ///< An aggregate WITHIN GROUP. Its parameters end with the ordered ones.
  kWindow = 4,
  /// Returns a set. The value has the type of one row, and its SQL is a LIST of the rows.
  kSet = 8,
  /// A polymorphic or "any" argument may have a display scale. Otherwise it becomes text.
  kKeepsScale = 16,
  /// The builder takes a variadic array whose elements are not known. Otherwise that is refused.
  kTakesArray = 32,
};

/// Overloads of a function or an operator. One is chosen by Postgres's rules, so every overload
/// that Postgres could choose must be listed, even if only to be refused.
struct Function {
  std::string_view names;  ///< With spaces between them. An operator's name is its symbol.
  /// With commas between them: `[name ]type[|type...][...][=default]`. A type is named as in
  /// pg_type: "text, int2|int4, text[]", "anyarray, anyelement", "text, any...", "days int4=0".
  /// Each combination of alternatives is an overload. A variadic parameter takes one or more.
  std::string_view parameters;
  /// Either a function that makes the value...
  Value (*build)(Call& call) = nullptr;
  /// ...or its type and a pattern for Fill. The type may be polymorphic, "$1" for that of an
  /// argument, or columns: "key text, value jsonb". In the pattern, $0 is the name that was called,
  /// $* is all arguments, and @sum(...) is a Call::Aggregate. Where a parameter or the result is
  /// "numeric", the value has the form of text.
  std::string_view result;
  std::string_view pattern;
  int flags = kScalar;

  constexpr Function(std::string_view all, std::string_view types, Value (*builder)(Call&),
                     int traits = kScalar)
      : names(all), parameters(types), build(builder), flags(traits) {}
  constexpr Function(std::string_view all, std::string_view types, std::string_view type,
                     std::string_view sql, int traits = kScalar)
      : names(all), parameters(types), result(type), pattern(sql), flags(traits) {}
  /// Postgres has it, and it is refused.
  constexpr Function(std::string_view all, std::string_view types)
      : names(all), parameters(types) {}
};

using FunctionTables = std::vector<std::span<const Function>>;

FunctionTables GeneralFunctions();
FunctionTables NumberFunctions();
FunctionTables TimeFunctions();
FunctionTables TextFunctions();

/// The flags of all overloads of that name together, or -1 if there is none.
int FlagsOf(std::string_view name, const Environment& environment);
/// Chooses the overload, and casts the arguments for it.
const Function& Resolve(Call& call);
/// Makes the value of a call that is resolved.
Value Build(const Function& function, Call& call);
/// Both, for a builder that is written in terms of other functions or operators.
Value Apply(std::string name, Values args, Environment& environment);

}  // namespace lakekey::sql::postgres
