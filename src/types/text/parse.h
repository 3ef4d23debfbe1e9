#pragma once

#include <cstdint>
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

/// How a column's text is parsed, where one value alone cannot tell.
struct Spelling {
  DecimalMark mark = DecimalMark::kUnknown;
  DateOrder order = DateOrder::kUnknown;
  Strictness strictness = Strictness::kAny;
  bool truncates = false;   ///< A time may lose the digits that its type cannot hold.
  bool in_seconds = false;  ///< A time of day or a duration is read as its number of seconds.

  bool IsKnown() const { return mark != DecimalMark::kUnknown || order != DateOrder::kUnknown; }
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

/// Throw ConversionError for a value such as 1,234 or 01/02/2024, which has two readings.
[[noreturn]] void ThrowAmbiguousMark(std::int64_t position, std::string_view value);
[[noreturn]] void ThrowAmbiguousDate(std::int64_t position, std::string_view value);

}  // namespace lakekey::types
