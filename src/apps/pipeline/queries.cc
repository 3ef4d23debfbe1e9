#include "apps/pipeline/queries.h"

#include <algorithm>

#include "base/text.h"
#include "sql/functions.h"
#include "sql/spark/functions.h"

namespace lakekey::pipeline {
namespace {

bool IsSubquery(const Span& span, std::size_t token) {
  if (!span.At(token).Is("(")) return false;
  while (span.At(token).Is("(")) ++token;
  return IsAny(span.At(token), {"SELECT", "WITH", "FROM", "TABLE"});
}

// Follows the rows of streams through a query.
class IncrementFinder {
 public:
  explicit IncrementFinder(const Query& query) {
    for (const Source& source : query.sources) {
      if (source.is_stream) streams_.push_back(source.span.begin);
    }
    if (!streams_.empty() && !query.is_from_item) Whole(query.span, true);
  }

  Increment found;

 private:
  bool HasStream(const Span& span) const {
    return std::ranges::any_of(streams_,
                               [&](std::size_t at) { return at >= span.begin && at < span.end; });
  }

  void RequireAllRows(std::string reason) {
    if (found.kind != Increment::Kind::kWhole) found = {Increment::Kind::kWhole, std::move(reason)};
  }

  // Returns what follows the WITH clause.
  Span CommonTables(const Span& span) {
    Cursor in(span);
    if (!in.Take("WITH")) return span;
    in.Take("RECURSIVE");
    do {
      const std::string name = in.Name("a name");
      if (in.Sees("(") && !IsSubquery(span, in.at())) in.Bracketed();
      in.Take("AS");
      const Span body = in.Bracketed();
      if (!HasStream(body)) continue;
      Whole(body, false);
      for (std::size_t i = in.at(); i < span.end; ++i) {
        if (EqualsIgnoreCase(span.At(i).value, name) && !span.At(i + 1).Is(".") &&
            IsAny(span.At(i - 1), {"FROM", "JOIN", ",", "TABLE"}))
          streams_.push_back(i);
      }
    } while (in.Take(","));
    return in.Rest();
  }

  void Whole(const Span& span, bool is_outermost) {
    const std::vector<Span> branches = CommonTables(span.Bare()).Split("UNION");
    for (Span branch : branches) {
      if (branch.begin > branches.front().begin) {
        if (!branch.At(branch.begin).Is("ALL")) return RequireAllRows("UNION");
        ++branch.begin;
      }
      if (!HasStream(branch)) return RequireAllRows("a UNION ALL with a table that is no stream");
      const bool is_alone = is_outermost && branches.size() == 1;
      branch.Bare().begin > branch.begin ? Whole(branch, is_alone) : Block(branch, is_alone);
    }
  }

  void Block(const Span& block, bool is_outermost) {
    const std::size_t from = block.Find({"FROM"});
    const std::size_t where = block.Find({"WHERE"});
    int streams = 0;
    bool is_optional = false;  // The item that comes next is joined with LEFT, SEMI or ANTI.
    for (std::size_t i = block.begin; i < block.end; ++i) {
      const Token& token = block.At(i);
      const bool is_subquery = IsSubquery(block, i);
      const Span item = block.Part(i, (is_subquery ? block.script->Closing(i) : i) + 1);
      if (HasStream(item)) {
        if (is_subquery) Whole(item, false);
        if (++streams > 1) RequireAllRows("a join of streams");
        if (is_optional || i < from || i > where)
          RequireAllRows("a stream that other rows look up");
      } else if (is_outermost && i == block.begin + 1 && token.Is("DISTINCT")) {
        if (found.kind == Increment::Kind::kRowByRow) found.kind = Increment::Kind::kDistinct;
      } else if (CombinesRows(block, i)) {
        RequireAllRows(token.Is("OVER")    ? "a window"
                       : token.Is("GROUP") ? "GROUP BY"
                                           : token.value);
      } else if (token.Is("JOIN")) {
        const Token& kind = block.At(i - (block.At(i - 1).Is("OUTER") ? 2 : 1));
        is_optional = IsAny(kind, {"LEFT", "SEMI", "ANTI", "FULL"});
        if (streams > 0 && IsAny(kind, {"RIGHT", "FULL"})) RequireAllRows("an outer join");
      }
      i = item.end - 1;
    }
  }

  std::vector<std::size_t> streams_;
};

}  // namespace

Increment IncrementOf(const Query& query) { return IncrementFinder(query).found; }

bool IsWhole(const Flow& flow) {
  return !flow.once && IncrementOf(flow.query).kind == Increment::Kind::kWhole;
}

bool CombinesRows(const Span& span, std::size_t token) {
  const Token& word = span.At(token);
  const Token& next = span.At(token + 1);
  if (word.kind != TokenKind::kWord || span.At(token - 1).Is(".")) return false;
  if (IsAny(word,
            {"OVER", "HAVING", "QUALIFY", "LIMIT", "INTERSECT", "MINUS", "PIVOT", "TABLESAMPLE"}) ||
      (word.Is("GROUP") && next.Is("BY")) || (word.Is("DISTINCT") && !next.Is("FROM")) ||
      (word.Is("OFFSET") && next.kind == TokenKind::kNumber) ||
      (word.Is("EXCEPT") && !span.At(token - 1).Is("*"))) {
    return true;
  }
  return next.Is("(") && sql::spark::Has(sql::spark::AggregateFunctions(), Lower(word.text));
}

bool IsVolatile(const Span& span) {
  for (std::size_t i = span.begin; i < span.end; ++i) {
    const std::string name = Lower(span.At(i).text);
    const auto has = [&](sql::Trait trait) { return HasTrait(name, trait, Dialect::kDatabricks); };
    const bool is_called = span.At(i + 1).Is("(") || has(sql::Trait::kNeedsNoBrackets);
    if (is_called && (has(sql::Trait::kVolatile) || has(sql::Trait::kReadsClock) ||
                      (name == "unix_timestamp" && span.At(i + 2).Is(")")))) {
      return true;
    }
  }
  return false;
}

}  // namespace lakekey::pipeline
