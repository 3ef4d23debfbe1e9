// Typed access to the JSON of metadata files. Only sources include this.

#pragma once

#include <simdjson.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "table/schema.h"

namespace lakekey::iceberg {

/// A JSON value and the file that it is from. It lasts as long as its parser.
class JsonField {
 public:
  JsonField(simdjson::dom::parser& parser, std::string_view json, std::string_view name,
            std::string_view file)
      : name_(name), file_(file) {
    if (const auto error = parser.parse(json.data(), json.size()).get(value_))
      Fail(Str("is not JSON ({})", simdjson::error_message(error)));
  }

  /// The member, unless it is absent or null.
  std::optional<JsonField> Find(std::string_view key) const {
    simdjson::dom::element member;
    if (As<simdjson::dom::object>()[key].get(member) != simdjson::SUCCESS || member.is_null())
      return std::nullopt;
    return JsonField(member, key, file_);
  }
  JsonField operator[](std::string_view key) const {
    const auto member = Find(key);
    if (!member) Fail(Str("has no {}", key));
    return *member;
  }
  template <typename T>
  std::optional<T> Optional(std::string_view key) const {
    const auto member = Find(key);
    return member ? std::optional(member->As<T>()) : std::nullopt;
  }

  template <typename T>
  T As() const {
    if constexpr (std::is_same_v<T, std::string>) {
      return std::string(As<std::string_view>());
    } else if constexpr (std::is_same_v<T, std::int32_t>) {
      if (!std::in_range<T>(As<std::int64_t>())) Fail("is out of range");
      return static_cast<T>(As<std::int64_t>());
    } else {
      T result{};
      if (value_.get(result) != simdjson::SUCCESS) Fail("has the wrong type");
      return result;
    }
  }
  std::vector<JsonField> Items() const {
    std::vector<JsonField> items;
    for (const auto item : As<simdjson::dom::array>()) items.push_back({item, name_, file_});
    return items;
  }
  /// Of a member, which may be absent.
  std::vector<JsonField> Items(std::string_view key) const {
    const auto member = Find(key);
    return member ? member->Items() : std::vector<JsonField>();
  }
  /// Those that are not null.
  std::vector<JsonField> Members() const {
    std::vector<JsonField> members;
    for (const auto [key, member] : As<simdjson::dom::object>()) {
      if (!member.is_null()) members.push_back({member, key, file_});
    }
    return members;
  }

  std::string_view name() const { return name_; }
  bool is_null() const { return value_.is_null(); }
  bool is_string() const { return value_.is_string(); }
  std::string Json() const { return simdjson::minify(value_); }
  /// A string's value, or the JSON of anything else.
  std::string Text() const { return is_string() ? As<std::string>() : Json(); }

  [[noreturn]] void Fail(std::string_view problem) const {
    table::ThrowDamaged(file_, Str("{} {}", name_, problem));
  }

 private:
  JsonField(simdjson::dom::element value, std::string_view name, std::string_view file)
      : value_(value), name_(name), file_(file) {}

  simdjson::dom::element value_;
  std::string_view name_;
  std::string_view file_;
};

}  // namespace lakekey::iceberg
