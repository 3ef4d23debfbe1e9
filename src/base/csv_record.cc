#include "base/csv_record.h"

#include <algorithm>
#include <cstddef>

#include "base/text.h"

namespace lakekey {

std::optional<std::vector<std::optional<std::string>>> TakeCsvRecord(std::string_view& text) {
  std::vector<std::optional<std::string>> fields;
  while (true) {
    std::size_t end = 0;
    if (text.starts_with('"')) {
      do {
        end = text.find('"', end + 1);
        if (end == std::string_view::npos) return std::nullopt;
      } while (text.substr(++end).starts_with('"'));
      fields.emplace_back(ReplaceAll(std::string(text.substr(1, end - 2)), "\"\"", "\""));
    } else {
      end = std::min(text.find_first_of(",\n"), text.size());
      fields.push_back(end == 0 ? std::nullopt : std::optional(std::string(text.substr(0, end))));
    }
    const char next = end < text.size() ? text[end] : '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
    if (next == '\n') return fields;
    if (next != ',') return std::nullopt;
  }
}

}  // namespace lakekey
