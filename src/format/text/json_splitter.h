#pragma once

// Finds the objects of JSON that is not one to a line: pretty-printed, back to back, or in arrays.

#include <cstdint>
#include <functional>
#include <string_view>

#include "format/text/plain_text.h"

namespace lakekey::format {

inline constexpr const char* kJsonHint =
    "fix the JSON: each row is an object, on its own or in an array";

struct ObjectEnd {
  enum class Kind : std::uint8_t { kClosed, kBroken, kNotReached };
  Kind kind = Kind::kNotReached;
  std::size_t size = 0;  ///< Through the closing brace, or up to what cannot be part of the object.
};

/// Where the object that starts `text` ends. It checks no more than it needs to tell.
ObjectEnd FindObjectEnd(std::string_view text);

/// Whether the first line of an object holds only its brace.
bool IsPrettyPrinted(std::string_view object);

/// The position after the white space at `at`, and the byte order marks that `cat` leaves there.
std::size_t SkipJsonSpace(std::string_view text, std::size_t at);

/// The bytes before the first element of the array that starts a window, or 0 if it needs more.
std::size_t SkipArrayStart(const Window& window);

/// Calls visit(object, offset) for the window's whole objects, and returns the bytes that they and
/// their separators take. Throws TextError at anything else.
std::size_t ForEachObject(const Window& window, bool is_array,
                          const std::function<void(std::string_view, std::int64_t)>& visit);

TextError NotAnObject(std::string_view text, std::int64_t offset);

}  // namespace lakekey::format
