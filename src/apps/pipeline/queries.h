#pragma once

// What can be told of a query from its text alone.

#include <string>

#include "sql/spark/pipeline/query_text.h"

namespace lakekey::pipeline {

/// How a query over streams takes new rows.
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

/// Whether the token starts something whose value for one row depends on other rows.
bool CombinesRows(const Span& span, std::size_t token);
/// Whether it asks the clock or draws a random number.
bool IsVolatile(const Span& span);
}  // namespace lakekey::pipeline
