#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/error.h"
#include "sql/postgres/types.h"

/// Typed pieces of DuckDB SQL, from which translations are put together.
namespace lakekey::sql::postgres {

struct Value {
  /// Needs no parentheses as an operand, and DuckDB gives it the type DuckDbName(type).
  std::string sql;
  Type type;
  /// Of a constant other than NULL: text from which Input makes the same value. Any constant may
  /// lack it.
  std::optional<std::string> literal;
  bool is_null = false;  ///< The constant NULL. A parameter is one while a query is described.
  /// Of a DECIMAL whose rows show different numbers of places, as coalesce(price, 0) does: an
  /// INTEGER expression for that number. Otherwise empty.
  std::string display_scale;
  /// Where `sql` only widens another expression, which compares as it does: that one.
  std::string bare;
  /// Of ARRAY[...], ROW(...) or an array constant: what it is made of.
  std::optional<std::vector<Value>> parts;
  int parameter = 0;  ///< The n of a $n whose type is still unknown.

  bool IsConstant() const { return literal || is_null; }
  /// Whether it may change each time it is evaluated.
  bool IsVolatile() const;
  bool HasSubquery() const;
};

using Values = std::vector<Value>;

/// Throws if a translation of this many bytes is too long.
void CheckSize(std::size_t bytes);

Value Null(const Type& type);
Value BoolValue(bool flag);
/// An int4 is a bare number, for which DuckDB may choose a narrower type beside a SMALLINT.
Value IntValue(std::int64_t number, Kind kind = Kind::kInt4);
/// Of any type that DuckDB holds as VARCHAR.
Value TextValue(std::string text, const Type& type = Kind::kText);
/// SQL that is no expression, such as a type or an operator, as an operand of Fill.
inline Value Verbatim(std::string sql) { return {.sql = std::move(sql), .literal = ""}; }
/// Fails with `error` when DuckDB evaluates it, and fits any type.
Value Raise(const PgError& error);
/// The same value under another type that DuckDB holds in the same way.
Value Relabel(Value value, const Type& type);

/// Puts the operands in place of $1 to $9. Users' text must come as an operand, never in the
/// pattern, and the pattern brings the parentheses that make it an operand.
Value Splice(Type type, std::string_view pattern, const Values& operands);
/// The same, but long or volatile operands that occur twice are evaluated once, so nesting does not
/// multiply the text. Then all operands are evaluated, also those in a branch that is not taken.
Value Fill(Type type, std::string_view pattern, const Values& operands);
/// `body` of the values, each of which it may use about `uses` times. It must use no other value
/// but constants, and no subquery.
Value Let(const Values& values, std::size_t uses, const std::function<Value(const Values&)>& body);

/// The array of `body` of each element. It must use no other value but constants, and no subquery.
Value Each(const Value& array, const std::function<Value(const Value& element)>& body);
/// The same with other values, which `body` gets after the element.
Value Each(const Value& array, const Values& others,
           const std::function<Value(const Value& element, const Values& others)>& body);

/// The elements all have the type `element`, in DuckDB too, and no display scale.
Value ArrayOf(const Type& element, Values elements);
/// The fields have no display scale. Without names they are f1, f2 and so on.
Value RecordOf(Values fields, const std::vector<std::string>& names = {});
Value FieldOf(const Value& record, std::size_t index);

std::string JoinSql(const Values& values, std::string_view separator = ", ");

}  // namespace lakekey::sql::postgres
