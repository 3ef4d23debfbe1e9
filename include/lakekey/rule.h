#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lakekey {

enum class Ties : std::uint8_t {
  kLast,   ///< The last in the input wins.
  kFirst,  ///< The first in the input wins.
  kAll,    ///< Every row that ties for first place is kept.
  kError,  ///< Tied rows that differ are refused.
};

std::string ToString(Ties ties);

/// The row with the earliest of these values wins. Unlisted values come last.
struct Preference {
  std::string column;               ///< Or an expression.
  std::vector<std::string> values;  ///< As text, which is read as the column's type.
};

struct OrderTerm {
  std::string expression;  ///< A column, or SQL.
  bool descending = false;
  bool nulls_first = false;  ///< Otherwise NULL loses, in either direction.

  bool operator==(const OrderTerm&) const = default;
};

/// A rule as its options give it, and as tables store it. A part that is not given is empty.
struct RuleText {
  std::string prefer;    ///< "column=best,next,...".
  std::string latest;    ///< "c,d", short for the order "c desc, d desc".
  std::string order_by;  ///< A SQL ORDER BY list.
  std::string ties;

  bool operator==(const RuleText&) const = default;
};

/// Which row of a key wins: the first under `prefer`, then under `order`, then under `ties`.
struct Rule {
  std::optional<Preference> prefer;
  std::vector<OrderTerm> order;
  std::optional<Ties> ties;
  /// What Parse was given. It decides only how Text spells the parts that have not changed since.
  RuleText written;

  /// The greatest values win.
  static Rule Latest(const std::vector<std::string>& columns);
  /// Throws kUsage if the text is malformed.
  static Rule Parse(const RuleText& text);
  RuleText Text() const;

  /// Whether values decide, and not only position.
  bool ranks() const { return prefer || !order.empty(); }
  bool empty() const { return !ranks() && !ties; }

  static std::vector<std::string> TiesWords() { return {"last", "first", "all", "error"}; }

  void Define(auto& set) {
    set.Section("Which row wins");
    set.Preference("--prefer", "COL=V1,V2", "First, the row with the earliest of these values",
                   written.prefer);
    set.JoinedList("--latest", "COLS", "Then the greatest values; short for 'c desc, d desc'",
                   written.latest);
    set.JoinedList("--order-by", "ORDER", "Or the first in this SQL order. NULL loses",
                   written.order_by);
    set.Choice("--ties", "Then by position in the input (default: last), or keep or refuse ties",
               TiesWords(), ties);
    set.Finally([this] {
      written.ties = ties ? ToString(*ties) : "";
      *this = Parse(written);
    });
  }
};

}  // namespace lakekey
