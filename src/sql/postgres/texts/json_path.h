#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// The SQL/JSON path language. DuckDB holds a jsonpath as the text that the user wrote.
namespace lakekey::sql::postgres::json {

struct PathNode {
  enum class Kind : std::uint8_t {
    // Expressions.
    kRoot,
    kCurrent,
    kLast,
    kVariable,  ///< `text` is its name.
    kConstant,  ///< `text` is its jsonb.
    kSign,      ///< `text` is the operator, here and in the next two.
    kArithmetic,
    // Predicates.
    kComparison,
    kAnd,
    kOr,
    kNot,
    kIsUnknown,
    kExists,
    kStartsWith,
    kLikeRegex,  ///< `text` has flags for regexp_like, and the second operand is the pattern.
    // Steps.
    kMember,  ///< `text` is its key.
    kMembers,
    kElements,
    kSubscripts,  ///< Each operand is a kRange.
    kRange,       ///< One operand, or the first and the last.
    kDescendants,
    kFilter,
    kMethod,  ///< `text` is its name.
  };

  Kind kind = Kind::kRoot;
  std::string text;
  std::vector<PathNode> operands;
  std::vector<PathNode> steps;  ///< What follows an expression or a predicate.

  bool is_test() const { return kind >= Kind::kComparison; }
};

struct Path {
  bool is_lax = true;
  PathNode root;
};

/// A mistake, or a part that is not supported, is a PgError.
Path ParsePath(std::string_view text);

}  // namespace lakekey::sql::postgres::json
