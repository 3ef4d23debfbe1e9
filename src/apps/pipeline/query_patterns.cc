
#include <algorithm>

#include "apps/pipeline/queries.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakekey::pipeline {
namespace {

// SELECT items FROM item [WHERE ...] [GROUP BY ...] [QUALIFY ...], and whatever follows.
struct Block {
  std::vector<Span> items;
  Span from;
  Span where;
  Span group_by;
  Span qualify;
  Span rest;
};

std::optional<Block> AsBlock(const Span& span) {
  Cursor in(span.Bare());
  const auto clause = [&] {
    const Span rest = in.Rest();
    const Span found = rest.Part(
        rest.begin,
        rest.Find({"WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "SORT", "CLUSTER",
                   "DISTRIBUTE", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT", "MINUS"}));
    in = Cursor(rest.Part(found.end, rest.end));
    return found;
  };
  if (!in.Take("SELECT") || in.Sees("ALL") || in.Sees("FROM")) return std::nullopt;
  Block block{in.Until({"FROM"}, "a column").Split(",")};
  if (!in.Take("FROM")) return std::nullopt;
  block.from = clause();
  if (in.Take("WHERE")) block.where = clause();
  if (in.Take("GROUP BY")) block.group_by = clause();
  if (in.Take("QUALIFY")) block.qualify = clause();
  block.rest = in.Rest();
  return block;
}

// The alias, or `otherwise`, if nothing else is in the span.
std::optional<std::string> AsAlias(const Span& span, const std::string& otherwise) {
  if (span.empty()) return otherwise;
  const std::size_t name = span.begin + (span.At(span.begin).Is("AS") ? 1 : 0);
  if (name + 1 != span.end || !span.At(name).IsName()) return std::nullopt;
  return span.At(name).value;
}

bool ReadsOneSource(const Query& query, const Span& from, Selection& selection) {
  const auto source = std::ranges::find(query.sources, from.begin,
                                        [](const Source& each) { return each.span.begin; });
  if (source == query.sources.end()) return false;
  const auto alias = AsAlias(from.Part(source->span.end, from.end),
                             source->name.parts.empty() ? "" : source->name.parts.back());
  selection.source = &*source;
  selection.alias = alias.value_or("");
  return alias.has_value();
}

std::optional<Pick> AsPick(const Span& item, const std::string& alias) {
  Cursor in(item);
  if (in.Peek(1).Is(".") && in.Peek().IsName() && EqualsIgnoreCase(in.Peek().value, alias)) {
    in.Next();
    in.Next();
  }
  Pick pick;
  if (!in.Take("*")) {
    const auto column = AsColumn(item.Part(in.at(), in.at() + 1));
    const auto name = AsAlias(item.Part(in.at() + 1, item.end), column.value_or(""));
    if (!column || !name) return std::nullopt;
    return Pick{*column, *name};
  }
  if (in.Take("EXCEPT")) {
    for (const Span& part : in.Bracketed().Split(",")) {
      const auto column = AsColumn(part, alias);
      if (!column) return std::nullopt;
      pick.except.push_back(*column);
    }
  }
  return in.AtEnd() ? std::optional(pick) : std::nullopt;
}

// Parses a ROW_NUMBER window at the start of the span.
std::optional<Numbering> AsNumbering(const Span& span, const std::string& alias) {
  Cursor in(span);
  if (!in.Take("ROW_NUMBER ( ) OVER") || !in.Sees("( PARTITION BY")) return std::nullopt;
  const Span window = in.Bracketed();
  Numbering numbering{in.Since(span.begin)};
  const std::size_t order = window.Find({"ORDER"});
  if (order == window.end) return std::nullopt;
  for (const Span& item : window.Part(window.begin + 2, order).Split(",")) {
    const auto column = AsColumn(item, alias);
    if (!column) return std::nullopt;
    numbering.key.push_back(*column);
  }
  for (const Span& item : window.Part(order + 2, window.end).Split(",")) {
    Cursor direction(item.Part(item.Find({"ASC", "DESC", "NULLS"}), item.end));
    const auto column = AsColumn(item.Part(item.begin, direction.at()), alias);
    const bool descends = !direction.Take("ASC") && direction.Take("DESC");
    const bool nulls_first =
        direction.Take("NULLS FIRST") || (!direction.Take("NULLS LAST") && !descends);
    if (!column || !direction.AtEnd()) return std::nullopt;
    numbering.order.push_back({*column, descends, nulls_first});
  }
  return numbering;
}

bool CombinesAny(const Span& span) {
  for (std::size_t i = span.begin; i < span.end; ++i) {
    if (CombinesRows(span, i)) return true;
  }
  return false;
}

// Reads the block that names the source. Returns the name that it gives the row's number.
std::optional<std::string> ReadInner(const Query& query, const Block& block, Selection& selection) {
  if (!ReadsOneSource(query, block.from, selection) || !block.group_by.empty() ||
      !block.rest.empty()) {
    return std::nullopt;
  }
  selection.where = block.where;
  std::string number;
  std::vector<std::string> renamed;
  Picks& picks = selection.picks.emplace().emplace_back();
  bool is_plain = true;
  for (const Span& item : block.items) {
    if (auto numbering = AsNumbering(item, selection.alias); numbering && number.empty()) {
      number = AsAlias(item.Part(numbering->span.end, item.end), "").value_or("");
      if (number.empty()) return std::nullopt;
      selection.numbering = std::move(numbering);
      picks.push_back({kNumberColumn, number});
      continue;
    }
    // A generator makes its rows before they are numbered.
    if (CombinesAny(item) || Lower(item.Text()).find("explode") != std::string::npos ||
        Mentions(item, "inline") || Mentions(item, "stack")) {
      return std::nullopt;
    }
    const auto pick = AsPick(item, selection.alias);
    is_plain &= pick.has_value();
    if (pick) picks.push_back(*pick);
    if (!pick || pick->alias != pick->column) renamed.push_back(item.At(item.end - 1).value);
  }
  if (!is_plain) selection.picks.reset();
  if (!block.qualify.empty()) {
    const auto first = AsAtMostOne(block.qualify);
    if (!first) return std::nullopt;
    if (number.empty()) selection.numbering = AsNumbering(*first, selection.alias);
    if (number.empty() ? !selection.numbering || selection.numbering->span.end != first->end
                       : !IsColumn(*first, number)) {
      return std::nullopt;
    }
  }
  if (!selection.numbering) return number;
  // The window might mean the alias, or the column that it hides.
  const bool is_unclear = std::ranges::any_of(
      renamed, [&](const std::string& name) { return Mentions(selection.numbering->span, name); });
  return is_unclear ? std::nullopt : std::optional(number);
}

// The block that keeps the rows which a subquery or a common table has numbered 1.
bool ReadOuter(const Query& query, const Block& outer, const Span& inner_text,
               const std::string& alias, Selection& selection) {
  const auto inner = AsBlock(inner_text);
  const auto number = inner ? ReadInner(query, *inner, selection) : std::nullopt;
  if (!number || number->empty() || outer.where.empty()) return false;
  const std::vector<Span> conditions = Conjuncts(outer.where);
  if (std::ranges::none_of(conditions, [&](const Span& condition) {
        const auto first = AsAtMostOne(condition);
        return first && IsColumn(*first, *number, alias);
      })) {
    return false;
  }
  Picks picks;
  for (const Span& item : outer.items) {
    if (const auto pick = AsPick(item, alias)) picks.push_back(*pick);
  }
  if (conditions.size() > 1 || picks.size() < outer.items.size() || !outer.group_by.empty() ||
      !outer.qualify.empty() || !outer.rest.empty()) {
    selection.picks.reset();
  }
  if (selection.picks) selection.picks->push_back(std::move(picks));
  return true;
}

}  // namespace

std::optional<std::string> AsColumn(const Span& span, const std::string& alias) {
  std::size_t name = span.begin;
  if (span.At(name + 1).Is(".") && EqualsIgnoreCase(span.At(name).value, alias)) name += 2;
  if (name + 1 != span.end || !span.At(name).IsName() ||
      IsAny(span.At(name), {"NULL", "TRUE", "FALSE", "DISTINCT", "NOT"})) {
    return std::nullopt;
  }
  return span.At(name).value;
}

bool IsColumn(const Span& span, const std::string& name, const std::string& alias) {
  return EqualsIgnoreCase(AsColumn(span, alias).value_or(""), name);
}

std::optional<Span> AsAtMostOne(const Span& span) {
  const Span bare = span.Bare();
  if (bare.end < bare.begin + 3) return std::nullopt;
  if (bare.At(bare.begin).text == "1" && IsAny(bare.At(bare.begin + 1), {"=", "=="}))
    return bare.Part(bare.begin + 2, bare.end);
  const Token& comparison = bare.At(bare.end - 2);
  const std::string_view bound = bare.At(bare.end - 1).text;
  if ((bound == "1" && IsAny(comparison, {"=", "==", "<="})) ||
      (bound == "2" && comparison.Is("<")))
    return bare.Part(bare.begin, bare.end - 2);
  return std::nullopt;
}

std::vector<Span> Conjuncts(const Span& condition) {
  const Span bare = condition.Bare();
  if (bare.Find({"OR"}) < bare.end || bare.Find({"AND"}) == bare.end) return {bare};
  std::vector<Span> parts;
  bool is_open_range = false;
  for (const Span& part : bare.Split("AND")) {
    if (is_open_range) {
      parts.back().end = part.end;
    } else {
      std::ranges::copy(Conjuncts(part), std::back_inserter(parts));
    }
    is_open_range = part.Find({"BETWEEN"}) < part.end;
  }
  return parts;
}

std::optional<Selection> AsSelection(const Query& query) {
  if (query.sources.size() != 1) return std::nullopt;
  Selection selection{.picks = std::vector<Picks>()};
  if (query.is_from_item)
    return ReadsOneSource(query, query.span, selection) ? std::optional(selection) : std::nullopt;

  Cursor in(query.span.Bare());
  std::string name;
  Span inner;
  if (in.Sees("WITH") && in.Peek(2).Is("AS") && in.Peek(3).Is("(")) {
    in.Next();
    name = in.Next().value;
    in.Next();
    inner = in.Bracketed();
  }
  const auto outer = AsBlock(in.Rest());
  if (!outer || outer->from.empty()) return std::nullopt;
  Cursor from(outer->from);
  if (name.empty() && !from.Sees("(")) {
    // Without a filter on the number, every row is wanted, and its number too.
    const auto number = ReadInner(query, *outer, selection);
    if (!number || selection.numbering.has_value() == outer->qualify.empty()) return std::nullopt;
    return selection;
  }
  if (name.empty()) {
    inner = from.Bracketed();
  } else if (!EqualsIgnoreCase(from.Next().value, name) ||
             std::ranges::any_of(outer->items, [](auto& item) { return Mentions(item, "FROM"); }) ||
             Mentions(outer->from.Part(outer->from.end, query.span.end), "FROM")) {
    return std::nullopt;
  }
  const auto alias = AsAlias(from.Rest(), name);
  if (!alias || !ReadOuter(query, *outer, inner, *alias, selection)) return std::nullopt;
  return selection;
}

std::optional<KeyCount> AsKeyCount(const Query& query) {
  const auto block = query.is_from_item ? std::nullopt : AsBlock(query.span);
  Selection selection;
  if (!block || !ReadsOneSource(query, block->from, selection) || !block->where.empty() ||
      block->group_by.empty() || !block->qualify.empty() || !block->rest.empty()) {
    return std::nullopt;
  }
  KeyCount count{selection.source};
  for (const Span& item : block->items) {
    const bool counts = Cursor(item).Sees("count (") && item.At(item.begin + 3).Is(")") &&
                        (item.At(item.begin + 2).Is("*") || item.At(item.begin + 2).text == "1");
    const auto pick =
        counts ? Pick{kNumberColumn, AsAlias(item.Part(item.begin + 4, item.end), "").value_or("")}
               : AsPick(item, selection.alias);
    if (!pick || pick->alias.empty() || FindName(count.key, pick->column)) return std::nullopt;
    count.picks.push_back(*pick);
    if (!counts) count.key.push_back(pick->column);
  }
  if (count.key.empty() || count.picks.size() != count.key.size() + 1) return std::nullopt;
  if (EqualsIgnoreCase(block->group_by.Text(), "ALL")) return count;
  std::vector<std::string> grouped;
  for (const Span& item : block->group_by.Split(",")) {
    const auto position = ParseInteger(item.Text()).value_or(0);
    grouped.push_back(position > 0 && position <= std::ssize(count.picks)
                          ? count.picks[position - 1].column
                          : AsColumn(item, selection.alias).value_or(""));
  }
  if (!std::ranges::is_permutation(grouped, count.key, EqualsIgnoreCase)) return std::nullopt;
  return count;
}

}  // namespace lakekey::pipeline
