#include "sql/postgres/analyzer/block.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/lexer.h"
#include "sql/postgres/common_type.h"

namespace lakekey::sql::postgres {
namespace {

constexpr const char* kWrapperAlias = "\"#q\"";

// The names of the columns, and then of their display scales.
std::vector<std::string> QuotedNames(const std::vector<OutputColumn>& columns, std::size_t count) {
  UniqueNames unique;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < count; ++i) names.push_back(QuoteName(unique.Add(columns[i].name)));
  for (std::size_t i = 0; i < count; ++i) {
    if (columns[i].value.display_scale.empty()) continue;
    names.push_back(QuoteName(unique.Add(Str("#scale{}", i + 1))));
  }
  if (names.empty()) names.emplace_back("\"#none\"");
  return names;
}

std::string SelectList(const Block& block, bool has_names) {
  Values values;
  for (std::size_t i = 0; i < block.width; ++i) values.push_back({block.items[i].value.sql});
  for (std::size_t i = 0; i < block.width; ++i) {
    const std::string& scale = block.items[i].value.display_scale;
    if (!scale.empty()) values.push_back({scale});
  }
  if (values.empty()) values.push_back({"true"});
  if (has_names) {
    const std::vector<std::string> names = QuotedNames(block.items, block.width);
    for (std::size_t i = 0; i < values.size(); ++i) values[i].sql += " AS " + names[i];
  }
  return JoinSql(values);
}

std::string SortTerm(const Block& block, std::size_t item) {
  const Value& value = block.items[item].value;
  std::string key = Key(value);
  if (item < block.width && key == value.sql) return std::to_string(item + 1);
  return value.IsConstant() ? "CAST(0 AS INTEGER)" : key;
}

std::string DistinctClause(const Block& block) {
  std::vector<std::size_t> items = block.distinct_on;
  if (block.is_distinct) {
    const bool is_plain = std::ranges::all_of(block.items, [](const OutputColumn& item) {
      return IsOwnKey(item.value) && item.value.display_scale.empty();
    });
    if (is_plain) return "DISTINCT ";
    items.resize(block.width);
    std::iota(items.begin(), items.end(), 0);
  }
  if (items.empty()) return "";
  return Str("DISTINCT ON ({}) ",
             Join(Map(items, [&](std::size_t item) { return SortTerm(block, item); })));
}

}  // namespace

Block Block::Over(std::string query, const std::vector<OutputColumn>& columns) {
  Exposure exposure = Expose(kWrapperAlias, columns);
  Block block{.items = std::move(exposure.columns),
              .width = columns.size(),
              .body = Str(" FROM ({}) AS {}{}", query, kWrapperAlias, exposure.name_list),
              .inner = std::move(query)};
  block.unchanged = SelectList(block, false) + block.body;
  return block;
}

std::string Block::Render() const {
  const bool adds_clauses =
      !with.empty() || is_distinct || !distinct_on.empty() || !order.empty() || !limit.empty();
  if (!inner.empty() && !adds_clauses && SelectList(*this, false) + body == unchanged) return inner;
  std::string sql =
      Str("{}SELECT {}{}{}", with, DistinctClause(*this), SelectList(*this, true), body);
  for (const Ordering& key : order) {
    sql += Str("{}{}{}{}", &key == order.data() ? " ORDER BY " : ", ", SortTerm(*this, key.item),
               key.is_descending ? " DESC" : "", key.nulls_first ? " NULLS FIRST" : "");
  }
  CheckSize(sql.size());
  return sql + limit;
}

void Block::Wrap() {
  const std::size_t shown = std::exchange(width, items.size());
  std::vector<Ordering> keys = order;
  if (limit.empty() && distinct_on.empty()) order.clear();
  Block outer = Over(Render(), items);
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].value.type.Is(Kind::kUnknown)) outer.items[i] = items[i];
  }
  outer.width = shown;
  outer.order = std::move(keys);
  *this = std::move(outer);
}

void Block::Loosen() {
  const auto is_sorted_once = [&](const Ordering& key) {
    const Value& value = items[key.item].value;
    return key.item < width && (value.IsVolatile() || value.HasSubquery());
  };
  if (is_distinct || !distinct_on.empty() || std::ranges::any_of(order, is_sorted_once)) Wrap();
  for (Ordering& key : order) {
    if (key.item >= width) continue;
    OutputColumn copy = items[key.item];
    key.item = items.size();
    items.push_back(std::move(copy));
  }
}

void Block::ResolveUnknowns(Environment& environment) {
  for (OutputColumn& item : items) {
    if (item.value.type.Is(Kind::kUnknown)) item.value = Cast(item.value, Kind::kText, environment);
  }
}

std::vector<OutputColumn> Block::Columns() const {
  return {items.begin(), items.begin() + static_cast<std::ptrdiff_t>(width)};
}

Exposure Expose(const std::string& alias, const std::vector<OutputColumn>& columns) {
  const std::vector<std::string> names = QuotedNames(columns, columns.size());
  Exposure exposure{.name_list = Str("({})", Join(names))};
  std::size_t next_scale = columns.size();
  for (const OutputColumn& column : columns) {
    Value value{Str("{}.{}", alias, names[exposure.columns.size()]), column.value.type};
    if (!column.value.display_scale.empty()) {
      value.display_scale = Str("{}.{}", alias, names[next_scale++]);
    }
    exposure.columns.push_back({column.name, std::move(value)});
  }
  return exposure;
}

std::string UniqueNames::Add(const std::string& name) {
  std::string unique = name;
  while (!suffixes_.try_emplace(Lower(unique)).second) {
    unique = Str("{}_{}", name, ++suffixes_[Lower(name)]);
  }
  return unique;
}

bool UniqueNames::Has(const std::string& name) const { return suffixes_.contains(Lower(name)); }

}  // namespace lakekey::sql::postgres
