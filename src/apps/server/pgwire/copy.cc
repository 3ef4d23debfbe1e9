#include "apps/server/pgwire/copy.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "io/postgres_copy.h"
#include "sql/postgres/error.h"

namespace lakekey::serve {
namespace {

using CopyOptions = std::vector<StatementOption>;

// The options as they were written before Postgres 9.0, which psql's users still do.
void TakeOldOptions(Cursor& words, CopyOptions& options) {
  while (!words.AtEnd()) {
    if (const std::string_view format = words.TakeOneOf({"binary", "csv"}); !format.empty()) {
      options.push_back({"format", std::string(format)});
    } else if (words.SeesAny({"header", "freeze"})) {
      options.push_back({words.Name()});
    } else if (words.SeesAny({"delimiter", "null", "quote", "escape", "encoding"})) {
      options.push_back({words.Name()});
      words.Take("as");
      options.back().value = words.String();
    } else if (words.Take("force quote *")) {
      options.push_back({"force_quote", "*"});
    } else {
      words.Expect("force quote");
      options.push_back({"force_quote", {}, words.CommaList([&] { return words.Name(); })});
    }
  }
}

void RequireOfCopy(bool holds, const char* code, const std::string& problem) {
  if (!holds) throw PgError(code, "COPY " + problem);
}

std::map<std::string, StatementOption> ByName(const CopyOptions& options) {
  std::map<std::string, StatementOption> given;
  for (const StatementOption& option : options) {
    const std::string& name = option.name;
    RequireOfCopy(!sql::IsAny(name, {"force_not_null", "force_null", "on_error", "reject_limit"}) &&
                      !(name == "freeze" && option.AsFlag()),
                  PgError::kBadValue, Str("TO cannot have the option {}", name));
    RequireOfCopy(name != "default", PgError::kUnsupported, "TO cannot have the option default");
    RequireOfCopy(sql::IsAny(name, {"format", "delimiter", "null", "header", "quote", "escape",
                                    "force_quote", "encoding", "freeze", "log_verbosity"}),
                  PgError::kSyntax, Str("has no option {}", Quote(name, '"')));
    RequireOfCopy(given.emplace(name, option).second, PgError::kSyntax,
                  Str("has the option {} twice", name));
  }
  return given;
}

// A reader must be able to tell values, delimiters and NULL apart.
void RequireReadable(const CopyFormat& format) {
  const auto has = [](std::string_view text, char c) { return text.find(c) != text.npos; };
  const auto require = [](bool holds, const char* problem) {
    RequireOfCopy(holds, PgError::kBadValue, problem);
  };
  const std::string& null = format.null_text;
  require(!has("\r\n", format.delimiter) && !has(null, '\r') && !has(null, '\n'),
          "cannot have a line break as its delimiter or in its text for NULL");
  require(format.is_csv || !has("\\.abcdefghijklmnopqrstuvwxyz0123456789", format.delimiter),
          "cannot have a backslash, a dot, a small letter or a digit as its delimiter");
  require(!format.is_csv || format.delimiter != format.quote,
          "cannot have its quote as its delimiter");
  require(!has(null, format.delimiter) && !(format.is_csv && has(null, format.quote)),
          "cannot have its delimiter or its quote in its text for NULL");
}

CopyFormat FormatOf(const CopyOptions& options) {
  const std::map<std::string, StatementOption> given = ByName(options);
  const auto text = [&](const char* name, const std::string& otherwise) {
    return given.contains(name) ? given.at(name).AsText() : otherwise;
  };
  const auto character = [&](const char* name, char otherwise) {
    const std::string value = text(name, {otherwise});
    RequireOfCopy(value.size() == 1, PgError::kUnsupported, Str("needs a {} of one byte", name));
    return value[0];
  };
  const std::string kind = text("format", "text");
  CopyFormat format{.is_binary = kind == "binary", .is_csv = kind == "csv"};
  RequireOfCopy(format.is_binary || format.is_csv || kind == "text", PgError::kBadValue,
                Str("has no format {}", Quote(kind, '"')));
  RequireOfCopy(!format.is_binary || !(given.contains("delimiter") || given.contains("null")),
                PgError::kSyntax, "in binary has no delimiter and no text for NULL");
  if (const auto header = given.find("header"); header != given.end()) {
    RequireOfCopy(!EqualsIgnoreCase(header->second.value.value_or(""), "match"),
                  PgError::kUnsupported, "TO cannot have HEADER MATCH");
    format.has_header = header->second.AsFlag();
  }
  RequireOfCopy(!format.is_binary || !format.has_header, PgError::kUnsupported,
                "in binary has no header");
  for (const char* name : {"quote", "escape", "force_quote"}) {
    RequireOfCopy(format.is_csv || !given.contains(name), PgError::kUnsupported,
                  Str("has the option {} only for CSV", name));
  }
  if (!sql::IsAny(text("encoding", "utf8"), {"utf8", "utf-8", "unicode", "sql_ascii"}))
    sql::postgres::Refuse("an encoding other than UTF8");
  format.delimiter = character("delimiter", format.is_csv ? ',' : '\t');
  format.quote = character("quote", '"');
  format.escape = character("escape", format.quote);
  format.null_text = text("null", format.is_csv ? "" : "\\N");
  if (const auto forced = given.find("force_quote"); forced != given.end()) {
    format.quotes_all = forced->second.value == "*";
    format.quoted = forced->second.list;
    RequireOfCopy(format.quotes_all || !format.quoted.empty(), PgError::kBadValue,
                  "needs * or a list of columns after force_quote");
  }
  RequireReadable(format);
  return format;
}

// Passes a list up to its closing parenthesis, and gives its text.
std::string_view TakeList(Cursor& words) {
  const std::size_t first = words.at();
  words.CommaList([&] { return words.Item(); });
  words.Expect(")");
  return words.statement().TextOf(first, words.at() - 1);
}

std::string TakeTableAsQuery(Cursor& words) {
  std::string table = sql::QuoteName(words.Name());
  while (words.Take(".")) table += "." + sql::QuoteName(words.Name());
  if (!words.Take("(")) return "SELECT * FROM " + table;
  const auto columns = words.CommaList([&] { return sql::QuoteName(words.Name()); });
  words.Expect(")");
  return Str("SELECT {} FROM {}", Join(columns), table);
}

// Writes lines of the text format or of CSV, each as a CopyData message.
class LineWriter {
 public:
  LineWriter(const CopyFormat& format, const std::vector<Column>& columns)
      : format_(format), is_forced_(columns.size(), format.quotes_all) {
    for (const std::string& name : format.quoted) {
      const auto found = std::ranges::find(columns, name, &Column::name);
      RequireOfCopy(found != columns.end(), PgError::kUndefinedColumn,
                    Str("has no column {} to quote", Quote(name, '"')));
      is_forced_[found - columns.begin()] = true;
    }
    const std::string specials =
        format.is_csv ? std::string{format.quote, '\n', '\r'} : Str("{}\\", kControls);
    for (const unsigned char c : specials + format.delimiter) is_special_[c] = true;
  }

