#include "apps/pipeline/queries.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sql/functions.h"
#include "sql/spark/functions.h"
#include "sql/spark/translate.h"

namespace lakekey::pipeline {
namespace {

bool StartsClause(const Token& token) {
  return IsAny(token,
               {"WHERE",   "GROUP",   "HAVING",    "QUALIFY",    "WINDOW",     "ORDER",  "LIMIT",
                "OFFSET",  "UNION",   "EXCEPT",    "MINUS",      "INTERSECT",  "JOIN",   "INNER",
                "LEFT",    "RIGHT",   "FULL",      "CROSS",      "NATURAL",    "SEMI",   "ANTI",
                "ON",      "USING",   "PIVOT",     "UNPIVOT",    "LATERAL",    "SELECT", "SORT",
                "CLUSTER", "VERSION", "TIMESTAMP", "DISTRIBUTE", "TABLESAMPLE"});
}

bool IsAlias(const Token& token) { return token.IsName() && !StartsClause(token); }

std::string Literal(Cursor& in) {
  if (in.Peek().kind == TokenKind::kString || in.Peek().kind == TokenKind::kNumber)
    return in.Next().value;
  if (!in.SeesAny({"TRUE", "FALSE"})) in.Expected("a string, a number, true or false");
  return Lower(in.Next().value);
}

void ReadFiles(Cursor& in, Source& source) {
  const bool is_older = in.Next().Is("cloud_files");
  source.is_stream |= is_older;
  Cursor arguments(in.Bracketed());
  if (arguments.Peek().kind != TokenKind::kString || arguments.Peek().value.empty())
    arguments.Expected("a path in quotes");
  source.files = arguments.Next().value;
  if (is_older && arguments.Take(",")) source.options["format"] = Literal(arguments);
  if (is_older && arguments.Take(", map")) {
    for (Cursor pairs(arguments.Bracketed()); !pairs.AtEnd(); pairs.Take(",")) {
      const std::string name = Lower(Literal(pairs));
      pairs.Expect(",");
      source.options[name.substr(name.rfind('.') + 1)] = Literal(pairs);
    }
  }
  while (arguments.Take(",")) {
    const std::string name = Lower(arguments.Name("an option's name"));
    if (!arguments.Take("= >")) arguments.Expect("=>");
    source.options[name.substr(name.rfind('.') + 1)] = Literal(arguments);
  }
  arguments.ExpectEnd();
}

// A name, or a format and a path as in csv.`orders.csv`.
void ReadName(Cursor& in, Source& source) {
  const std::size_t begin = in.at();
  if (in.SeesAny({"parquet", "csv", "json"}) && in.Peek(1).Is(".") &&
      in.Peek(2).kind == TokenKind::kQuotedName && !in.Peek(3).Is(".")) {
    const std::vector<std::string> parts = in.Dotted("a path");
    source.options["format"] = parts.front();
    source.files = parts.back();
  } else {
    source.name.parts = in.Dotted("a table's name");
  }
  source.name.span = in.Since(begin);
}

// STREAM and read_files are not part of the query language, so they are found here.
std::optional<Source> ReadSpecial(const Query& query, std::size_t token) {
  const Span& span = query.span;
  Cursor in(span.Part(token, span.end));
  const Token& before = span.At(token - 1);
  const bool follows_from = IsAny(before, {"FROM", "JOIN"}) ||
                            (query.is_from_item && token == span.begin) ||
                            (before.Is("(") && IsAny(span.At(token - 2), {"FROM", "JOIN"}));
  if (!follows_from && !before.Is(",")) return std::nullopt;
  Source source{.is_stream = in.Sees("STREAM (") || (follows_from && in.Sees("STREAM") &&
                                                     IsAlias(in.Peek(1)) && !in.Peek(1).Is("AS"))};
  if (!source.is_stream && !sql::spark::SeesFileReader(in)) return std::nullopt;
  if (source.is_stream) in.Next();
  const auto read = [&](Cursor& from) {
    if (!sql::spark::SeesFileReader(from) && from.Peek(1).Is("("))
      from.Refuse(from.Peek().value, "read a table or read_files; lakekey stream reads Kafka");
    sql::spark::SeesFileReader(from) ? ReadFiles(from, source) : ReadName(from, source);
  };
  if (in.Sees("(")) {
    Cursor inner(in.Bracketed());
    read(inner);
    inner.ExpectEnd();
  } else {
    read(in);
  }
  for (const std::size_t ahead : {0, 1, 2}) {
    if (in.Peek(ahead).Is("WATERMARK") && in.Peek(ahead + 2).Is("DELAY"))
      in.Refuse("WATERMARK", "leave it out; lakekey stream removes duplicates within a window");
  }
  source.span = in.Since(token);
  return source;
}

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

