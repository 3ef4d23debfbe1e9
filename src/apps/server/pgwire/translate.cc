#include "apps/server/pgwire/translate.h"

#include "apps/server/pgwire/parameters.h"
#include "apps/server/pgwire/wire.h"
#include "base/error.h"

namespace lakekey::serve {
namespace {

using sql::Fragment;

bool IsString(const Token& token) { return token.kind == TokenKind::kString; }

Tokens WithoutCatalogSchema(const Tokens& query) {
  Tokens kept;
  for (Cursor words(query); !words.AtEnd();) {
    std::string space = words.Peek().space;
    const auto keep = [&] { kept.emplace_back(words.Next()).space = std::exchange(space, ""); };
    if (words.Take("operator ( pg_catalog .")) {
      while (!words.Take(")")) keep();
      continue;
    }
    if (!words.Take("pg_catalog .")) words.Take("\"pg_catalog\" .");
    keep();
  }
  return kept;
}

class Translator {
 public:
  Translator(const Tokens& query, bool is_for_catalog)
      : words_(query), is_for_catalog_(is_for_catalog) {}

  std::string Run() {
    while (!words_.AtEnd()) {
      // Text is compared byte by byte anyway.
      if (words_.Take("collate default") || words_.Take("collate \"default\"")) continue;
      const bool is_type = Last().Is("::") || (Last().Is("as") && Opener(0).Is("cast"));
      out_.push_back(words_.Next());
      if (is_type) {
        TranslateType();
      } else if (IsString(Last())) {
        TranslateString();
      } else {
        TranslateOther();
      }
    }
    return sql::Spell(out_);
  }

 private:
  const Token& At(std::size_t index) const { return index < out_.size() ? out_[index] : none_; }
  const Token& Last(std::size_t back = 0) const { return At(out_.size() - 1 - back); }
  const Token& Ahead(std::size_t count = 0) const { return words_.Peek(count); }
  // A token before the innermost open bracket.
  const Token& Opener(std::size_t back) const {
    return open_.empty() ? none_ : At(open_.back() - 1 - back);
  }

  void TranslateType() {
    std::string& text = out_.back().text;
    if (is_for_catalog_ && IsAny(Last(), {"regclass", "regtype", "regproc", "regnamespace"}))
      return TranslateObjectCast();
    if (IsAny(Last(), {"name", "\"char\""})) text = "VARCHAR";
    if (Last().Is("jsonb")) text = "JSON";
    if (Ahead().Is("(")) return;
    // Without a size, DuckDB's FLOAT has 4 bytes, and its NUMERIC rounds to 3 places.
    if (Last().Is("float")) text = "DOUBLE";
    if (IsAny(Last(), {"numeric", "decimal"})) text = "DECIMAL(38,10)";
  }

  // Where the operand that ends at `last` begins: a dotted name, a call, or any of them cast.
  std::size_t OperandStart(std::size_t last) const {
    std::size_t at = last;
    while (true) {
      if (At(at).Is(")")) {
        for (int depth = 1; depth > 0 && at > 0;) {
          --at;
          depth += static_cast<int>(At(at).Is(")")) - static_cast<int>(At(at).Is("("));
        }
        if (At(at - 1).IsName() && At(at).space.empty()) --at;
      }
      if (at < 2 || !IsAny(At(at - 1), {".", "::"})) return at;
      at -= 2;
    }
  }

  // Such a value is a number that shows as a name. A name is cast to get the number, and a column
  // to show the name.
  void TranslateObjectCast() {
    const std::string type = NameOf(Last());
    const bool is_postfix = Last(1).Is("::");
    if (out_.size() < 3) return;
    out_.resize(out_.size() - 2);
    const std::size_t start = is_postfix ? OperandStart(out_.size() - 1) : open_.back() + 1;
    const bool is_name = start + 1 == out_.size() && IsString(Last());
    const std::string function = is_name ? "to_" + type : type + "_name";
    if (!is_postfix) {
      out_[start - 2].text = function;
      return;
    }
    const Token call =
        Fragment(Str("{}({})", function, sql::Spell(std::span(out_).subspan(start))));
    std::erase_if(open_, [&](std::size_t at) { return at >= start; });
    out_.resize(start);
    out_.push_back(call);
  }

  // Whether the string that has just been passed is cast to a type with this word or sign in it.
  bool IsCastTo(std::string_view word) const {
    if (!Ahead().Is("::") && !(Ahead().Is("as") && Opener(0).Is("cast"))) return false;
    std::size_t at = 1;
    while (IsAny(Ahead(at + 1), {"varying", "precision", "with", "without", "time", "zone"})) ++at;
    return Ahead(1).Is(word) || Ahead(at + 1).Is(word);
  }

