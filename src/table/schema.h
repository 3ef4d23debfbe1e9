// A table's columns, and the Arrow types that stand for them in memory and in data files.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

namespace arrow {
struct Scalar;
}

namespace lakekey::table {

/// Arrow field metadata: why the values cannot serve as a key. It is also set on every column
/// that contains such a field.
inline constexpr const char* kIncomparableKey = "lakekey.incomparable";
/// Arrow field metadata: "variant" or "void", which the Arrow type alone does not tell.
inline constexpr const char* kLogicalTypeKey = "lakekey.delta.type";
inline constexpr const char* kFieldIdKey = "PARQUET:field_id";

inline constexpr int kMaxNesting = 40;

/// The values of an identity column: start + k * step.
struct Identity {
  std::int64_t start = 1;
  std::int64_t step = 1;
  std::optional<std::int64_t> mark;  ///< The high-water mark: no later value has been given out.

  bool operator==(const Identity&) const = default;
};

struct Field {
  enum class Kind : std::uint8_t { kPrimitive, kVoid, kVariant, kStruct, kArray, kMap };
  enum class Origin : std::uint8_t { kGiven, kDefault, kGenerated, kIdentity, kIdentityOrGiven };

  std::string name;
  std::string physical_name;
  std::optional<std::int64_t> id;  ///< The field id, if the table has them.
  Kind kind = Kind::kPrimitive;
  bool nullable = true;
  /// With logical names. Nested fields are all nullable, since data files treat them so.
  TypePtr type;
  /// A struct's fields, an array's element, or a map's key and value.
  std::vector<Field> children;

  std::string incomparable;
  bool untyped = false;  ///< As types::IsUntyped says.
  Origin origin = Origin::kGiven;
  std::string expression;  ///< Spark SQL, of a default or a generated column.
  Identity identity;
  std::shared_ptr<arrow::Scalar> write_default;  ///< A value, in place of `expression`.
  std::string invariant;                         ///< Spark SQL.
  std::optional<std::int64_t> max_length;        ///< Of a CHAR or VARCHAR, in characters.
  std::vector<std::string> aliases;              ///< Its names in files without ids.
  std::shared_ptr<arrow::Scalar>
      initial_default;  ///< Its value in files that lack it, if not NULL.

  /// Whether `test` holds for this field or any within it.
  template <typename Test>
  bool Any(const Test& test) const {
    bool found = test(*this);
    for (const Field& child : children) found = found || child.Any(test);
    return found;
  }
};

/// What a column is found by in a data file.
enum class ColumnMapping : std::uint8_t {
  kNone,       ///< Its name.
  kName,       ///< Its physical name, which a rename leaves alone.
  kId,         ///< Its field id.
  kIdOrAlias,  ///< Its field id or, in a file without ids, one of its aliases.
};

/// A table's columns, and which of them it is partitioned by.
class Schema {
 public:
  /// `origin` is the file that damage is blamed on.
  Schema(std::vector<Field> columns, ColumnMapping mapping, std::vector<std::string> partition_by,
         std::string_view origin);

  const std::vector<Field>& columns() const { return columns_; }
  const std::vector<std::string>& column_names() const { return column_names_; }
  const SchemaPtr& schema() const { return schema_; }
  ColumnMapping column_mapping() const { return column_mapping_; }
  /// Columns, or transforms of them such as "day(ts)".
  const std::vector<std::string>& partition_by() const { return partition_by_; }
  /// The columns whose values are in the metadata, in place of the data files: their positions in
  /// columns(), in the order of partitioning.
  const std::vector<std::size_t>& partition_columns() const { return partition_columns_; }
  bool IsPartitionColumn(std::size_t column) const;

 protected:
  /// For a format whose files hold every column, so that it has no partition_columns().
  void SetHiddenPartitioning(std::vector<std::string> terms) { partition_by_ = std::move(terms); }

 private:
  std::vector<Field> columns_;
  std::vector<std::string> column_names_;
  SchemaPtr schema_;
  ColumnMapping column_mapping_;
  std::vector<std::string> partition_by_;
  std::vector<std::size_t> partition_columns_;
};

FieldPtr ToArrow(const Field& field);
/// As data files hold it: with physical names and field ids, and without void fields.
FieldPtr ToStored(const Field& field);

/// The type of a struct, an array or a map, given what `convert` makes of its children.
TypePtr NestedType(const Field& field, FieldPtr (*convert)(const Field&) = ToArrow);
/// A struct of value and metadata.
TypePtr VariantType(bool nullable);

/// Whether every value of one leaf type is exactly a value of the other.
bool IsWidening(const TypePtr& from, const TypePtr& to);

/// Reports a file that breaks the rules of its table's format.
[[noreturn]] void ThrowDamaged(std::string_view file, std::string_view problem);

}  // namespace lakekey::table
