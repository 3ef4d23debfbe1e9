#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "table/key_texts.h"

namespace lakekey::apply {

/// Looks for keys in bytes whose structure is unknown. It borrows the keys.
class TextSearch {
 public:
  explicit TextSearch(std::span<const table::KeySet> keys);

  /// Whether the bytes have a distinctive key as a whole word: as it is, or escaped for JSON or for
  /// a URL. Such a key has one part of at least 8 bytes, with a letter and another character. The
  /// text of any other, such as 42, says nothing by itself.
  bool Finds(std::string_view bytes) const;
  bool FindsInFile(const std::string& path) const;
  /// Whether a text, such as the condition id = 42, names a key's column and has all its values.
  bool IsMentionedIn(std::string_view text) const;

 private:
  void Add(std::string pattern);

  std::span<const table::KeySet> keys_;
  std::unordered_multimap<std::uint64_t, std::string> patterns_;  // By their first 8 bytes.
  std::size_t longest_ = 0;
};

}  // namespace lakekey::apply
