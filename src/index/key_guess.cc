#include "index/key_guess.h"

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"

namespace lakekey::index {
namespace {

bool IsAmong(std::string_view word, WordList words) { return Contains(words, word); }

std::string Singular(const std::string& noun) {
  const std::string entity = EntityOf(noun, "id");
  return entity.substr(0, entity.size() - 2);
}

}  // namespace

std::vector<std::string> WordsOf(std::string_view name) {
  std::vector<std::string> words(1);
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool is_gap = std::string_view("_ -.").find(name[i]) != std::string_view::npos;
    const bool is_hump =
        i > 0 && name[i] >= 'A' && name[i] <= 'Z' && name[i - 1] >= 'a' && name[i - 1] <= 'z';
    if ((is_gap || is_hump) && !words.back().empty()) words.emplace_back();
    if (!is_gap) words.back() += Lower(name.substr(i, 1));
  }
  if (words.back().empty() && words.size() > 1) words.pop_back();
  return words;
}

std::vector<std::string> TableWords(std::string_view table) {
  const std::vector<std::string> all = WordsOf(table);
  std::vector<std::string> words = all;
  std::erase_if(words, [](const std::string& word) {
    return IsAmong(word, {"dim", "fact", "fct", "stg", "raw", "src", "tbl", "bronze", "silver",
                          "gold", "clean", "csv", "tsv", "jsonl", "parquet", "gz", "zst"});
  });
  return words.empty() ? all : words;
}

bool Mentions(std::string_view name, WordList parts) {
  const std::string plain = Join(WordsOf(name), "");
  return std::ranges::any_of(parts, [&](std::string_view part) { return Contains(plain, part); });
}

bool LooksLikeIdentifier(std::string_view name) {
  const std::string lower = Lower(name);
  const std::string word = lower.substr(lower.find_last_of("_ -") + 1);
  return word == "id" || word == "no" || word == "nr" || word == "pk" || word == "sk" ||
         name.ends_with("Id") || name.ends_with("ID") ||
         std::ranges::any_of(std::array{"key", "code", "number", "num", "uuid", "guid", "sku"},
                             [&](const char* ending) { return word.ends_with(ending); });
}

std::string EntityOf(std::string_view table, std::string_view column) {
  if (!LooksLikeIdentifier(column)) return {};
  std::string name = Lower(column);
  if (const std::size_t bar = name.find('_');
      bar <= 2 && name.ends_with("key") && name.size() > bar + 4) {
    name.erase(0, bar + 1);
  } else if (name == "id" || name == "key" || name == "code") {
    std::string owner = Lower(table);
    if (owner.starts_with("dim_")) owner.erase(0, 4);
    if (owner.ends_with("ies")) owner.replace(owner.size() - 3, 3, "y");
    if (owner.ends_with("sses")) owner.resize(owner.size() - 2);
    if (owner.ends_with('s') && !owner.ends_with("ss") && !owner.ends_with("us")) owner.pop_back();
    name.insert(0, owner);
  }
  std::erase(name, '_');
  return name;
}

std::string NounOf(std::string_view table) { return Singular(Join(TableWords(table), "_")); }

std::string LabelOf(std::string_view table, std::string_view column) {
  const std::string entity = EntityOf(Join(TableWords(table), "_"), column);
  return Join(WordsOf(entity.empty() ? column : entity), "");
}

std::string StemOf(std::string_view table, std::string_view column) {
  if (!LooksLikeIdentifier(column)) return {};
  if (IsAmong(Lower(column), {"uuid", "guid", "pk", "sk"})) return NounOf(table);
  const std::string label = LabelOf(table, column);
  for (const std::string_view ending :
       {"uuid", "guid", "id", "key", "code", "number", "num", "no", "nr", "pk", "sk"}) {
    if (label.ends_with(ending)) return label.substr(0, label.size() - ending.size());
  }
  return {};
}

NameMatch MatchName(std::string_view table, std::string_view column) {
  const std::string stem = StemOf(table, column);
  if (stem.empty()) return NameMatch::kNone;
  const std::vector<std::string> words = TableWords(table);
  if (stem == NounOf(table) || stem == Join(words, "")) {
    // A bare "code" or "key" as often names a kind of row.
    return IsAmong(Lower(column), {"code", "key"}) ? NameMatch::kLikely : NameMatch::kCertain;
  }
  const bool is_short_form = words.size() == 1 && stem.size() >= 3 && words[0].starts_with(stem);
  return is_short_form || stem == Singular(words.back()) ? NameMatch::kLikely : NameMatch::kNone;
}

bool IsLineColumn(const std::string& name) {
  return Mentions(name, {"linenum", "lineno", "linenr", "lineid", "itemno", "itemnum"}) ||
         IsAmong(WordsOf(name).back(), {"line", "position", "pos", "ordinal"});
}

bool IsHistoryColumn(const std::string& name) {
  return Mentions(name, {"validfrom", "effective", "startat", "snapshot", "asofdate"}) ||
         IsAmong(Join(WordsOf(name), ""), {"asof", "startdate", "fromdate"});
}

double KeyCounts::Uniqueness() const {
  return Ratio(distinct_keys, distinct_keys + conflicting_rows + null_key_rows);
}

std::vector<std::string> GuessKey(const OwnIdentifier& own) {
  // In a table of lines, line_number counts within each order. So may line_id.
  if (IsLineColumn(own.column) &&
      (!Lower(own.column).ends_with("id") || own.distinct_ratio < kMinUniquenessIfLikely)) {
    return {};
  }
  // An identifier that repeats on purpose has a column beside it that says how.
  for (const std::string& other : own.others) {
    if (other == own.column || (!IsHistoryColumn(other) && !IsLineColumn(other))) continue;
    if (own.distinct_ratio >= kMinDistinctRatio && own.count({own.column}).conflicting_rows == 0) {
      break;
    }
    if (own.count({own.column, other}).Uniqueness() >= kMinUniquenessIfLikely) {
      return {own.column, other};
    }
  }
  const double least = own.is_certain ? kMinUniquenessIfCertain : kMinUniquenessIfLikely;
  if (own.distinct_ratio < kMinDistinctRatioWithCopies ||
      own.count({own.column}).Uniqueness() < least) {
    return {};
  }
  return {own.column};
}

}  // namespace lakekey::index
