#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace lakekey::catalog::proxy {

/// The path of a request. Places in it count from its end, where 1 is the last segment.
class Route {
 public:
  /// Refuses a target that could lead out of the catalog's URL.
  explicit Route(std::string_view target);

  /// Whether it ends in these segments, of which "*" stands for any that is not empty.
  bool EndsWith(std::initializer_list<std::string_view> pattern) const;
  bool Mentions(std::string_view word) const;
  /// Decoded.
  std::string Segment(std::size_t place) const;
  /// As it was sent, without its last `count` segments.
  std::string Without(std::size_t count) const;

 private:
  std::vector<std::string> segments_;
};

}  // namespace lakekey::catalog::proxy
