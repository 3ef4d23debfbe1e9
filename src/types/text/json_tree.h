#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace lakekey::types {

/// Validates a JSON object and lists the members of its nested objects, in one pass. What it lists
/// lasts until the next Parse.
class JsonTree {
 public:
  struct Node {
    std::string_view key;   ///< Unescaped.
    std::string_view json;  ///< As it was spelled, with no space around it.
    /// The number of nodes in its subtree, itself included. They follow it in memory.
    std::uint32_t size = 1;

    template <typename Visit>
    void ForEachMember(const Visit& visit) const {
      for (const Node* member = this + 1; member != this + size; member += member->size)
        visit(*member);
    }
    /// Null if there is no such member, or if it is JSON's null.
    const Node* Find(std::string_view name) const;
    bool is_object() const { return json.front() == '{'; }
  };

  JsonTree();
  ~JsonTree();

  /// Lists the members of objects down to `levels` below the root. Bad JSON is an Error that names
  /// no place.
  const Node& Parse(std::string_view object, int levels);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lakekey::types
