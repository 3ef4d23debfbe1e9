#pragma once

#include <simdjson.h>
#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"

namespace lakekey::tune {

/// An event's fields differ among Spark's versions, so one that is missing reads as empty or zero.
using Field = simdjson::simdjson_result<simdjson::dom::element>;

/// Above any real size or time, and small enough for products with small factors.
inline constexpr std::int64_t kMaxAmount = std::int64_t{1} << 56;

inline std::string_view TextOf(const Field& field) {
  std::string_view text;
  return field.get(text) == simdjson::SUCCESS ? text : "";
}

/// Clamps to [0, kMaxAmount]. Spark writes some numbers as strings.
inline std::int64_t NumberOf(const Field& field) {
  std::int64_t number = 0;
  if (field.get(number) != simdjson::SUCCESS) {
    const std::string_view text = TextOf(field);
    std::from_chars(text.data(), text.data() + text.size(), number);
  }
  return std::clamp<std::int64_t>(number, 0, kMaxAmount);
}

inline bool IsTrue(const Field& field) {
  bool value = false;
  return field.get(value) == simdjson::SUCCESS && value;
}

template <typename Visit>
void ForEachItem(const Field& field, const Visit& visit) {
  simdjson::dom::array items;
  if (field.get(items) != simdjson::SUCCESS) return;
  for (simdjson::dom::element item : items) visit(Field(simdjson::dom::element(item)));
}

/// Visits the name and text of each member.
template <typename Visit>
void ForEachProperty(const Field& field, const Visit& visit) {
  simdjson::dom::object members;
  if (field.get(members) != simdjson::SUCCESS) return;
  for (const auto member : members) {
    visit(member.key, TextOf(simdjson::dom::element(member.value)));
  }
}

/// Visits each event of a log, which is a file, a folder of rolled files, or a folder above just
/// one log. An event is valid only during its call. Returns warnings about missing events.
std::vector<std::string> ReadEvents(const Context& context, const std::string& log,
                                    const std::function<void(const Field&)>& visit);

/// Streams a file's content, decompressing gzip, zstd, or Java's framings of lz4, lzf and snappy,
/// as its magic bytes say. Returns false if the file is truncated within a compressed block.
bool Decompress(const Context& context, const std::string& path,
                const std::function<void(std::string_view)>& visit);

}  // namespace lakekey::tune
