#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/postgres/types.h"

/// The parse tree of a query. Names are folded, and offsets are in bytes.
namespace lakekey::sql::postgres {

struct CallSyntax;
struct Query;
struct RangeColumn;

enum class Form : std::uint8_t {
  kNull,
  kBool,       ///< `text` is t or f.
  kNumber,     ///< `text` has no underscores, and may have a minus sign.
  kString,     ///< `text`.
  kParameter,  ///< `text` is its number.
  kName,       ///< `names`: a column or a whole row.
  kStar,       ///< `names` before the star, if any.
  kResolved,   ///< `column`, which a star stood for.
  kField,      ///< `text` of args[0].
  kAllFields,  ///< Of args[0].
  kSubscript,  ///< args[1] of args[0].
  kSlice,      ///< From args[1] to args[2].
  kCall,       ///< `text`, with `call` unless SQL has a syntax of its own for it.
  kOperator,   ///< `text`, with one or two `args`.
  kCast,       ///< To `type`, whose name is `text`.
  kCollate,    ///< By `text`.
  kAnd,
  kOr,
  kNot,
  kIsNull,
  kIs,  ///< `text` is true, false or unknown.
  kIsDistinct,
  kBetween,       ///< `text` is "symmetric" or empty.
  kIn,            ///< args[0] in the others.
  kAny,           ///< args[0] `text` any of args[1] or of `query`.
  kAll,           ///< The same for all.
  kSubquery,      ///< `query`.
  kExists,        ///< `query`.
  kArrayOfQuery,  ///< `query`.
  kArray,
  kRow,
  kCase,        ///< Each condition and its result, and then ELSE.
  kSimpleCase,  ///< The operand, and then the same.
  kCoalesce,
  kNullIf,
  kExtreme,  ///< `text` is greatest or least.
  kGrouping,
};

struct Expr {
  Form form = Form::kNull;
  std::size_t offset = 0;
  std::string text;
  std::vector<Expr> args;
  std::vector<std::string> names;
  Type type;
  std::shared_ptr<const Query> query;
  std::shared_ptr<const CallSyntax> call;
  std::shared_ptr<const RangeColumn> column;
  bool is_negated = false;   ///< NOT IN, IS NOT NULL and their like.
  bool is_bare_row = false;  ///< (a, b) without the word ROW.
  int height = 1;
};

struct SortSyntax {
  Expr key;
  bool is_descending = false;
  bool nulls_first = false;
};

struct FrameBound {
  enum class Side : std::uint8_t { kFirst, kPreceding, kCurrent, kFollowing, kLast };
  Side side = Side::kCurrent;
  std::optional<Expr> distance;
};

struct WindowSyntax {
  std::size_t offset = 0;
  std::string name;           ///< In a WINDOW clause.
  std::string base;           ///< The window that it builds on.
  bool is_reference = false;  ///< OVER name, without brackets.
  std::vector<Expr> partition;
  std::vector<SortSyntax> order;
  std::string unit;  ///< ROWS, RANGE or GROUPS. Empty without a frame.
  FrameBound start{FrameBound::Side::kFirst};
  FrameBound end;
  std::string exclusion;
};

struct CallSyntax {
  std::vector<std::string> arg_names;
  bool is_star = false;
  bool is_distinct = false;
  bool is_variadic = false;
  bool is_within_group = false;
  std::vector<SortSyntax> order;
  std::optional<Expr> filter;
  std::optional<WindowSyntax> over;
  std::vector<std::string> grain;

  bool IsOfAggregate() const { return is_star || is_distinct || !order.empty() || filter || over; }
};

struct FromItem {
  enum class Source : std::uint8_t { kTable, kQuery, kFunctions, kJoin };
  enum class JoinKind : std::uint8_t { kCross, kInner, kLeft, kRight, kFull };

  Source source = Source::kTable;
  std::size_t offset = 0;
  std::string alias;
  std::vector<std::string> column_aliases;
  std::vector<Type> column_types;  ///< Of a column definition list.
  bool is_lateral = false;

  std::vector<std::string> name;
  std::optional<std::int64_t> version;
  std::shared_ptr<const Query> query;
  std::vector<Expr> functions;
  bool has_ordinality = false;

  JoinKind join = JoinKind::kCross;
  std::vector<FromItem> sides;
  std::optional<Expr> on;
  bool is_natural = false;
  std::vector<std::string> using_columns;
  std::string using_alias;
  int height = 1;
};

struct GroupSyntax {
  /// kKeys is one expression, or several in brackets, or none.
  enum class Shape : std::uint8_t { kKeys, kRollup, kCube, kSets };
  Shape shape = Shape::kKeys;
  std::vector<Expr> keys;
  std::vector<GroupSyntax> parts;
};

struct SelectItem {
  Expr value;
  std::optional<std::string> alias;
};

struct CommonTableSyntax {
  std::size_t offset = 0;
  std::string name;
  std::vector<std::string> columns;
  std::shared_ptr<const Query> query;
  bool names_itself = false;
};

struct Query {
  enum class Body : std::uint8_t { kSelect, kValues, kUnion, kIntersect, kExcept };

  Body body = Body::kSelect;
  std::size_t offset = 0;
  std::size_t fingerprint = 0;  ///< Of a subquery in an expression: a hash of its tokens.
  std::vector<CommonTableSyntax> with;
  bool is_recursive = false;

  bool is_distinct = false;
  std::vector<Expr> distinct_on;
  std::vector<SelectItem> items;
  std::vector<FromItem> from;
  std::optional<Expr> where;
  std::vector<GroupSyntax> groups;
  bool has_distinct_sets = false;
  std::optional<Expr> having;
  std::vector<WindowSyntax> windows;

  std::vector<std::vector<Expr>> rows;

  std::vector<Query> branches;  ///< Only a UNION has more than two.
  bool keeps_duplicates = false;

  std::vector<SortSyntax> order;
  std::optional<Expr> limit;
  std::optional<Expr> skip;
  bool has_ties = false;
  int height = 1;

  bool HasTail() const { return !order.empty() || limit || skip; }
};

}  // namespace lakekey::sql::postgres
