#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakekey::format::avro {

/// How deep a schema may nest, with its references to named types followed.
inline constexpr int kMaxSchemaDepth = 60;
/// The greatest Node::weight, which about 100,000 fields have.
inline constexpr std::int64_t kMaxSchemaWeight = 4 << 20;
/// The most places by which a decimal's point may be shifted, and the most bytes of its digits.
inline constexpr int kMaxDecimalSize = 1000;

enum class Type : std::uint8_t {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kFixed,
  kEnum,
  kRecord,
  kArray,
  kMap,
  kUnion,
  kRecursion,  ///< A record's name, inside the definition of that record.
};

/// The logical types of the specification, and those that Kafka Connect marks.
enum class Logical : std::uint8_t {
  kNone,
  kInt8,
  kInt16,
  kDecimal,
  kBigDecimal,       ///< Bytes that hold the digits and then the scale.
  kVariableDecimal,  ///< Debezium's record of the scale and then the digits.
  kUuid,
  kDate,
  kTime,
  kTimeSpan,  ///< Debezium's time, which may be negative or longer than a day.
  kTimestamp,
  kLocalTimestamp,
  kDuration,
};

struct Node;

struct Field {
  std::string name;
  const Node* node = nullptr;
  std::optional<std::int64_t> id;  ///< Iceberg's field-id, element-id or value-id.
  std::string json_key;            ///< The name in quotes, and a colon.
};

/// One type of a schema. Only kRecursion makes a cycle.
struct Node {
  static constexpr int kNullBranch = -1;

  Type type = Type::kNull;
  Logical logical = Logical::kNone;
  /// A record's fields, the item of an array or a map, or a union's branches other than null.
  std::vector<Field> fields;
  std::vector<int> branches;  ///< For each branch of a union, its field or kNullBranch.
  std::vector<std::string> symbols;
  const Node* target = nullptr;        ///< Of a recursion.
  std::optional<std::int64_t> key_id;  ///< Of a map.
  std::int64_t size = 0;               ///< Of a fixed.
  std::int64_t ticks_per_second = 0;
  int precision = 0;  ///< Of a decimal. Zero if no decimal type of Arrow holds it.
  int scale = 0;

  /// Kafka Connect's name for the logical type or the record, and its parameters.
  std::string connect_name;
  std::map<std::string, std::string> connect_parameters;

  /// About the most bytes that a decoded value takes, apart from its text, bytes and items.
  std::int64_t weight = 0;
  int depth = 1;

  /// For a union of int and long, or of float and double, the wider. Otherwise a union is read as
  /// its only branch other than null, or else, where this is null, as a struct of its branches.
  const Node* MergedBranch() const;
  /// The type of the values that are not null.
  const Node& WithoutNull() const;
  /// Whether the values are read as text, for want of a type that holds them.
  bool IsRenderedAsText() const;
};

/// A writer's schema. It is immutable, so threads may share it.
class Schema {
 public:
  /// `referenced` define further named types, each after those that it uses. Throws DecodeError.
  explicit Schema(std::string_view json, std::span<const std::string> referenced = {});
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  const Node& root() const { return *root_; }
  /// The root if it is a record, which may be optional. Otherwise a record that is encoded alike,
  /// whose only field is called "value".
  const Node& row() const { return *row_; }

 private:
  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
  const Node* row_ = nullptr;
};

}  // namespace lakekey::format::avro
