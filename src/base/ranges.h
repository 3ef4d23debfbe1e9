#pragma once

#include <algorithm>
#include <functional>
#include <string_view>
#include <type_traits>
#include <vector>

// What the ranges of C++20 lack.
namespace lakekey {

/// A vector of what `make`, a function or a pointer to a member, gives for each item.
template <typename Range, typename Make>
auto Map(const Range& items, const Make& make) {
  std::vector<std::decay_t<std::invoke_result_t<const Make&, decltype(*std::begin(items))>>> made;
  for (const auto& item : items) made.push_back(std::invoke(make, item));
  return made;
}

template <typename Range, typename Value, typename Projection = std::identity>
  requires(!std::is_convertible_v<const Range&, std::string_view>)
bool Contains(const Range& items, const Value& value, Projection projection = {}) {
  return std::ranges::find(items, value, projection) != std::end(items);
}

inline bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace lakekey
