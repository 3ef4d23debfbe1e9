#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/text/json.h"

namespace lakekey::format {

/// Reads lines of JSON without a parser, by the shapes of earlier ones. A shape is the text between
/// the values of an object, with its keys. A line of a known shape whose values are valid is valid,
/// and has the keys of the line that the shape came from. Shapes share their beginnings in a trie,
/// so keys that some objects leave out cost little.
class JsonShapes {
 public:
  struct Value {
    std::size_t column;
    std::string_view json;
  };

  /// Learns from a valid line, with its line break, and the column of each of its `members`. With
  /// `skips_rest`, `columns` may stop short, and Match skips what follows the last, unchecked.
  void Learn(std::string_view line, std::span<const types::JsonReader::Member> members,
             std::span<const std::size_t> columns, bool skips_rest);

  /// The length of the first line of `text`, with its line break. Zero leaves the line to a parser:
  /// it has another shape, a nested or unusual value or an error, or it is near the text's end.
  std::size_t Match(std::string_view text);
  /// Those of the line that was last matched.
  std::span<const Value> values() const { return {values_.data(), value_count_}; }

 private:
  enum class Then : std::uint8_t { kValue, kLastValue, kEnd };

  struct Node {
    std::string text;  // Padded, so that a whole vector can be loaded from it.
    std::uint32_t size = 0;
    std::uint32_t child = 0;  // Zero for none, here and in `sibling`.
    std::uint32_t sibling = 0;
    std::uint32_t column = 0;
    Then then = Then::kValue;
  };

  /// Zero if the trie is full.
  std::uint32_t Child(std::uint32_t parent, std::string_view text, std::size_t column, Then then);

  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::vector<Value> values_;
  std::size_t value_count_ = 0;
};

}  // namespace lakekey::format
