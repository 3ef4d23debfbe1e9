#include "apps/audit/names.h"

#include <algorithm>
#include <initializer_list>

#include "base/ranges.h"
#include "base/text.h"
#include "commands/profile/identifier_names.h"

namespace lakekey::audit {
namespace {

using WordList = std::initializer_list<std::string_view>;

// "orderId" and "ORDER ID" both give "order" and "id".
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

bool IsAmong(std::string_view word, WordList words) { return Contains(words, word); }

bool Mentions(std::string_view name, WordList parts) {
  const std::string plain = Join(WordsOf(name), "");
  return std::ranges::any_of(parts, [&](std::string_view part) { return Contains(plain, part); });
}

// The words of a table's name, without those for its layer or file format.
std::vector<std::string> TableWords(const Table& table) {
  const std::vector<std::string> all = WordsOf(table.entry().name.back());
  std::vector<std::string> words = all;
  std::erase_if(words, [](const std::string& word) {
    return IsAmong(word, {"dim", "fact", "fct", "stg", "raw", "src", "tbl", "bronze", "silver",
                          "gold", "clean", "csv", "tsv", "jsonl", "parquet", "gz", "zst"});
  });
  return words.empty() ? all : words;
}

std::string Singular(const std::string& noun) {
  const std::string entity = profile::EntityOf(noun, "id");
  return entity.substr(0, entity.size() - 2);
}

// "customer" for customer_id, and nothing for a column that is not named as an identifier.
std::string StemOf(const Table& table, const std::string& column) {
  if (!profile::LooksLikeIdentifier(column)) return {};
  if (IsAmong(Lower(column), {"uuid", "guid", "pk", "sk"})) return NameIndex::Noun(table);
  const std::string label = NameIndex::Label(table, column);
  for (const std::string_view ending :
       {"uuid", "guid", "id", "key", "code", "number", "num", "no", "nr", "pk", "sk"}) {
    if (label.ends_with(ending)) return label.substr(0, label.size() - ending.size());
  }
  return {};
}

bool IsWhole(const AuditColumn& column) {
  return column.type.ends_with("int") || column.type.ends_with("integer") ||
         (column.type.starts_with("decimal") && column.type.ends_with(",0)"));
}

const WordList kCalendarParts = {"year", "month", "day", "hour", "minute", "second"};

}  // namespace

NameIndex::NameIndex(const Tables& tables) {
  for (const auto& table : tables) nouns_.insert(Noun(*table));
  for (const auto& table : tables) {
    if (!table->IsReadable()) continue;
    for (const AuditColumn& column : table->report.columns) {
      if (!CanIdentify(column)) continue;
      uses_[Label(*table, column.name)].push_back({table.get(), &column});
      if (MatchOf(*table, column.name) != NameMatch::kNone)
        owned_stems_.insert(StemOf(*table, column.name));
    }
  }
}

std::string NameIndex::Label(const Table& table, const std::string& column) {
  const std::string entity = profile::EntityOf(Join(TableWords(table), "_"), column);
  return Join(WordsOf(entity.empty() ? column : entity), "");
}

std::string NameIndex::Noun(const Table& table) { return Singular(Join(TableWords(table), "_")); }

NameMatch NameIndex::MatchOf(const Table& table, const std::string& column) const {
  const std::string stem = StemOf(table, column);
  if (stem.empty()) return NameMatch::kNone;
  const std::vector<std::string> words = TableWords(table);
  if (stem == Noun(table) || stem == Join(words, "")) {
    // A bare "code" or "key" as often names a kind of row.
    return IsAmong(Lower(column), {"code", "key"}) ? NameMatch::kLikely : NameMatch::kCertain;
  }
  const bool is_short_form = words.size() == 1 && stem.size() >= 3 && words[0].starts_with(stem);
  const bool is_likely = is_short_form || stem == Singular(words.back());
  return is_likely && !nouns_.contains(stem) ? NameMatch::kLikely : NameMatch::kNone;
}

bool NameIndex::IsForeign(const Table& table, const std::string& column) const {
  const std::string stem = StemOf(table, column);
  return !stem.empty() && MatchOf(table, column) == NameMatch::kNone &&
         (nouns_.contains(stem) || owned_stems_.contains(stem));
}

bool NameIndex::AreShared(const Table& table, const Columns& columns, std::int64_t rows) const {
  std::map<const Table*, std::set<std::string>> found;
  for (const std::string& column : columns) {
    for (const Use& use : Uses(Label(table, column))) found[use.table].insert(column);
  }
  found.erase(&table);
  return std::ranges::any_of(found, [&](const auto& each) {
    return each.first->report.rows > rows && each.second.size() == columns.size();
  });
}

const std::vector<NameIndex::Use>& NameIndex::Uses(const std::string& label) const {
  static const std::vector<Use> kNone;
  const auto found = uses_.find(label);
  return found == uses_.end() ? kNone : found->second;
}

bool IsTextColumn(const AuditColumn& column) { return column.type == "text"; }

bool IsTimeColumn(const AuditColumn& column) {
  return IsAmong(column.type, {"date", "timestamp", "timestamptz"});
}

bool CanIdentify(const AuditColumn& column) {
  return IsWhole(column) || IsTimeColumn(column) || IsAmong(column.type, {"text", "uuid", "blob"});
}

bool NamesAnEntity(const Table& table, const std::string& column) {
  const std::string label = NameIndex::Label(table, column);
  return !StemOf(table, column).empty() && (label.ends_with("id") || label.ends_with("key"));
}

bool IsLineColumn(const std::string& name) {
  return Mentions(name, {"linenum", "lineno", "linenr", "lineid", "itemno", "itemnum"}) ||
         IsAmong(WordsOf(name).back(), {"line", "position", "pos", "ordinal"});
}

bool IsHistoryColumn(const std::string& name) {
  return Mentions(name, {"validfrom", "effective", "startat", "snapshot", "asofdate"}) ||
         IsAmong(Join(WordsOf(name), ""), {"asof", "startdate", "fromdate"});
}

Columns CalendarColumns(const Table& table) {
  const Columns names = table.ColumnNames();
  Columns parts;
  for (const std::string_view part : kCalendarParts) {
    const auto found = FindName(names, part);
    if (!found) break;
    parts.push_back(names[*found]);
  }
  return parts.size() < 3 ? Columns() : parts;
}

Columns Measures(const Table& table, const Columns& except) {
  constexpr std::size_t kMaxMeasures = 3;
  Columns measures;
  for (const AuditColumn& column : table.report.columns) {
    const bool is_number = IsWhole(column) || IsAmong(column.type, {"float", "double"}) ||
                           (column.type.starts_with("decimal") && column.type.ends_with(')'));
    const auto has_it = [&](const AuditKey& key) {
      return FindName(key.columns, column.name).has_value();
    };
    if (is_number && column.distinct > 0 && !profile::LooksLikeIdentifier(column.name) &&
        !IsAmong(Lower(column.name), kCalendarParts) && !FindName(except, column.name) &&
        std::ranges::none_of(table.report.keys, has_it)) {
      measures.push_back(column.name);
    }
  }
  std::ranges::stable_sort(measures, {}, [&](const std::string& name) {
    const bool adds_up = Mentions(name, {"amount", "total", "revenue", "sales", "price", "cost",
                                         "value", "quantity", "qty", "distance"});
    return std::pair(!adds_up, IsWhole(*table.Column(name)));
  });
  measures.resize(std::min(measures.size(), kMaxMeasures));
  return measures;
}

std::string RecencyColumn(const Table& table, const Columns& among) {
  std::string best;
  int best_rank = 0;
  for (const std::string& name : among) {
    const AuditColumn& column = *table.Column(name);
    int rank = 0;
    if (IsTimeColumn(column)) rank = Mentions(name, {"updated", "modified", "changed"}) ? 3 : 1;
    if (IsWhole(column) && Mentions(name, {"version", "seq", "lsn"})) rank = 2;
    if (rank > best_rank) std::tie(best, best_rank) = std::pair(name, rank);
  }
  return best;
}

}  // namespace lakekey::audit
