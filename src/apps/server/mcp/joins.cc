#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "apps/server/mcp/tools.h"
#include "base/error.h"
#include "base/text.h"
#include "index/key_guess.h"

namespace lakekey::mcp {
namespace {

constexpr std::size_t kMaxJoins = 40;

using Columns = std::vector<std::string>;

struct Link {
  Columns ours;
  Columns theirs;
  bool is_declared = false;

  std::set<std::pair<std::string, std::string>> Pairs() const {
    std::set<std::pair<std::string, std::string>> pairs;
    for (std::size_t i = 0; i < ours.size(); ++i) pairs.emplace(Lower(ours[i]), Lower(theirs[i]));
    return pairs;
  }
};

std::string Entity(const Table& table, const std::string& column) {
  return index::EntityOf(table.entry.name.back(), column);
}

// From a child to a parent: by a declared reference, or by the parent's key under the same names.
std::vector<Link> LinksUp(const Table& child, const Table& parent) {
  std::vector<Link> links;
  for (const Reference& reference : child.references) {
    if (reference.parent == parent.name)
      links.push_back({reference.columns, reference.parent_columns, true});
  }
  const Columns key =
      parent.key && parent.history_key.empty() ? parent.key->columns : parent.history_key;
  const bool is_bare_id = key.size() == 1 && EqualsIgnoreCase(key[0], "id");
  if (child.name != parent.name && !key.empty() && !is_bare_id && HasNames(child.columns(), key)) {
    links.push_back({key, key});
  }
  return links;
}

// A link that is part of another is left out, unless it is declared.
std::vector<Link> Links(const Table& ours, const Table& theirs) {
  std::vector<Link> found = LinksUp(ours, theirs);
  if (ours.name == theirs.name) return found;
  for (const Link& link : LinksUp(theirs, ours))
    found.push_back({link.theirs, link.ours, link.is_declared});
  std::multimap<std::string, std::string> entities;
  for (const std::string& column : theirs.columns())
    entities.emplace(Entity(theirs, column), column);
  entities.erase("");
  for (const std::string& column : ours.columns()) {
    for (auto [at, end] = entities.equal_range(Entity(ours, column)); at != end; ++at) {
      found.push_back({{column}, {at->second}});
    }
  }
  std::ranges::stable_sort(found, std::greater(), [](const Link& link) {
    return std::pair(link.is_declared, link.ours.size());
  });
  std::vector<Link> links;
  for (const Link& link : found) {
    const auto covers = [&](const Link& kept) {
      return std::ranges::includes(kept.Pairs(), link.Pairs());
    };
    if (link.is_declared || std::ranges::none_of(links, covers)) links.push_back(link);
  }
  return links;
}

class JoinDescriber {
 public:
  explicit JoinDescriber(const Tables& tables) : tables_(tables) {}

  Json Describe(const Table& ours, const Table& theirs, const Link& link) {
    const std::string other = ours.name == theirs.name ? "parent" : theirs.name;
    std::vector<std::string> terms;
    for (std::size_t i = 0; i < link.ours.size(); ++i) {
      terms.push_back(Str("{}.{} = {}.{}", ours.name, tables_.Spell({link.ours[i]}), other,
                          tables_.Spell({link.theirs[i]})));
    }
    const std::int64_t our_repeats = CountRepeatedKeys(ours, link.ours, ours.name, terms);
    const std::int64_t their_repeats = CountRepeatedKeys(theirs, link.theirs, other, terms);
    std::string advice;
    if (our_repeats > 0 && their_repeats > 0) {
      advice =
          Str("It repeats rows of both: {} repeat in {}, and {} in {}. First aggregate or "
              "deduplicate one side to a row for each key.",
              Counted(our_repeats, "key"), ours.name, Grouped(their_repeats), other);
    } else if (our_repeats > 0 || their_repeats > 0) {
      advice = Str("Sum, count or average only values of {}: it repeats rows of {}.",
                   our_repeats > 0 ? ours.name : other, our_repeats > 0 ? other : ours.name);
    } else {
      advice = "It repeats no row.";
    }
    return {{"table", other == theirs.name ? other : theirs.name + " AS parent"},
            {"on", Join(terms, " AND ")},
            {"cardinality",
             Str("{}-to-{}", our_repeats > 0 ? "many" : "one", their_repeats > 0 ? "many" : "one")},
            {"safe", their_repeats == 0},
            {"basis", link.is_declared ? "declared" : "column names"},
            {"advice", advice}};
  }

 private:
  // An SCD 2 table that is joined by its business key also gets a term for its current rows.
  std::int64_t CountRepeatedKeys(const Table& table, const Columns& key, const std::string& alias,
                                 std::vector<std::string>& terms) {
    const bool is_history =
        table.history_key.size() == key.size() && HasNames(table.history_key, key);
    const std::string where = is_history ? "__END_AT IS NULL" : "";
    if (is_history) terms.push_back(Str("{}.{}", alias, where));
    const auto [at, is_new] = repeats_.try_emplace({table.name, key});
    if (is_new)
      at->second = tables_.Check(table, {.key = key, .where = where, .examples = 0}).duplicate_keys;
    return at->second;
  }

  const Tables& tables_;
  std::map<std::pair<std::string, Columns>, std::int64_t> repeats_;
};

}  // namespace

Json DescribeJoins(const Tables& tables, const Table& table,
                   std::chrono::steady_clock::time_point deadline) {
  McpOptions options = tables.options();
  options.resources = tables.context().resources();
  options.resources.cancelled = [deadline] { return std::chrono::steady_clock::now() > deadline; };
  const Tables with_deadline(options);
  std::vector<query::LakeEntry> entries = with_deadline.lake().List();
  std::ranges::stable_partition(entries, [&](const query::LakeEntry& entry) {
    return std::ranges::count(table.references, tables.Spell(entry.name), &Reference::parent) > 0;
  });
  JoinDescriber describer(with_deadline);
  Json joins = Json::array();
  bool is_complete = true;
  for (const query::LakeEntry& entry : entries) {
    try {
      with_deadline.context().CheckCancelled();
      const Table other = entry.name == table.entry.name ? table : with_deadline.Open(entry);
      for (const Link& link : Links(table, other)) {
        is_complete &= joins.size() < kMaxJoins;
        if (joins.size() < kMaxJoins) joins.push_back(describer.Describe(table, other, link));
      }
    } catch (const Error&) {
      // Neither the deadline nor a damaged neighbour keeps this table from being described.
      is_complete = false;
    }
  }
  return {{"joins", joins}, {"joins_complete", is_complete}};
}

}  // namespace lakekey::mcp
