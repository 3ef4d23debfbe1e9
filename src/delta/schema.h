#pragma once

// Delta's JSON schema, and the Arrow types that stand for it in memory and in data files.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

namespace lakekey::delta {

/// Arrow field metadata: why the values cannot serve as a key. It is also set on every column
/// that contains such a field.
inline constexpr const char* kIncomparableKey = "lakekey.incomparable";
/// Arrow field metadata: "variant" or "void", which the Arrow type alone does not tell.
inline constexpr const char* kDeltaTypeKey = "lakekey.delta.type";
inline constexpr const char* kFieldIdKey = "PARQUET:field_id";

inline constexpr int kMaxNesting = 40;

struct Field {
  enum class Kind : std::uint8_t { kPrimitive, kVoid, kVariant, kStruct, kArray, kMap };
  enum class Origin : std::uint8_t { kGiven, kDefault, kGenerated, kIdentity, kIdentityOrGiven };

  std::string name;
  std::string physical_name;
  std::optional<std::int64_t> id;  ///< Under column mapping.
  Kind kind = Kind::kPrimitive;
  bool nullable = true;
  /// With logical names. Nested fields are all nullable, since data files treat them so.
  TypePtr type;
  /// A struct's fields, an array's element, or a map's key and value.
  std::vector<Field> children;

  std::string incomparable;
  bool untyped = false;  ///< As types::IsUntyped says.
  Origin origin = Origin::kGiven;
  std::string invariant;                   ///< Spark SQL.
  std::optional<std::int64_t> max_length;  ///< Of a CHAR or VARCHAR, in characters.

  /// Whether `test` holds for this field or any within it.
  template <typename Test>
  bool Any(const Test& test) const {
    bool found = test(*this);
    for (const Field& child : children) found = found || child.Any(test);
    return found;
  }
};

/// The columns of a schema. Without `mapped`, physical names are the logical ones.
std::vector<Field> ParseSchema(std::string_view json, bool mapped, std::string_view file);

FieldPtr ToArrow(const Field& field);
/// As data files hold it: with physical names and field ids, and without void fields.
FieldPtr ToStored(const Field& field);

/// A schema with more columns, each of the narrowest Delta type that holds its Arrow type.
/// An empty `json` stands for no columns.
std::string AppendColumns(std::string_view json, std::span<const FieldPtr> columns);
/// Whether a table that has the typeWidening feature may go from one leaf type to the other.
bool IsWidening(const TypePtr& from, const TypePtr& to);
/// Gives an id above `max_id`, which it raises, and a physical name to each field without them.
/// `keep_names` is for columns that files already hold under their logical names.
std::string MapColumns(std::string_view json, std::int64_t& max_id, bool keep_names);
/// A schema with the identity high-water marks of a later one, so that no value is issued twice.
std::string CarryIdentityMarks(std::string_view json, std::string_view later_json);

}  // namespace lakekey::delta
