#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sql/postgres/environment.h"
#include "sql/postgres/value.h"

/// Conversions between types, and the rules that choose a common one.
namespace lakekey::sql::postgres {

/// How the values of one family of types are read, written, converted and compared. A member that
/// is null is refused, unless its comment says otherwise. Only `key` and `align` ever get the
/// constant NULL.
struct Conversions {
  /// The constant that this text stands for, or Postgres's error. `fit` follows if `type` has a
  /// modifier.
  Value (*input)(std::string_view text, const Type& type, Environment&) = nullptr;
  /// The same for text that is computed.
  Value (*from_text)(const Value& text, const Type& type, Environment&) = nullptr;
  /// What the type's output function gives, as text.
  Value (*to_text)(const Value& value, Environment&) = nullptr;
  /// A cast that pg_cast lists, between different kinds and without a modifier. Of two families,
  /// the one that comes later in Kind does it. For a NUMERIC it chooses the form.
  Value (*cast)(const Value& value, Kind to, Environment&) = nullptr;
  /// An explicit cast to the value's own type with this modifier.
  Value (*fit)(const Value& value, std::int32_t modifier, Environment&) = nullptr;
  /// See Key. If null, values are their own keys.
  std::string (*key)(const Value& value) = nullptr;
  /// Gets the operands of a comparison, IN or BETWEEN whose kinds differ, and leaves them so that
  /// their keys compare. If null, they are cast to their common type.
  void (*align)(Values& operands, Environment&) = nullptr;
  /// What a result column of this type, or an array's element, is turned into for the protocol. If
  /// null, it stays as it is.
  std::string (*for_client)(const Value& value, Environment&) = nullptr;
};

const Conversions& NumberConversions();  ///< From kInt2 to kFloat8.
const Conversions& TimeConversions();    ///< From kDate to kTimeTz.
const Conversions& TextConversions();    ///< From kBool to kJsonPath.
/// `input`, `from_text` and `to_text` of all arrays. The rest goes element by element.
const Conversions& ArrayConversions();
/// Those of the family of `type`.
const Conversions& ConversionsOf(const Type& type, const Environment& environment);

enum class CastContext : std::uint8_t { kImplicit, kAssignment, kExplicit };

bool CanCast(const Type& from, const Type& to, CastContext context);
/// Casts explicitly, or throws 42846. A NUMERIC's form is not taken from `to`.
Value Cast(const Value& value, const Type& to, Environment& environment);
/// The constant of this type that the text stands for.
Value Input(std::string_view text, const Type& type, Environment& environment);
/// The text that a client would get. For `true` that is "t", where a cast gives "true".
Value Output(const Value& value, Environment& environment);

/// A NUMERIC, or an array of them, in the form of text.
Value AsNumericText(const Value& value, Environment& environment);
/// The value without a display scale: in the form of text if it had one.
Value SelfContained(const Value& value, Environment& environment);
/// SQL for how many places a DECIMAL shows.
std::string DisplayScale(const Value& decimal);

/// The type of a CASE, a UNION or their like, which `construct` names in the error.
Type CommonType(const Values& values, std::string_view construct);
/// Casts the values to their common type, which DuckDB then holds in one way for all. DECIMALs may
/// gain a display scale.
void Unify(Values& values, std::string_view construct, Environment& environment);
/// The same, but none is left with a display scale.
void UnifySelfContained(Values& values, std::string_view construct, Environment& environment);

/// SQL that DuckDB compares, sorts and groups as Postgres does the value. Mostly that is the
/// value's own. Throws 42883 for a type without equality.
std::string Key(const Value& value);
/// Keys that compare with each other, for values between which Postgres has comparisons.
std::vector<std::string> Keys(Values values, Environment& environment);

}  // namespace lakekey::sql::postgres
