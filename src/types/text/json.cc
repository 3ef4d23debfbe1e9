#include "types/text/json.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <simdjson.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/packing.h"
#include "base/text.h"
#include "types/text/json_tree.h"
#include "types/text/numbers.h"

namespace lakekey::types {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr const char* kJsonMark = "lakekey.json";

[[noreturn]] void ThrowBadJson(std::string_view why) {
  throw Error(ErrorKind::kBadInput, Str("bad JSON: {}", why));
}

void Check(simdjson::error_code code) {
  if (code == simdjson::SUCCESS) [[likely]] {
    return;
  }
  switch (code) {
    case simdjson::UNCLOSED_STRING:
      ThrowBadJson("a string is not closed");
    case simdjson::UNESCAPED_CHARS:
      ThrowBadJson("a string holds a control character that is not escaped");
    case simdjson::STRING_ERROR:
      ThrowBadJson("a string holds an invalid escape");
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      ThrowBadJson("it does not end with its closing bracket");
    case simdjson::TAPE_ERROR:
    case simdjson::INCORRECT_TYPE:
      ThrowBadJson("a comma, colon, quote or bracket is missing or out of place");
    default:
      ThrowBadJson(simdjson::error_message(code));
  }
}

template <typename T>
T Get(simdjson::simdjson_result<T> result) {
  Check(result.error());
  return std::move(result).value_unsafe();
}

std::string_view TrimEnd(std::string_view token) {
  while (!token.empty() && (token.back() == ' ' || token.back() == '\t' || token.back() == '\r' ||
                            token.back() == '\n')) {
    token.remove_suffix(1);
  }
  return token;
}

// simdjson's own check would refuse the numbers that no double or 64-bit integer can hold.
bool IsLiteral(std::string_view token) {
  if (!token.empty() && token.front() != '0' &&
      std::ranges::all_of(token, [](char c) { return IsDigit(c); }))
    return true;
  const auto number = ParseNumber(token);
  if (!number) return token == "true" || token == "false" || token == "null";
  // Python writes these three although JSON has no such numbers.
  if (!number->finite) return token == "NaN" || token == "Infinity" || token == "-Infinity";
  return !number->padded && IsDigit(token[number->negative ? 1 : 0]) &&
         number->has_point != number->fraction.empty();
}

void ValidateValue(ondemand::value value, int depth) {
  const std::string_view token = TrimEnd(value.raw_json_token());
  if (token.starts_with('"')) {
    // Only its escapes have not been checked yet.
    if (token.find('\\') == std::string_view::npos) {
      Get(value.get_raw_json_string());
    } else {
      Get(value.get_string());
    }
    return;
  }
  if (token != "{" && token != "[") {
    if (!IsLiteral(token)) ThrowBadJson(Str("{} is not a value", QuoteValue(token)));
    return;
  }
  if (depth == kMaxJsonDepth) {
    throw Error(ErrorKind::kLimit, Str("JSON is nested over {} levels deep", kMaxJsonDepth),
                "flatten the value, or store it as a string");
  }
  if (token == "[") {
    for (auto element : Get(value.get_array())) ValidateValue(Get(element), depth + 1);
    return;
  }
  for (auto member : Get(value.get_object())) {
    ondemand::field field = Get(std::move(member));
    Get(field.unescaped_key());
    ValidateValue(field.value(), depth + 1);
  }
}

std::string_view SpellingOf(ondemand::value value) {
  const std::string_view token = value.raw_json_token();
  const bool nested = token.starts_with('{') || token.starts_with('[');
  return TrimEnd(nested ? Get(value.raw_json()) : token);
}

// simdjson reads past the end of its input, so it gets a copy with room to spare.
class PaddedParser {
 public:
  ondemand::document Iterate(std::string_view json) {
    const std::size_t needed = json.size() + simdjson::SIMDJSON_PADDING;
    if (copy_.size() < needed) copy_.resize(needed * 2);
    std::ranges::copy(json, copy_.begin());
    return Get(parser_.iterate(copy_.data(), json.size(), copy_.size()));
  }

