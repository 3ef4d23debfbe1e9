#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "types/arrow_fwd.h"
#include "types/text/numbers.h"
#include "types/text/times.h"

namespace lakekey::types {

/// Which spellings of a number may become that number.
enum class Strictness : std::uint8_t {
  kAny,     ///< The user asked for the type, or only the order matters.
  kAmount,  ///< Not those of a code or with a unit: 007, +49, 12E3, $5.
  kKey,     ///< One for each number, apart from a whole one's trailing zeros.
};

/// What a column's values cannot tell one at a time.
struct Spelling {
  DecimalMark mark = DecimalMark::kUnknown;
  DateOrder order = DateOrder::kUnknown;
  Strictness strictness = Strictness::kAny;
  bool truncates = false;   ///< A time may lose the digits that its type cannot hold.
  bool in_seconds = false;  ///< A time of day or a duration is read as its number of seconds.

  bool IsSettled() const { return mark != DecimalMark::kUnknown || order != DateOrder::kUnknown; }
};

/// A utf8 array as `type`, exactly, or ConversionError. It reads what RenderText writes and what
/// people write. Except as text or bytes, a value of only spaces is NULL.
ArrayPtr ParseText(const ArrayPtr& text, const TypePtr& type, Spelling spelling);

/// A utf8 array of valid JSON values as `type`, exactly, or ConversionError.
ArrayPtr ParseJson(const ArrayPtr& json, const TypePtr& type);
/// ParseText for a struct, list or map, whose text is JSON that nobody has checked.
ArrayPtr ParseNestedText(const ArrayPtr& text, const TypePtr& type);

/// Without the spaces and no-break spaces around it.
std::string_view TrimValue(std::string_view text);

inline constexpr const char* kOrderHint =
    "say which with --types, as in 'COLUMN=timestamp day-first' or 'COLUMN=date month-first'";
inline constexpr const char* kMarkHint =
    "say which with --types, as in 'COLUMN=decimal(18,3) decimal-comma' or "
    "'COLUMN=bigint decimal-point'";

}  // namespace lakekey::types
