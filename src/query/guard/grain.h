#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "query/guard/probe.h"

// The grain of a value: what it is one of. docs/guard.md has the rule.
namespace lakekey::query {

/// What tells one value from another: a row of each of `rows`, and the `keys` at `place`.
struct Grain {
  Relations rows;
  Place
      place;  ///< No block, unless this is a window's partition, a subquery's or a list's element.
  std::vector<Node> keys;
  const Relation* carrier = nullptr;  ///< As in ExtraColumn.

  bool operator==(const Grain&) const = default;
  /// The relation that a row lacks if it has no such value.
  const Relation& Anchor() const { return place.block != nullptr ? *place.block : *rows[0]; }
  bool IsTableRow() const { return place.block == nullptr && rows[0]->ref != nullptr; }
};

using Grains = std::vector<Grain>;

/// The part of a term that comes from one grain.
struct Factor {
  Grain grain;
  std::optional<ColumnUse> column;  ///< A table's column that it is made from.
  bool is_amount = false;           ///< It is a total, or named as something that adds up.
  bool is_weight = false;           ///< It is named as the share of an allocation.
  bool is_reference = false;        ///< It is a time or a statistic, to measure others against.
  bool is_count = false;
  bool is_running = false;             ///< Its values differ within one partition, and overlap.
  std::vector<const Node*> subtotals;  ///< The sums and counts of its block that it adds up.
};

/// One expression on which a term's value depends.
struct Operand {
  enum class Role : std::uint8_t { kTimes, kDivides, kIfTrue, kUnlessTrue, kIfNull, kUnlessNull };

  Place place;
  const Node* value = nullptr;
  Role role = Role::kTimes;
};

/// One additive part of an aggregate's argument.
struct Term {
  std::vector<Factor> factors;
  std::vector<Operand> operands;  ///< Of conditions, the outer ones come first.
  Relations branches;             ///< The branches of unions that its rows come from.
  Place constant_at;              ///< If it has no column, the rows that it counts.
  std::optional<Operand> share;   ///< A count that it is divided by.
  std::string signature;          ///< The same for terms that make the same value of a table's row.
  bool is_negative = false;
  bool is_exact = true;  ///< The terms' operands add up to the argument.
  bool is_summed = false;
  bool is_stated = false;  ///< Its grain is from a comment.
};
using Terms = std::vector<Term>;

/// In a signature, stands for what a subtotal adds up.
inline constexpr const char* kSubtotalMark = "$";

/// Follows values back through expressions, subqueries, set operations and windows.
class GrainTracer {
 public:
  explicit GrainTracer(Prober& prober) : prober_(prober), model_(prober.model()) {}

  /// The terms of an aggregate over the rows at `place`. Each has a factor. `stated` are the tables
  /// of a grain comment, and one that is not there is kUsage.
  Terms OfAggregate(const Node& call, const Place& place, const std::vector<std::string>& stated);
  /// The terms that count the rows at `place`.
  Terms OfRows(const Place& place);
  /// The grain of a relation's own rows.
  Grain RowsOf(const Relation& relation);

 private:
  enum class Reading : std::uint8_t {
    kSum,    ///< Each side of + and - has its own grain.
    kWhole,  ///< The value is one thing, and only amounts within it keep their own grain.
  };

  Terms Trace(const Node& expression, const Place& place, Reading reading);
  Terms Split(const Node& expression, const Place& place, Reading reading);
  Terms OfAlternatives(const Node& expression, const Place& place, Reading reading);
  Terms OfSum(const Node& sum, const Place& place, Reading reading);
  Terms OfQuotient(const Node& quotient, const Place& place, Reading reading);
  Terms OfFunction(const Node& call, const Place& place);
  Terms OfGroups(const Node& aggregate, const Place& place, Reading reading);
  Terms OfWindow(const Node& window, const Place& place, Reading reading);
  Terms OfSubquery(const Relation& inner, const Place& place);
  Terms OfElements(const Node& unnest, const Place& place);
  const Terms& OfColumn(const Relation& relation, int column, Reading reading);
  Terms OfQueryColumn(const Relation& query, int column, Reading reading);
  Terms OfRecursiveColumn(const Relation& query, int column, Reading reading);
  Terms OfSourceRows(const Relation& source);
  Terms OfOwnRows(const Relation& relation);
  Terms OfStatedGrain(const Place& place, const std::vector<std::string>& stated);
  bool IsReference(const Node& call, const Place& place);
  bool KeysDetermine(const Relation& block, const Grain& grain);

  Prober& prober_;
  const Model& model_;
  std::map<std::tuple<const Relation*, int, Reading>, Terms> columns_;
};

/// The relations whose rows together make a row of this one.
Relations Leaves(const Relation& relation);
/// The relations whose rows make a joined row of a SELECT.
Relations JoinedLeaves(const Relation& block);
/// Whether the two are in different branches of a union, so that no row has both.
bool AreExclusive(const Relation& a, const Relation& b);

}  // namespace lakekey::query
