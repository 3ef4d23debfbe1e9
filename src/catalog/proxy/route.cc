#include "catalog/proxy/route.h"

#include <arrow/util/uri.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::catalog::proxy {

Route::Route(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  for (const auto segment : std::views::split(path, '/'))
    segments_.emplace_back(segment.begin(), segment.end());
  const std::string decoded = ReplaceAll(arrow::util::UriUnescape(path), "\\", "/") + '/';
  if (!path.starts_with('/') || Contains(decoded, "/./") || Contains(decoded, "/../") ||
      Contains(decoded, "/..;")) {
    throw Error(ErrorKind::kUsage, "the path is not absolute, or has dots for a segment",
                "give the engine the gate's URL as that of its catalog");
  }
}

bool Route::EndsWith(std::initializer_list<std::string_view> pattern) const {
  std::size_t place = pattern.size();
  return place < segments_.size() && std::ranges::all_of(
                                         pattern,
                                         [&](std::string_view wanted) {
                                           const std::string segment = Segment(place--);
                                           return wanted == "*" ? !segment.empty()
                                                                : segment == wanted;
                                         });
}

bool Route::Mentions(std::string_view word) const {
  return Contains(Lower(arrow::util::UriUnescape(Without(0))), word);
}

std::string Route::Segment(std::size_t place) const {
  return arrow::util::UriUnescape(segments_[segments_.size() - place]);
}

std::string Route::Without(std::size_t count) const {
  return Join(std::span(segments_).first(segments_.size() - count), "/");
}

}  // namespace lakekey::catalog::proxy
