// Partition specs and their transforms.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "iceberg/value.h"

namespace lakekey::iceberg {

struct Transform {
  enum class Kind : std::uint8_t {
    kIdentity,
    kBucket,
    kTruncate,
    kYear,
    kMonth,
    kDay,
    kHour,
    kVoid,
    kUnknown,  ///< Readers ignore it, and writers must refuse it.
  };

  Kind kind = Kind::kUnknown;
  std::int32_t width = 0;  ///< The number of buckets, or the width of a truncation.
  std::string text;        ///< As the metadata spells it: "bucket[16]".

  static Transform Parse(std::string_view text);

  bool operator==(const Transform&) const = default;

  /// Whether the specification defines it for a column of this type.
  bool Accepts(const arrow::DataType& source) const;
  TypePtr ResultType(const TypePtr& source) const;
  /// For a type that it Accepts.
  Value Apply(const Value& value, const arrow::DataType& source) const;
  /// Bounds on the values that give this result, which is not NULL. An unknown one is NULL.
  std::pair<Value, Value> Range(const Value& result, const arrow::DataType& source) const;
};

struct PartitionField {
  std::int32_t source_id = 0;  ///< 0 for a transform of several columns, which is kUnknown.
  std::int32_t id = 0;
  std::string name;
  Transform transform;

  bool operator==(const PartitionField&) const = default;
};

struct PartitionSpec {
  std::int32_t id = 0;
  std::vector<PartitionField> fields;

  bool operator==(const PartitionSpec&) const = default;

  /// Whether it has no field, or only void ones.
  bool IsUnpartitioned() const;
};

}  // namespace lakekey::iceberg
