// Kafka Connect's logical types: decimals as Base64, and dates and times as numbers.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "types/arrow_fwd.h"

namespace lakekey::apply::debezium {

/// How a field's values are encoded, and the type that they have once decoded.
struct Encoding {
  enum class Form : std::uint8_t {
    kPlain,
    kDate,
    kTimestamp,  ///< Also one with a zone, which comes as text.
    kTime,
    kDecimal,
    kOwnScale,       ///< A decimal as a struct of its scale and its value.
    kDecimalOrText,  ///< No schema says whether a decimal's string is Base64 or its digits.
    kEach,           ///< A list or a map, whose one child is for its values.
    kStruct,
  };

  Form form = Form::kPlain;
  TypePtr type;  ///< Null to go by the values.
  /// A decimal's scale, or the digits of a second that a time counts. 0 if the latter is unknown.
  int scale = 0;
  std::string name;  ///< Of a field of a row or a struct.
  std::vector<Encoding> children;
  /// PostgreSQL's connector sends NULL in place of an unchanged large value.
  bool lacks_placeholder = false;
};

/// Appends the JSON of a value as text input spells its type. PostgreSQL's infinite dates and
/// timestamps become the last or first of the years 1 to 9999. Throws MalformedEvent, or an Error
/// if the value has two readings and `--types` must choose.
void AppendDecoded(std::string_view json, const Encoding& encoding, std::string_view column,
                   std::string& out);

}  // namespace lakekey::apply::debezium
