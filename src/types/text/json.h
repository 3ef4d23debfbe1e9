#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "types/text/strings.h"

namespace lakekey::types {

inline constexpr int kMaxJsonDepth = 64;

/// The kinds of JSON value, as bits so that a column can hold a set of them. NULL is none.
using JsonKinds = std::uint8_t;
inline constexpr JsonKinds kJsonString = 1;
inline constexpr JsonKinds kJsonNumber = 2;
inline constexpr JsonKinds kJsonBoolean = 4;
inline constexpr JsonKinds kJsonObject = 8;
inline constexpr JsonKinds kJsonArray = 16;

/// The kind of a valid JSON value that has no space around it.
inline JsonKinds KindOf(std::string_view json) {
  switch (json.front()) {
    case '"':
      return kJsonString;
    case '{':
      return kJsonObject;
    case '[':
      return kJsonArray;
    case 't':
    case 'f':
      return kJsonBoolean;
    case 'n':
      return 0;
    default:
      return kJsonNumber;
  }
}

/// Takes JSON apart one level at a time, leaving each value as it was spelled. What a call returns
/// lasts until the next call of the same method. Bad JSON is an Error that names no place.
class JsonReader {
 public:
  struct Member {
    std::string_view key;   ///< Unescaped; empty for an element of an array.
    std::string_view json;  ///< With no space around it.
  };

  JsonReader();
  ~JsonReader();

  /// Checks all of an object or array, which Members does not.
  void Validate(std::string_view json);
  /// About where Validate gives up on `json`.
  std::size_t FindError(std::string_view json);
  /// The members of an object, or the elements of an array.
  std::span<const Member> Members(std::string_view json);
  /// A string's content; any other value as it is.
  std::string_view Text(std::string_view json);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Adds `text` as a JSON string to the value being built.
void PutJsonString(std::string_view text, StringsBuilder& out);
std::string JsonString(std::string_view text);
/// Adds valid JSON to the value being built, without the space between its tokens.
void PutCompactJson(std::string_view json, StringsBuilder& out);

/// JSON values as text: strings lose their quotes and escapes, and null becomes NULL.
ArrayPtr JsonToText(const arrow::Array& json);

/// Marks a utf8 field as holding JSON values, which JSONL output does not put in quotes.
FieldPtr MarkAsJson(const FieldPtr& field);
bool IsMarkedAsJson(const arrow::Field& field);

/// How many bytes at the start of `text` are valid UTF-8.
std::size_t ValidUtf8Prefix(std::string_view text);

}  // namespace lakekey::types
