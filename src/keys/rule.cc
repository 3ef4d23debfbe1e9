#include "lakekey/rule.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace lakekey {
namespace {

// Takes `word` off the end of `text`, if it stands there after a space.
bool TakeLastWord(std::string_view& text, std::string_view word) {
  const std::size_t space = text.find_last_of(" \t\r\n");
  if (space == std::string_view::npos || !EqualsIgnoreCase(text.substr(space + 1), word)) {
    return false;
  }
  text = Trim(text.substr(0, space));
  return true;
}

OrderTerm ParseOrderTerm(std::string_view text) {
  OrderTerm term;
  std::string_view rest = text;
  const bool first = TakeLastWord(rest, "first");
  if ((first || TakeLastWord(rest, "last")) && TakeLastWord(rest, "nulls")) {
    term.nulls_first = first;
    text = rest;
  }
  term.descending = TakeLastWord(text, "desc");
  if (!term.descending) TakeLastWord(text, "asc");
  term.expression = text;
  return term;
}

// The text of `order[at]`. It keeps the direction's words from the written term that it was, before
// it was renamed or others were removed.
std::string TermText(const Rule& rule, std::size_t at, bool with_direction) {
  const OrderTerm& term = rule.order[at];
  const std::string& given = term.expression;
  const bool reads_back = SplitList(given).size() == 1 && ParseOrderTerm(given).expression == given;
  std::string expression = reads_back ? given : Quote(given, '"');
  if (!with_direction) return expression;
  const std::vector<std::string> items = SplitList(rule.written.order_by);
  for (std::size_t i = 0; i < items.size(); ++i) {
    const OrderTerm old = ParseOrderTerm(items[i]);
    const bool is_same = items.size() == rule.order.size() ? i == at : old.expression == given;
    if (is_same && old.descending == term.descending && old.nulls_first == term.nulls_first)
      return expression + items[i].substr(old.expression.size());
  }
  return expression + (term.descending ? " desc" : "") + (term.nulls_first ? " nulls first" : "");
}

std::string PreferenceText(const Preference& now, const Rule& old) {
  if (old.prefer && old.prefer->values == now.values) {
    if (old.prefer->column == now.column) return old.written.prefer;
    return Str("{}{}", now.column, Trim(old.written.prefer).substr(old.prefer->column.size()));
  }
  std::vector<std::string> values = now.values;
  for (std::string& value : values) value = Quote(value, '\'');
  return Str("{}={}", now.column, Join(values, ","));
}

}  // namespace

std::string ToString(Ties ties) { return Rule::TiesWords()[static_cast<std::size_t>(ties)]; }

Rule Rule::Latest(const std::vector<std::string>& columns) {
  Rule rule;
  for (const std::string& column : columns) rule.order.push_back({column, true});
  return rule;
}

Rule Rule::Parse(const RuleText& text) {
  RefuseIf(!text.latest.empty() && !text.order_by.empty(),
           "`--latest` and `--order-by` both give an order",
           "use one of them: `--latest c,d` means `--order-by 'c desc, d desc'`");
  Rule rule{.written = text};
  if (!text.prefer.empty()) {
    const std::size_t equals = text.prefer.find('=');
    Preference& parsed = rule.prefer.emplace();
    parsed.column = Trim(text.prefer.substr(0, equals));
    if (equals != std::string::npos) parsed.values = SplitList(text.prefer.substr(equals + 1));
    if (equals == 0 || parsed.values.empty()) {
      throw Error(ErrorKind::kUsage, Msg("cannot read `--prefer` \"{}\"", text.prefer),
                  Msg("give a column and its values, best first: `--prefer source=crm,erp`"));
    }
    for (std::string& value : parsed.values) value = Unquote(value);
  }
  const bool is_latest = !text.latest.empty();
  const std::string& list = is_latest ? text.latest : text.order_by;
  for (const std::string& item : SplitList(list)) {
    OrderTerm& term = rule.order.emplace_back(ParseOrderTerm(item));
    if (term.expression.empty() || (is_latest && term.expression != item)) {
      throw Error(
          ErrorKind::kUsage, Str("cannot read the order \"{}\"", list),
          Msg("write `--latest c,d`, or with directions `--order-by 'c desc, d nulls first'`"));
    }
    term.descending |= is_latest;
  }
  if (text.ties.empty()) return rule;
  const auto word = FindName(TiesWords(), text.ties);
  if (!word) throw Error(ErrorKind::kUsage, "its ties are unknown");
  rule.ties = static_cast<Ties>(*word);
  return rule;
}

RuleText Rule::Text() const {
  const Rule old = Parse(written);
  RuleText text{prefer ? PreferenceText(*prefer, old) : "", written.latest, written.order_by,
                ties ? ToString(*ties) : ""};
  if (order == old.order) return text;
  const bool is_latest =
      written.order_by.empty() && std::ranges::all_of(order, [](const OrderTerm& term) {
        return term.descending && !term.nulls_first;
      });
  std::vector<std::string> items;
  items.reserve(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) items.push_back(TermText(*this, i, !is_latest));
  text.latest = is_latest ? Join(items, ",") : "";
  text.order_by = is_latest ? "" : Join(items, ",");
  return text;
}

}  // namespace lakekey
