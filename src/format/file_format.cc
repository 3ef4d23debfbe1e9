#include "format/file_format.h"

#include "base/error.h"

namespace lakekey::format {

std::string NamedInput::Place(std::int64_t line) const {
  return place_of ? Str("{}, {}", name, place_of(line)) : Str("{}, line {}", name, line);
}

types::RejectedRecord NamedInput::RecordAt(std::int64_t line, std::string_view text) const {
  const std::optional<std::string> original = original_of ? original_of(line) : std::nullopt;
  return {.place = Place(line), .line = line, .bytes = original ? *original : std::string(text)};
}

}  // namespace lakekey::format