  void AppendHeader(const std::vector<Column>& columns, std::string& out) const {
    AppendLine(out, [&](std::size_t i) {
      const std::size_t begin = out.size();
      Escape(out += columns[i].name, begin, false);
    });
  }

  void AppendRows(const RowBlock& block, std::string& out) const {
    for (std::int64_t row = 0; row < block.rows; ++row) {
      AppendLine(out, [&](std::size_t i) {
        const std::size_t begin = out.size();
        if (block.columns[i].IsNull(row)) {
          out += format_.null_text;
        } else {
          block.columns[i].Append(row, out);
          Escape(out, begin, is_forced_[i]);
        }
      });
    }
  }

 private:
  static constexpr std::string_view kControls = "\b\f\n\r\t\v";

  template <typename AppendField>
  void AppendLine(std::string& out, const AppendField& append) const {
    const std::size_t length_at = out.size() + 1;
    out.append("d\0\0\0\0", 5);
    for (std::size_t i = 0; i < is_forced_.size(); ++i) {
      if (i > 0) out += format_.delimiter;
      append(i);
    }
    out += '\n';
    StoreLength(out, length_at, out.size() - length_at);
  }

  // Rewrites the value at the end of `out`, if it needs that.
  void Escape(std::string& out, std::size_t begin, bool is_forced) const {
    const std::string_view plain = std::string_view(out).substr(begin);
    const auto is_special = [&](unsigned char c) { return is_special_[c]; };
    // A line of only \. ends the data for older readers.
    const bool is_ambiguous = format_.is_csv && (plain == format_.null_text ||
                                                 (is_forced_.size() == 1 && plain == "\\."));
    if (!is_forced && !is_ambiguous && std::ranges::none_of(plain, is_special)) return;
    const std::string value(plain);
    out.resize(begin);
    if (format_.is_csv) out += format_.quote;
    for (const char c : value) {
      if (format_.is_csv) {
        if (c == format_.quote || c == format_.escape) out += format_.escape;
        out += c;
      } else {
        if (is_special(c)) out += '\\';
        const std::size_t control = kControls.find(c);
        out += control == std::string_view::npos ? c : "bfnrtv"[control];
      }
    }
    if (format_.is_csv) out += format_.quote;
  }