  void Need(std::string reason) {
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
        if (!branch.At(branch.begin).Is("ALL")) return Need("UNION");
        ++branch.begin;
      }
      if (!HasStream(branch)) return Need("a UNION ALL with a table that is no stream");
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
        if (++streams > 1) Need("a join of streams");
        if (is_optional || i < from || i > where) Need("a stream that other rows look up");
      } else if (is_outermost && i == block.begin + 1 && token.Is("DISTINCT")) {
        if (found.kind == Increment::Kind::kRowByRow) found.kind = Increment::Kind::kDistinct;
      } else if (CombinesRows(block, i)) {
        Need(token.Is("OVER") ? "a window" : token.Is("GROUP") ? "GROUP BY" : token.value);
      } else if (token.Is("JOIN")) {
        const Token& kind = block.At(i - (block.At(i - 1).Is("OUTER") ? 2 : 1));
        is_optional = IsAny(kind, {"LEFT", "SEMI", "ANTI", "FULL"});
        if (streams > 0 && IsAny(kind, {"RIGHT", "FULL"})) Need("an outer join");
      }
      i = item.end - 1;
    }
  }

  std::vector<std::size_t> streams_;
};

}  // namespace

Rewritten::Rewritten(const Query& query, std::vector<Edit> edits) : span_(query.span) {
  std::ranges::sort(edits, {}, [](const Edit& edit) { return edit.span.begin; });
  std::size_t done = span_.offset();
  const auto copy = [&](std::size_t end) {
    pieces_.push_back({sql_.size(), done, true});
    sql_.append(span_.script->text(), done, end - done);
  };
  pieces_.push_back({0, done});
  if (query.is_from_item) sql_ = "SELECT * FROM ";
  for (const Edit& edit : edits) {
    copy(edit.span.offset());
    pieces_.push_back({sql_.size(), edit.span.offset()});
    sql_ += edit.text;
    done = span_.At(edit.span.end - 1).end();
  }
  copy(span_.empty() ? done : span_.At(span_.end - 1).end());
}

std::size_t Rewritten::Origin(std::size_t offset) const {
  const Piece& piece = *std::prev(std::ranges::upper_bound(pieces_, offset, {}, &Piece::at));
  return piece.origin + (piece.is_copy ? offset - piece.at : 0);
}

void Rewritten::Blame(const std::function<void()>& step) const {
  span_.Blame([&] {
    try {
      step();
    } catch (const DialectError& error) {
      throw PlacedError(error.kind(), span_.script->Place(Origin(error.position().offset)),
                        error.reason(), error.hint());
    }
  });
}

Query ReadQuery(const Span& span, bool is_from_item, const std::vector<std::string>& scope) {
  Query query{span, is_from_item};
  std::vector<Edit> edits;
  for (std::size_t i = span.begin; i < span.end; ++i) {
    std::optional<Source> source = ReadSpecial(query, i);
    if (!source) continue;
    i = source->span.end - 1;
    edits.push_back({source->span, "`source`"});
    query.sources.push_back(*std::move(source));
  }
  const Rewritten plain(query, edits);
  std::vector<sql::spark::TableUse> uses;
  plain.Blame([&] { uses = sql::spark::TablesIn(plain.sql()); });
  const std::vector<Token>& tokens = span.script->tokens();
  for (const sql::spark::TableUse& use : uses) {
    const std::size_t token =
        std::ranges::lower_bound(tokens, plain.Origin(use.position.offset), {},
                                 [](const Token& each) { return each.position.offset; }) -
        tokens.begin();
    if (std::ranges::any_of(edits, [&](const Edit& edit) { return edit.span.begin == token; }))
      continue;
    Cursor in(span.Part(token, span.end));
    Source& source = query.sources.emplace_back();
    ReadName(in, source);
    source.span = source.name.span;
  }
  for (Source& source : query.sources) {
    source.name.scope = scope;
    source.has_metadata = !source.files.empty() && Mentions(span, "_metadata");
    source.has_alias = IsAlias(span.At(source.span.end));
  }
  std::ranges::sort(query.sources, {}, [](const Source& source) { return source.span.begin; });
  return query;
}

Increment IncrementOf(const Query& query) { return IncrementFinder(query).found; }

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

bool Mentions(const Span& span, std::string_view name) {
  for (std::size_t i = span.begin; i < span.end; ++i) {
    if (span.At(i).IsName() && EqualsIgnoreCase(span.At(i).value, name)) return true;
  }
  return false;
}

}  // namespace lakekey::pipeline