  std::string_view Copy(std::size_t bytes) const { return {copy_.data(), bytes}; }
  std::size_t OffsetOf(const char* place) const { return place - copy_.data(); }

 private:
  ondemand::parser parser_;
  std::vector<char> copy_;
};

bool NeedsEscape(char c) { return c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20; }

std::string Escape(char c) {
  constexpr std::string_view kSpecial = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  const std::size_t at = kSpecial.find(c);
  if (at != std::string_view::npos) return {'\\', kLetters[at]};
  return Str("\\u{:04x}", static_cast<int>(c));
}

// The bytes before the first that needs an escape. Eight at a time are ruled out first.
std::size_t PlainPrefix(std::string_view text) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const auto any_below = [](std::uint64_t word, std::uint64_t limit) {
    return (word - (kOnes * limit)) & ~word & (kOnes * 0x80);
  };
  std::size_t at = 0;
  for (; at + 8 <= text.size(); at += 8) {
    const auto word = Load<std::uint64_t>(&text[at]);
    if ((any_below(word, 0x20) | any_below(word ^ (kOnes * '"'), 1) |
         any_below(word ^ (kOnes * '\\'), 1)) != 0)
      break;
  }
  while (at < text.size() && !NeedsEscape(text[at])) ++at;
  return at;
}

template <typename Put>
void WriteJsonString(std::string_view text, const Put& put) {
  put("\"");
  while (true) {
    const std::size_t plain = PlainPrefix(text);
    put(text.substr(0, plain));
    if (plain == text.size()) break;
    put(Escape(text[plain]));
    text.remove_prefix(plain + 1);
  }
  put("\"");
}

}  // namespace

struct JsonReader::State {
  PaddedParser containers;
  PaddedParser scratch;
  std::vector<Member> members;
};

JsonReader::JsonReader() : state_(std::make_unique<State>()) {}
JsonReader::~JsonReader() = default;

void JsonReader::Validate(std::string_view json) {
  ondemand::document document = state_->scratch.Iterate(json);
  ValidateValue(Get(document.get_value()), 0);
  if (!document.at_end()) ThrowBadJson("more follows the closing bracket");
}

std::size_t JsonReader::FindError(std::string_view json) {
  std::optional<ondemand::document> document;
  try {
    document = state_->scratch.Iterate(json);
    ValidateValue(Get(document->get_value()), 0);
  } catch (const Error&) {
    const char* place = nullptr;
    if (document && document->current_location().get(place) == simdjson::SUCCESS)
      return std::min(state_->scratch.OffsetOf(place), json.size());
  }
  return 0;
}

std::span<const JsonReader::Member> JsonReader::Members(std::string_view json) {
  std::vector<Member>& members = state_->members;
  members.clear();
  ondemand::document document = state_->containers.Iterate(json);
  if (json.starts_with('[')) {
    for (auto element : Get(document.get_array()))
      members.push_back({{}, SpellingOf(Get(element))});
    return members;
  }
  for (auto member : Get(document.get_object())) {
    ondemand::field field = Get(std::move(member));
    std::string_view key = field.escaped_key();
    if (std::ranges::find(key, '\\') != key.end()) key = Get(field.unescaped_key());
    members.push_back({key, SpellingOf(field.value())});
  }
  return members;
}

std::string_view JsonReader::Text(std::string_view json) {
  if (json.size() < 2 || json.front() != '"') return json;
  if (json.find('\\') == std::string_view::npos) return json.substr(1, json.size() - 2);
  return Get(state_->scratch.Iterate(json).get_string());
}