  const CopyFormat& format_;
  std::vector<bool> is_forced_;
  std::array<bool, 256> is_special_ = {};
};

}  // namespace

Copy Copy::Read(Cursor& words) {
  Copy copy;
  CopyOptions options;
  if (words.Take("binary")) options.push_back({"format", "binary"});
  if (words.Take("(")) {
    copy.offset = words.statement().OffsetOf(words.at());
    copy.query = TakeList(words);
  } else {
    copy.query = TakeTableAsQuery(words);
  }
  if (words.Take("from")) {
    throw PgError("25006", "COPY FROM cannot run, since this server only reads",
                  "change tables with lakekey's other commands, such as merge");
  }
  words.Expect("to");
  if (words.SeesString() || words.Sees("program")) {
    throw PgError("42501", "COPY cannot write to a file or a program on the server",
                  "write COPY ... TO STDOUT, or use psql's \\copy");
  }
  words.Expect("stdout");
  if (words.TakeAny({"using delimiters", "delimiters"}))
    options.push_back({"delimiter", words.String()});
  words.Take("with");
  if (words.Take("(")) {
    std::ranges::move(TakeOptions(words), std::back_inserter(options));
  } else {
    TakeOldOptions(words, options);
  }
  words.RequireEnd();
  copy.format = FormatOf(options);
  return copy;
}

// As from Postgres, each row is one message, and the first has the binary header before it.
void SendCopy(const CopyFormat& format, Rows& rows, const Zone& zone, Channel& channel,
              const std::function<void()>& check) {
  const LineWriter lines(format, rows.columns());
  const std::int16_t code = format.is_binary ? 1 : 0;
  Message response{'H', {static_cast<char>(code)}};
  response.Int16(static_cast<std::int16_t>(rows.columns().size()));
  for (std::size_t i = 0; i < rows.columns().size(); ++i) response.Int16(code);
  channel.Send(response);

  std::string bytes;
  if (format.has_header) lines.AppendHeader(rows.columns(), bytes);
  channel.SendFramed(bytes);
  std::string_view header = io::kCopyHeader;
  while (rows.left() > 0) {
    check();
    const RowBlock block = rows.Take(rows.left(), {{code}}, zone);
    bytes.clear();
    format.is_binary ? block.AppendMessages('d', bytes, std::exchange(header, ""))
                     : lines.AppendRows(block, bytes);
    channel.SendFramed(bytes);
  }
  if (format.is_binary) channel.Send({'d', std::string(header).append(io::kCopyTrailer)});
  channel.Send({'c'});
}

}  // namespace lakekey::serve
