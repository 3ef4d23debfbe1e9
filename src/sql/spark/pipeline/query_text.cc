#include "sql/spark/pipeline/query_text.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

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
  if (in.SeesAny({"parquet", "csv", "json", "avro"}) && in.Peek(1).Is(".") &&
      in.Peek(2).kind == TokenKind::kQuotedName && !in.Peek(3).Is(".")) {
    const std::vector<std::string> parts = in.Dotted("a path");
    source.options["format"] = parts.front();
    source.files = parts.back();
  } else {
    source.name.parts = in.Dotted("a table's name");
  }
  source.name.span = in.Since(begin);
}

// The read options of a stream: WITH (name [[=] value], ...). A name alone is true.
void ReadStreamOptions(Cursor& in, Source& source) {
  if (!source.is_stream || !in.Sees("WITH (")) return;
  in.Next();
  for (const Span& span : in.Bracketed().Split(",")) {
    Cursor option(span);
    const std::string name = option.Peek().kind == TokenKind::kString
                                 ? option.Next().value
                                 : option.Name("an option's name");
    const bool has_value = option.Take("=") || !option.AtEnd();
    const std::string value = has_value ? Lower(Literal(option)) : "true";
    option.ExpectEnd();
    if (EqualsIgnoreCase(name, "skipChangeCommits")) {
      if (value != "true" && value != "false")
        span.Fail(Str("{} is true or false", name), "write WITH (SKIPCHANGECOMMITS)");
      source.skips_change_commits = value == "true";
    } else if (!EqualsIgnoreCase(name, "maxFilesPerTrigger") &&
               !EqualsIgnoreCase(name, "maxBytesPerTrigger")) {
      Cursor(span).Refuse(Str("the read option {}", name),
                          "leave it out; SKIPCHANGECOMMITS skips updates and deletes");
    }
  }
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
      from.Refuse(from.Peek().value,
                  Msg("read a table or read_files; `lakekey stream` reads Kafka"));
    sql::spark::SeesFileReader(from) ? ReadFiles(from, source) : ReadName(from, source);
    ReadStreamOptions(from, source);
  };
  if (in.Sees("(")) {
    Cursor inner(in.Bracketed());
    read(inner);
    inner.ExpectEnd();
    ReadStreamOptions(in, source);
  } else {
    read(in);
  }
  for (const std::size_t ahead : {0, 1, 2}) {
    if (in.Peek(ahead).Is("WATERMARK") && in.Peek(ahead + 2).Is("DELAY"))
      in.Refuse("WATERMARK",
                Msg("leave it out; `lakekey stream` removes duplicates within a window"));
  }
  source.span = in.Since(token);
  return source;
}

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

void Rewritten::WithLocation(const std::function<void()>& step) const {
  span_.WithLocation([&] {
    try {
      step();
    } catch (const DialectError& error) {
      throw LocatedError(error.kind(), span_.script->Location(Origin(error.position().offset)),
                         error.reason(), error.advice());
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
  plain.WithLocation([&] { uses = sql::spark::TablesIn(plain.sql()); });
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

bool Mentions(const Span& span, std::string_view name) {
  for (std::size_t i = span.begin; i < span.end; ++i) {
    if (span.At(i).IsName() && EqualsIgnoreCase(span.At(i).value, name)) return true;
  }
  return false;
}

}  // namespace lakekey::pipeline
