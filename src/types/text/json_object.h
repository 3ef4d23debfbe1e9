#pragma once

// JSON whose numbers must keep every digit, as the decimals in file statistics must.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakekey::types {

struct JsonMember {
  std::string name;
  std::string text;  ///< The value of a string, or the source of anything else.
  bool is_string = false;
};

/// The members of a JSON object, or none if the text is not one.
std::vector<JsonMember> JsonMembers(std::string_view object);
/// A member that is a whole number and not negative.
std::optional<std::int64_t> JsonCount(std::string_view object, std::string_view name);

bool IsUtf8(std::string_view text);

/// Adds a member to `object`, which is empty or an object's text. An empty `json` adds nothing.
void AddJsonMember(std::string& object, std::string_view name, std::string_view json);

}  // namespace lakekey::types