  void TranslateString() {
    constexpr Oid kByteaOid = 17;
    const bool is_all_of =
        Last(1).Is("(") && IsAny(Last(2), {"any", "all", "some"}) && Ahead().Is(")");
    const std::string text = Last().value;
    const auto elements = is_all_of || IsCastTo("[") ? ParseArray(text) : std::nullopt;
    if (!elements) {
      if (!IsCastTo("bytea") && !Last(1).Is("bytea")) return;
      if (Last(1).Is("bytea")) out_.pop_back();
      out_.back() = Fragment(Literal(kByteaOid, text, false));
      return;
    }
    const std::string list = ListLiteral(*elements);
    const bool is_in =
        is_all_of && !Last(2).Is("all") && Last(3).Is("=") && !IsAny(Last(4), {"<", ">", "!"});
    if (!is_in || elements->empty()) {
      out_.back() = Fragment(Str("({})", list));
      return;
    }
    // Only bare literals take the type of what they are compared with.
    out_[out_.size() - 4].text.clear();
    out_[out_.size() - 3] = Fragment("IN");
    out_.back() = Fragment(list.substr(1, list.size() - 2));
  }

  // In DuckDB the pattern must match the whole text.
  void TranslateMatch() {
    const bool is_binary =
        IsString(Last(1)) || IsAny(Last(1), {")", "]"}) ||
        (Last(1).IsName() && !IsAny(Last(1), {"select", "where", "and", "or", "when", "then"}));
    if (!IsString(Ahead()) || Ahead(1).Is("|")) {
      if (!is_binary) return;
      throw PgError(PgError::kUnsupported,
                    Str("the pattern after {} must be a literal", Last().text),
                    "write regexp_matches(text, pattern), which gives true or false here");
    }
    const bool ignores_case = out_.back().text.ends_with('*');
    if (ignores_case) out_.back().text.pop_back();
    const std::string pattern = words_.Next().value;
    out_.push_back(
        Fragment(sql::QuoteText(Str("(?s{}).*(?:{}).*", ignores_case ? "i" : "", pattern))));
  }

  void TranslateOther() {
    if (Last().Is("(")) {
      open_.push_back(out_.size() - 1);
    } else if (Last().Is(")") && !open_.empty()) {
      open_.pop_back();
    } else if (Last().Is("similar") && Ahead().Is("to")) {
      throw PgError(PgError::kUnsupported, "SIMILAR TO is not available", "use LIKE, or ~");
    } else if (IsAny(Last(), {"numeric", "decimal", "float"}) && IsString(Ahead())) {
      const bool is_float = Last().Is("float");
      constexpr Oid kFloatOid = 701;
      constexpr Oid kNumericOid = 1700;
      out_.back() =
          Fragment(Literal(is_float ? kFloatOid : kNumericOid, words_.Next().value, false));
    } else if (IsAny(Last(), {"~", "!~", "~*", "!~*"})) {
      TranslateMatch();
    } else if (Last().Is("desc") && !Ahead().Is("nulls") && !IsAny(Last(1), {".", "as", "("}) &&
               out_.size() > 1) {
      out_.push_back(Fragment("NULLS FIRST"));
    } else if (is_for_catalog_) {
      TranslateCatalogName();
    }
  }

  void TranslateCatalogName() {
    if (NameOf(Last()) == "information_schema" && Ahead().Is(".")) {
      out_.back().text = kInformationSchema;
    } else if (Last().Is("json_build_object")) {
      out_.back().text = "json_object";
    } else if (IsAny(Last(), {"indkey", "indoption", "indclass"}) && words_.Take("[")) {
      out_.push_back(Fragment("[1 + "));  // Postgres counts these from 0.
    } else if (Last().Is("pg_partition_ancestors")) {
      out_.back().text = "unnest(list_value";  // No table is a partition.
      while (!Last().Is(")")) out_.push_back(words_.Next());
      out_.back().text = ")::BIGINT[])";
    }
  }

  Cursor words_;
  bool is_for_catalog_;
  Tokens out_;
  std::vector<std::size_t> open_;  // Where the open brackets are in out_.
  Token none_;
};

}  // namespace

std::string Translate(const Tokens& query, bool is_for_catalog) {
  return Translator(WithoutCatalogSchema(query), is_for_catalog).Run();
}

}  // namespace lakekey::serve
