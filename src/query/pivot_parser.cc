#include "query/pivot_parser.h"

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/desugar.h"
#include "sql/duckdb/parser.h"
#include "sql/lexer.h"

namespace lakekey::query {
namespace {

// With a number, the one value of a list that is still to be found.
constexpr const char* kUnlistedMark = "lakekey unlisted ";

// The token after this one, or after the brackets that it opens.
std::size_t NextOutside(const std::vector<sql::Token>& tokens, std::size_t at) {
  for (int depth = 0; tokens[at].kind != sql::TokenKind::kEnd;) {
    depth += static_cast<int>(sql::IsAny(tokens[at], {"(", "[", "{"}));
    depth -= static_cast<int>(sql::IsAny(tokens[at++], {")", "]", "}"}));
    if (depth == 0) break;
  }
  return at;
}

// The tokens outside brackets from `at` to the end of a PIVOT's ON and USING.
std::vector<std::size_t> ClauseTokens(const std::vector<sql::Token>& tokens, std::size_t at) {
  std::vector<std::size_t> found;
  for (; tokens[at].kind != sql::TokenKind::kEnd; at = NextOutside(tokens, at)) {
    if (sql::IsAny(tokens[at],
                   {")", ";", "group", "order", "limit", "union", "except", "intersect"}))
      break;
    found.push_back(at);
  }
  return found;
}

// The offsets at which an expression of a PIVOT's ON ends without IN.
std::vector<std::size_t> FindUnlisted(const std::string& text) {
  const std::vector<sql::Token> tokens = sql::Tokenize(text, Dialect::kDuckDb);
  const auto is = [&](const char* word) {
    return [&tokens, word](std::size_t at) { return tokens[at].Is(word); };
  };
  std::vector<std::size_t> offsets;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (!sql::IsAny(tokens[i], {"pivot", "pivot_wider"})) continue;
    // The standard's PIVOT (... FOR ...) always has a list.
    if (tokens[i + 1].Is("(") && std::ranges::any_of(ClauseTokens(tokens, i + 2), is("for")))
      continue;
    const std::vector<std::size_t> clause = ClauseTokens(tokens, i + 1);
    // An earlier ON is a join's.
    const auto first = std::find_if(clause.rbegin(), clause.rend(), is("on")).base();
    if (first == clause.begin()) continue;
    const auto last = std::find_if(first, clause.end(), is("using"));
    for (auto entry = first; entry != last;) {
      const auto end = std::find_if(entry, last, is(","));
      if (entry != end && std::none_of(entry, end, is("in")))
        offsets.push_back(tokens[NextOutside(tokens, *(end - 1)) - 1].end());
      entry = end == last ? last : end + 1;
    }
  }
  std::ranges::sort(offsets, std::greater());
  return offsets;
}

struct UnlistedValues {
  std::string mark;
  Node query;  // Of one column, named v.
};

// Finds a list that depends on no other.
std::optional<UnlistedValues> FirstUnlisted(const Node& node) {
  std::optional<UnlistedValues> found;
  std::vector<Node> withs;
  for (const Node& with : node.All(Part::kWith)) {
    found = FirstUnlisted(with);
    if (found) break;
    withs.push_back(with);
  }
  sql::ForEachChild(node, [&](const Node& child) {
    if (!found && child.kind != NodeKind::kCommonTable) found = FirstUnlisted(child);
  });
  if (found && !withs.empty()) {
    found->query =
        sql::MakeSelect({Node{NodeKind::kStar}}, sql::MakeDerivedTable(found->query, "q"));
    found->query.parts[Part::kWith] = std::move(withs);
  }
  if (found || node.kind != NodeKind::kPivot) return found;
  for (const Node& column : node.All(Part::kGroups)) {
    const Node& entry = column.Get(Part::kItems);
    if (column.operands.size() == 1 && entry.operands.size() == 1 &&
        entry[0].text.starts_with(kUnlistedMark)) {
      return {{entry[0].text, sql::MakeSelect({sql::Aliased(column[0], "v")}, node[0])}};
    }
  }
  return std::nullopt;
}

}  // namespace

Node PivotParser::Parse(std::string sql) {
  if (!Contains(Lower(sql), "pivot")) return sql::ParseQuery(connection_, sql);
  const std::vector<std::size_t> offsets = FindUnlisted(sql);
  for (const std::size_t offset : offsets) {
    constexpr int kMaxLists = 32;
    if (++lists_made_ > kMaxLists) {
      throw sql::SqlError(Str("more than {} PIVOT columns do not list their values", kMaxLists),
                          "list them with IN, and see that no view uses itself");
    }
    sql.insert(offset, Str(" IN ('{}{}')", kUnlistedMark, offset));
  }
  Node query = sql::ParseQuery(connection_, sql);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    std::optional<UnlistedValues> unlisted = FirstUnlisted(query);
    if (!unlisted) throw sql::SqlError("this PIVOT must list its values", "add IN (...)");
    sql = ReplaceAll(sql, sql::QuoteText(unlisted->mark), ListValues(unlisted->query));
    query = sql::ParseQuery(connection_, sql);
  }
  return query;
}

std::string PivotParser::ListValues(const Node& query) {
  const Node distinct = sql::Fill(
      connection_, "SELECT DISTINCT v::VARCHAR FROM _1 q WHERE v IS NOT NULL ORDER BY 1", {query});
  std::vector<std::string> values;
  prepare_(distinct).Run([&](const BatchPtr& batch) {
    const ArrayPtr column = batch->column(0);
    for (std::int64_t i = 0; i < column->length(); ++i)
      values.push_back(sql::QuoteText(static_cast<const arrow::StringArray&>(*column).GetView(i)));
    return values.size() <= kMaxPivotColumns;
  });
  if (values.empty() || values.size() > kMaxPivotColumns) {
    throw sql::SqlError(values.empty()
                            ? "a PIVOT finds no value to make a column of"
                            : Str("a PIVOT finds more than {} values", Grouped(kMaxPivotColumns)),
                        "list its values with IN");
  }
  return Join(values);
}

}  // namespace lakekey::query
