#pragma once

// What can be told of a query from its text alone.

#include <optional>
#include <string>
#include <vector>

#include "lakekey/rule.h"
#include "sql/spark/pipeline/query_text.h"
#include "sql/spark/pipeline/statements.h"

namespace lakekey::pipeline {

/// Whether a query over streams can be evaluated incrementally.
struct Increment {
  enum class Kind : std::uint8_t {
    kRowByRow,  ///< The answer for the new rows is what is new in the answer for all.
    kDistinct,  ///< The same, apart from the rows that the query has given before.
    kWhole,     ///< The query must see all rows again.
  };

  Kind kind = Kind::kRowByRow;
  std::string reason;  ///< Such as "GROUP BY".
};

Increment IncrementOf(const Query& query);
/// Whether a flow's table is computed from all rows of its streams whenever any are new.
bool IsWhole(const Flow& flow);

/// Whether the token starts something whose value for one row depends on other rows.
bool CombinesRows(const Span& span, std::size_t token);
/// Whether the span is nondeterministic: it reads the clock or draws a random number.
bool IsVolatile(const Span& span);

// The queries below are answered with lakekey's own kernel. Each is recognised only in a form whose
// meaning is certain; any other goes to the SQL engine.

/// An item of a select list that only names columns.
struct Pick {
  std::string column;  ///< Empty for `*`.
  std::string alias;
  std::vector<std::string> except;
};
using Picks = std::vector<Pick>;

/// ROW_NUMBER() OVER (PARTITION BY columns ORDER BY columns).
struct Numbering {
  Span span;
  std::vector<std::string> key;
  std::vector<OrderTerm> order;  ///< Each expression is a column's name.
};

/// A query that takes rows of one source: all of them, or the first of each key.
struct Selection {
  const Source* source = nullptr;
  std::string alias;  ///< The source's.
  Span where;         ///< Applies before the numbering.
  std::optional<Numbering> numbering;
  /// The select lists, innermost first, if they are all that is left to do. In them the row's
  /// number is the column kNumberColumn.
  std::optional<std::vector<Picks>> picks;
};

inline constexpr const char* kNumberColumn = "_lakekey_row_number";

std::optional<Selection> AsSelection(const Query& query);

/// SELECT key, count(*) AS name FROM table GROUP BY key.
struct KeyCount {
  const Source* source = nullptr;
  std::vector<std::string> key;
  Picks picks;  ///< The count is the column kNumberColumn.
};

std::optional<KeyCount> AsKeyCount(const Query& query);

/// The column, bare or after `alias` and a dot, that is all of the span.
std::optional<std::string> AsColumn(const Span& span, const std::string& alias = {});
/// Whether AsColumn gives this name, in any case.
bool IsColumn(const Span& span, const std::string& name, const std::string& alias = {});
/// What the span requires to be at most 1, as `x = 1`, `1 = x`, `x <= 1` and `x < 2` do.
std::optional<Span> AsAtMostOne(const Span& span);
/// The parts of a condition that must all be true.
std::vector<Span> Conjuncts(const Span& condition);

}  // namespace lakekey::pipeline
