#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lakekey::apply::debezium {

/// Recognises what a connector sends in place of an unchanged large value: one that PostgreSQL has
/// TOASTed, or an Oracle LOB. It takes the shape of its column.
class Placeholder {
 public:
  /// `configured` is the connector's unavailable.value.placeholder, or empty for its default.
  explicit Placeholder(const std::string& configured);

  bool Matches(std::string_view json) const {
    return json.size() >= shortest_ && json.size() <= longest_ && IsSpelling(json);
  }

 private:
  bool IsSpelling(std::string_view json) const;

  std::vector<std::string> strings_;     // As JSON.
  std::vector<std::string> containers_;  // As compact JSON.
  std::size_t shortest_ = 0;
  std::size_t longest_ = 0;
};

}  // namespace lakekey::apply::debezium
