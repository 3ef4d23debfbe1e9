#pragma once

#include <string>
#include <string_view>

namespace lakekey::audit {

/// Escapes any bytes for an element or a quoted attribute, in HTML or XML. Control characters are
/// spelled out, and invalid UTF-8 becomes U+FFFD.
std::string Escaped(std::string_view text);

}  // namespace lakekey::audit
