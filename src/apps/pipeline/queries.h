#pragma once

// What can be told of a query from its text alone.

#include <string>
#include <vector>

#include "apps/pipeline/statements.h"

namespace lakekey::pipeline {

/// Other text in the place of some tokens.
struct Edit {
  Span span;
  std::string text;
};

/// A query's text after some edits, which can still tell where in the file a mistake is.
class Rewritten {
 public:
  Rewritten(const Query& query, std::vector<Edit> edits);

  const std::string& sql() const { return sql_; }
  /// The offset in the file of one in sql().
  std::size_t Origin(std::size_t offset) const;
  /// Runs `step`, and gives its errors their place. A DialectError is taken to be about sql().
  void Blame(const std::function<void()>& step) const;

 private:
  struct Piece {
    std::size_t at = 0;
    std::size_t origin = 0;
    bool is_copy = false;
  };

  Span span_;
  std::string sql_;
  std::vector<Piece> pieces_;
};

/// Checks a query's syntax and finds what it reads.
Query ReadQuery(const Span& span, bool is_from_item, const std::vector<std::string>& scope);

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
/// Whether any of its names is this one.
bool Mentions(const Span& span, std::string_view name);

}  // namespace lakekey::pipeline