struct JsonTree::State {
  void AddMembers(ondemand::object object, int depth) {
    for (auto member : object) {
      ondemand::field field = Get(std::move(member));
      std::string_view key = field.escaped_key();
      if (std::ranges::find(key, '\\') != key.end()) key = Get(field.unescaped_key());
      AddValue(key, field.value(), depth);
    }
  }

  void AddValue(std::string_view key, ondemand::value value, int depth) {
    const std::string_view token = TrimEnd(value.raw_json_token());
    const std::size_t at = nodes.size();
    nodes.push_back({key, token});
    if (token == "{" && depth < levels) {
      AddMembers(Get(value.get_object()), depth + 1);
    } else if (token != "null") {
      ValidateValue(value, depth);
    }
    if (token != "{" && token != "[") return;
    // The comma or brace that follows the value is next.
    const char* end = Get(document.current_location());
    nodes[at] = {key, TrimEnd({token.data(), end}), static_cast<std::uint32_t>(nodes.size() - at)};
  }

  PaddedParser parser;
  ondemand::document document;
  int levels = 0;
  std::vector<Node> nodes;
};

JsonTree::JsonTree() : state_(std::make_unique<State>()) {}
JsonTree::~JsonTree() = default;

const JsonTree::Node& JsonTree::Parse(std::string_view object, int levels) {
  State& state = *state_;
  state.levels = levels;
  state.document = state.parser.Iterate(object);
  state.nodes.assign(1, {.json = state.parser.Copy(object.size())});
  state.AddMembers(Get(state.document.get_object()), 1);
  if (!state.document.at_end()) ThrowBadJson("more follows the closing bracket");
  state.nodes.front().size = static_cast<std::uint32_t>(state.nodes.size());
  return state.nodes.front();
}

const JsonTree::Node* JsonTree::Node::Find(std::string_view name) const {
  for (const Node* member = this + 1; member != this + size; member += member->size) {
    if (member->key == name) return member->json == "null" ? nullptr : member;
  }
  return nullptr;
}

void PutJsonString(std::string_view text, StringsBuilder& out) {
  WriteJsonString(text, [&](std::string_view piece) { out.Put(piece); });
}

std::string JsonString(std::string_view text) {
  std::string json;
  WriteJsonString(text, [&](std::string_view piece) { json += piece; });
  return json;
}

void PutCompactJson(std::string_view json, StringsBuilder& out) {
  std::size_t size = 0;
  Check(simdjson::minify(json.data(), json.size(),
                         out.Reserve(json.size() + simdjson::SIMDJSON_PADDING), size));
  out.Advance(size);
}

ArrayPtr JsonToText(const arrow::Array& json) {
  const Strings values(json);
  StringsBuilder out(values.size(), values.bytes().size());
  JsonReader reader;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (values.IsNull(i) || values[i] == "null") {
      out.AppendNull();
    } else {
      out.Append(reader.Text(values[i]));
    }
  }
  return out.Finish();
}

FieldPtr MarkAsJson(const FieldPtr& field) {
  return field->WithMergedMetadata(arrow::key_value_metadata({kJsonMark}, {"true"}));
}

bool IsMarkedAsJson(const arrow::Field& field) {
  return field.type()->id() == arrow::Type::STRING && field.HasMetadata() &&
         field.metadata()->Contains(kJsonMark);
}

std::size_t ValidUtf8Prefix(std::string_view text) {
  if (simdjson::validate_utf8(text)) return text.size();
  // The validator gives no position, so halve the text at the starts of characters.
  std::size_t valid = 0;
  for (std::size_t step = text.size(); step > 0;) {
    std::size_t end = std::min(valid + step, text.size());
    for (int i = 0; i < 3 && end < text.size() && (text[end] & 0xc0) == 0x80; ++i) ++end;
    if (simdjson::validate_utf8(text.substr(valid, end - valid))) {
      valid = end;
    } else {
      step /= 2;
    }
  }
  while (static_cast<unsigned char>(text[valid]) < 0x80) ++valid;
  return valid;
}

}  // namespace lakekey::types
