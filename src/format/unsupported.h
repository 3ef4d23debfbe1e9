#pragma once

// Well-known kinds of file that lakekey does not read, so that an error can name them.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "lakekey/message.h"

namespace lakekey::format {

struct UnsupportedKind {
  std::string_view description;
  Message hint;
};

/// `ending` is in lower case, without the dot.
std::optional<UnsupportedKind> UnsupportedKindWithEnding(std::string_view ending);

/// How much of the start of a file RefuseBinaryFormats looks at.
inline constexpr std::size_t kSignatureBytes = 1024;

/// Throws kUnsupported if a file that is to be read as text has a binary format's magic bytes.
void RefuseBinaryFormats(std::string_view head, const std::string& name);

}  // namespace lakekey::format
