#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

namespace lakekey::serve {

using Oid = std::int32_t;

inline constexpr Oid kTextOid = 25;

/// How a type's values are laid out in binary.
enum class Layout : std::uint8_t {
  kBoolean,
  kInteger,
  kFloat,
  kNumeric,
  kText,
  kJsonb,
  kBytes,
  kUuid,
  kDate,
  kTime,
  kTimestamp,
  kInstant,
  kInterval,
};

/// A type of Postgres, with its number and that of its arrays.
struct PgType {
  Oid oid = 0;
  Oid array_oid = 0;
  std::string_view name;      ///< As in pg_type.
  std::string_view spelling;  ///< As format_type gives it.
  std::string_view in_duckdb;
  Layout layout = Layout::kText;
  std::int16_t bytes = -1;
  char category = 'U';
};

std::span<const PgType> PgTypes();
/// The type with this number, or whose arrays have it. Null if there is none.
const PgType* FindType(Oid oid);

struct Column {
  std::string name;
  const PgType* type = nullptr;
  bool is_array = false;
  std::int32_t modifier = -1;  ///< A numeric's precision and scale.

  Oid oid() const { return is_array ? type->array_oid : type->oid; }
};

/// The types are those that sync gives a column, but a list of plain values is an array.
std::vector<Column> ColumnsOf(const arrow::Schema& schema);

using Elements = std::vector<std::optional<std::string>>;

/// Postgres's text for a value in its binary format. Results and parameters both go this way.
/// Malformed bytes are a PgError.
std::string ToText(const PgType& type, std::string_view binary);
/// The texts of the elements of an array of one dimension.
Elements ElementsOf(const PgType& type, std::string_view binary);

/// Such as {a,"b c",NULL}.
std::string ArrayText(const Elements& elements);
/// The other way. Gives nothing unless the text is an array of one dimension.
std::optional<Elements> ParseArray(std::string_view text);

}  // namespace lakekey::serve
