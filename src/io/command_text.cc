#include "io/command_text.h"

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/registry.h"
#include "sql/lexer.h"

namespace lakekey::io {
namespace {

// The keywords that DuckDB does not take for a column's name.
constexpr std::string_view kReservedWords =
    " all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by"
    " case cast check collate collation column columns concurrently constraint create cross default"
    " deferrable desc describe distinct do else end except false fetch for foreign freeze from full"
    " generated glob group having ilike in initially inner intersect into is isnull join lambda"
    " lateral leading left like limit map natural not notnull null offset on only or order outer"
    " overlaps pivot pivot_longer pivot_wider placing positional primary qualify references"
    " returning right select semi show similar some struct summarize symmetric table tablesample"
    " then to trailing true try_cast tuple union unique unpack unpivot using variadic verbose when"
    " where window with ";

Message CharFlag(std::string_view name, std::optional<char> value) {
  if (!value) return "";
  if (*value == '\0') return Flag(name, "none");
  return Flag(name, *value == '\t' ? "\\t" : std::string(1, *value));
}

}  // namespace

std::string SqlColumn(const std::string& name) {
  const bool is_reserved = Contains(kReservedWords, Str(" {} ", Lower(name)));
  return is_reserved ? sql::QuoteName(name) : sql::DottedName({name});
}

std::string SqlColumns(std::span<const std::string> names) {
  return Join(Map(names, SqlColumn), ",");
}

Message Flag(std::string_view name, std::string_view value, std::string_view lead) {
  if (value.empty()) return "";
  // SQL with a string in it is easier to read in double quotes, where the shell leaves it alone.
  const bool suits_double_quotes = value.find('\'') != std::string_view::npos &&
                                   value.find_first_of("\"\\$`!") == std::string_view::npos;
  return lead + Message(Str("{}{}{}", name, value.starts_with('-') ? '=' : ' ',
                            suits_double_quotes ? Str("\"{}\"", value) : ShellWord(value)),
                        {.name = std::string(name), .value = std::string(value)});
}

Message TextFlags(const TextOptions& text) {
  Message flags = CharFlag("--delimiter", text.delimiter) + CharFlag("--quote", text.quote) +
                  CharFlag("--escape", text.escape) + CharFlag("--comment", text.comment) +
                  Flag("--names", Join(text.names, ",")) + Flag("--encoding", text.encoding);
  if (text.no_header) flags += Msg(" `--no-header`");
  for (const std::string& null : text.nulls) {
    flags += null.empty() ? Msg(" `--null ''`") : Flag("--null", null);
  }
  for (const auto& [name, type] : text.types)
    flags += Flag("--types", SqlColumn(name) + "=" + type);
  if (text.skip_lines) flags += Msg(" `--skip-lines {}`", *text.skip_lines);
  if (text.total_row)
    flags += Flag("--total-row", text.total_row == TotalRow::kKeep ? "keep" : "skip");
  return flags;
}

Message SourceWords(const Source& source) {
  Message words = Msg("`{}`", source.path);
  if (source.version) words += Msg(" `--version {}`", *source.version);
  if (source.format) words += Flag("--input-format", format::NameOf(*source.format));
  return words + TextFlags(source.text);
}

Message ResourceFlags(const Resources& resources) {
  Message flags = Flag("--temp-dir", resources.temp_dir);
  if (resources.threads > 0) flags += Msg(" `--threads {}`", resources.threads);
  if (const std::int64_t bytes = resources.memory_limit_bytes; bytes > 0) {
    flags += Msg(" `--memory-limit {}MB`", bytes / 1'000'000);
  }
  if (resources.allow_spark_writers) flags += Msg(" `--allow-spark-writers`");
  return flags;
}

std::string CopyName(std::string_view adjective, std::string table, Format format) {
  std::ranges::replace_if(table, [](char c) { return c == '/' || c == '.'; }, '-');
  std::string name = Str("{}-{}", adjective, table);
  if (format == Format::kDelta) return name;
  return Str("{}.{}", name, format::NameOf(format::IsReadOnly(format) ? Format::kParquet : format));
}

}  // namespace lakekey::io
