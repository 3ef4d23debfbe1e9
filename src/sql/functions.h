#pragma once

#include <cstdint>
#include <string_view>

#include "lakekey/dialect.h"

namespace lakekey::sql {

/// What lakekey knows of an SQL function. Which of Spark's functions exist and which aggregate is
/// known from their translations, in spark/functions.h.
enum class Trait : std::uint8_t {
  // Each aggregate has one of these three.
  kRepeatSensitive,    ///< Changes if a row is repeated, as by a join's fan-out.
  kPicksValue,         ///< Returns one of the values that it is given, as max does.
  kRepeatInsensitive,  ///< Any other.

  kAdds,             ///< An aggregate that adds its values up.
  kCounts,           ///< An aggregate that counts rows.
  kAverages,         ///< An aggregate that is the same if all of its rows are repeated alike.
  kCountsCondition,  ///< An aggregate whose argument only chooses the rows to count.
  kLists,            ///< An aggregate that shows each value that it is given.
  kCollectsNulls,    ///< An aggregate whose result shows the rows that give it NULL.
  kUnnests,          ///< Makes several rows of one in a select list.
  kHidesUnnest,      ///< A macro that expands to such a function.
  kVolatile,         ///< May give different values for the same arguments.
  kReadsClock,       ///< Is the same within a query, and differs in the next.
  kNeedsNoBrackets,  ///< Is called by its bare name, where no column has that name.
  kPredicate,        ///< Says yes or no of its operands, and does not pass their values on.
  kRounds,           ///< Gives its first argument, more or less.
  kTakesLambda,

  kIgnoresCollation,  ///< Gives no text, and the same under every collation.
  kKeepsCollation,    ///< Passes text on without comparing it.

  kInternal,         ///< No query of a user's may call it.
  kInspectsEngine,   ///< Tells of settings, the environment, the catalog or files' statistics.
  kNotWhenConfined,  ///< A confined server refuses it, as it does those that inspect the engine.

  // Table functions. Any that has none of these is refused.
  kGeneratesRows,  ///< From its arguments alone.
  kReadsFile,      ///< Is replaced by lakekey's own reader.
};

/// `function` is in lower case.
bool HasTrait(std::string_view function, Trait trait, Dialect dialect = Dialect::kDuckDb);

}  // namespace lakekey::sql
