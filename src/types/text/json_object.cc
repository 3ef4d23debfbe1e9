#include "types/text/json_object.h"

#include <simdjson.h>

#include "base/text.h"
#include "types/text/json.h"

namespace lakekey::types {
namespace {

// The document lasts until this thread's next call.
simdjson::simdjson_result<simdjson::ondemand::document> Iterate(std::string_view text) {
  thread_local simdjson::ondemand::parser parser;
  thread_local std::string padded;
  padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
  return parser.iterate(padded.data(), text.size(), padded.size());
}

}  // namespace

std::vector<JsonMember> JsonMembers(std::string_view object) {
  std::vector<JsonMember> members;
  try {
    simdjson::ondemand::document document = Iterate(object);
    for (simdjson::ondemand::field field : document.get_object()) {
      JsonMember member{.name = std::string(field.unescaped_key().value())};
      simdjson::ondemand::value value = field.value();
      member.is_string = value.is_string();
      member.text = member.is_string ? value.get_string().value() : Trim(value.raw_json().value());
      members.push_back(std::move(member));
    }
  } catch (const simdjson::simdjson_error&) {
    members.clear();
  }
  return members;
}

std::optional<std::int64_t> JsonCount(std::string_view object, std::string_view name) {
  std::int64_t count = 0;
  auto document = Iterate(object);
  if (document[name].get(count) != simdjson::SUCCESS || count < 0) return std::nullopt;
  return count;
}

bool IsUtf8(std::string_view text) { return simdjson::validate_utf8(text); }

void AddJsonMember(std::string& object, std::string_view name, std::string_view json) {
  if (json.empty()) return;
  if (object.empty()) {
    object = "{";
  } else {
    object.back() = ',';
  }
  object.append(JsonString(name)).append(":").append(json).append("}");
}

}  // namespace lakekey::types
