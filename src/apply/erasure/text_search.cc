#include "apply/erasure/text_search.h"

#include <arrow/util/uri.h>

#include <algorithm>

#include "base/packing.h"
#include "base/text.h"
#include "storage/storage.h"
#include "types/text/json.h"

namespace lakekey::apply {
namespace {

constexpr std::size_t kDistinctiveBytes = sizeof(std::uint64_t);

bool IsWordCharacter(char c) { return IsDigit(c) || IsLetter(static_cast<unsigned char>(c)); }

// Whether the word that starts or ends a match goes on with `next`, and then `after`.
bool GoesOn(char next, char after) {
  return IsWordCharacter(next) ||
         (std::string_view("._-+@").find(next) != std::string_view::npos && IsWordCharacter(after));
}

bool IsWholeWord(std::string_view text, std::size_t begin, std::size_t end) {
  // An index below 0 wraps around.
  const auto at = [&](std::size_t i) { return i < text.size() ? text[i] : '\0'; };
  return !GoesOn(at(begin - 1), at(begin - 2)) && !GoesOn(at(end), at(end + 1));
}

bool HasWord(std::string_view text, std::string_view word) {
  for (std::size_t at = text.find(word); at < text.size(); at = text.find(word, at + 1)) {
    if (IsWholeWord(text, at, at + word.size())) return true;
  }
  return false;
}

bool IsDistinctive(std::string_view text) {
  const auto letters =
      std::ranges::count_if(text, [](char c) { return IsLetter(static_cast<unsigned char>(c)); });
  return text.size() >= kDistinctiveBytes && letters > 0 && letters < std::ssize(text);
}

std::string EscapedForJson(const std::string& text) {
  const std::string quoted = types::JsonString(text);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

TextSearch::TextSearch(std::span<const table::KeySet> keys) : keys_(keys) {
  for (const table::KeySet& set : keys) {
    if (set.parts.size() > 1) continue;
    for (const std::string& each : set.texts) {
      const std::string text = table::SplitKeyText(each).front().value_or("");
      if (!IsDistinctive(text)) continue;
      Add(text);
      // Statistics are JSON within JSON, and a log has URLs of folders whose names are escaped.
      for (const auto escape : {+EscapedForJson, +[](const std::string& plain) {
                                  return arrow::util::UriEscape(plain);
                                }}) {
        const std::string once = escape(text);
        if (once == text) continue;
        Add(once);
        Add(escape(once));
      }
    }
  }
}

void TextSearch::Add(std::string pattern) {
  longest_ = std::max(longest_, pattern.size());
  const auto start = Load<std::uint64_t>(pattern.data());
  patterns_.emplace(start, std::move(pattern));
}

bool TextSearch::Finds(std::string_view bytes) const {
  if (patterns_.empty()) return false;
  for (std::size_t at = 0; at + kDistinctiveBytes <= bytes.size(); ++at) {
    if (at > 0 && IsWordCharacter(bytes[at - 1])) continue;
    for (auto [each, end] = patterns_.equal_range(Load<std::uint64_t>(&bytes[at])); each != end;
         ++each) {
      const std::string& pattern = each->second;
      if (bytes.substr(at).starts_with(pattern) && IsWholeWord(bytes, at, at + pattern.size()))
        return true;
    }
  }
  return false;
}

bool TextSearch::FindsInFile(const std::string& path) const {
  constexpr std::int64_t kBlockBytes = 16 << 20;
  if (patterns_.empty()) return false;
  const auto file = storage::For(path).Open(path);
  std::string block;
  for (std::int64_t first = 0; first < file->size(); first += kBlockBytes) {
    block.resize(std::min<std::int64_t>(kBlockBytes + longest_, file->size() - first));
    file->ReadAt(first, block.size(), block.data());
    if (Finds(block)) return true;
  }
  return false;
}

bool TextSearch::IsMentionedIn(std::string_view text) const {
  const auto has_part = [&](const auto& part) { return !part || HasWord(text, *part); };
  const auto has_key = [&](const std::string& key) {
    return std::ranges::all_of(table::SplitKeyText(key), has_part);
  };
  return Finds(text) || std::ranges::any_of(keys_, [&](const table::KeySet& set) {
           return MayMention(text, set.parts.front()) && std::ranges::any_of(set.texts, has_key);
         });
}

}  // namespace lakekey::apply
