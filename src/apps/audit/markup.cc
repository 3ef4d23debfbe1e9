#include "apps/audit/markup.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <bit>

#include "base/text.h"

namespace lakekey::audit {

std::string Escaped(std::string_view text) {
  constexpr std::string_view kReplacement = "\xef\xbf\xbd";
  arrow::util::InitializeUTF8();
  const std::string plain = Printable(text, "");
  std::string out;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto lead = static_cast<unsigned char>(rest[0]);
    const std::string_view letter = rest.substr(0, std::max(1, std::countl_one(lead)));
    const bool is_valid = lead < 0x80 || arrow::util::ValidateUTF8(letter);
    rest.remove_prefix(is_valid ? letter.size() : 1);
    // XML has no way to write the last two code points of the basic plane.
    if (!is_valid || letter == "\xef\xbf\xbe" || letter == "\xef\xbf\xbf") {
      out += kReplacement;
    } else if (std::string_view("&<>\"'").find(letter[0]) != std::string_view::npos) {
      out += "&#" + std::to_string(lead) + ";";
    } else {
      out += letter;
    }
  }
  return out;
}

}  // namespace lakekey::audit
