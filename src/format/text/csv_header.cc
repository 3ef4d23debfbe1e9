#include "format/text/csv_header.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "format/text/header_checks.h"
#include "types/text/strings.h"

namespace lakekey::format {
namespace {

constexpr std::int64_t kSampleBytes = 32 << 10;
constexpr std::size_t kSampleLines = 100;
constexpr std::size_t kMaxTitleLines = 30;

// A record that is not blank.
struct Line {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::string text;
  std::vector<std::string> cells;
  std::size_t filled = 0;  // Cells that are not blank.
  std::size_t used = 0;    // Cells up to the last of those.
  bool all_quoted = true;
  bool padded = false;
  bool after_blank = false;
};

Line ReadLine(const CsvSplitter& splitter, const CsvSplitter::Record& record, CsvDialect dialect) {
  Line line{.text = std::string(splitter.Line(record))};
  std::string scratch;
  std::size_t spaced = 0;
  for (std::size_t i = 0; i < record.fields; ++i) {
    const std::string_view field = splitter.Field(record, i);
    const bool quoted = field.starts_with(dialect.quote);
    line.cells.emplace_back(splitter.Cell(record, i, scratch));
    if (line.cells.back().empty()) continue;
    ++line.filled;
    line.used = i + 1;
    line.all_quoted &= quoted;
    if (i > 0 && *(field.data() - 1) == ' ') ++spaced;
  }
  line.padded = dialect.padded && spaced > 0 && spaced + 1 >= line.filled;
  return line;
}

CsvDialect DialectOf(char delimiter, const TextOptions& options) {
  CsvDialect dialect{.delimiter = delimiter,
                     .padded = delimiter != ' ',
                     .comment = options.comment.value_or(CsvDialect::kNone),
                     .may_be_unquoted = delimiter == '\t' && !options.quote && !options.escape};
  if (options.quote) dialect.quote = *options.quote == '\0' ? CsvDialect::kNone : *options.quote;
  if (options.escape && *options.escape != dialect.quote) dialect.escape = *options.escape;
  return dialect;
}

// Dialect sniffing: how the first lines read with one delimiter.
class DialectCandidate {
 public:
  DialectCandidate(const Window& sample, char delimiter, const TextOptions& options)
      : delimiter_(delimiter) {
    const CsvDialect dialect = DialectOf(delimiter, options);
    CsvSplitter splitter(dialect);
    const std::size_t taken = splitter.Split(sample);
    const auto records = splitter.records();
    bool after_blank = false;
    for (std::size_t i = 0; i < records.size() && lines_.size() < kSampleLines; ++i) {
      Line line = ReadLine(splitter, records[i], dialect);
      line.begin = sample.offset + records[i].begin;
      line.end = sample.offset +
                 static_cast<std::int64_t>(i + 1 < records.size() ? records[i + 1].begin : taken);
      line.after_blank = std::exchange(after_blank, line.filled == 0);
      if (line.filled > 0) lines_.push_back(std::move(line));
    }
    error_ = splitter.error();
    if (!options.skip_lines && !options.no_header) header_ = CountTitleLines();
  }

  char delimiter() const { return delimiter_; }
  const std::vector<Line>& lines() const { return lines_; }
  const std::optional<TextError>& error() const { return error_; }
  std::size_t header() const { return header_; }

  // A higher score is more likely the true dialect.
  auto Score() const {
    const std::size_t fields = lines_.empty() ? 0 : lines_[header_].cells.size();
    const std::size_t rows = lines_.empty() ? 0 : lines_.size() - header_ - 1;
    const bool mostly_even = fields > 1 && AreRowsMostlyEven(header_);
    const bool even = mostly_even && !error_ && UsualRows(header_) == rows;
    return std::tuple(fields > 1, mostly_even, -static_cast<int>(header_), even, fields);
  }

  // The commonest number of fields below a header, among those that only trailing delimiters
  // could explain.
  std::size_t UsualFields(std::size_t header) const {
    const Line& names = lines_[header];
    std::map<std::size_t, std::size_t> counts = {{names.cells.size(), 0}};
    for (std::size_t i = header + 1; i < lines_.size(); ++i) {
      const std::size_t fields = lines_[i].cells.size();
      if (fields >= names.used && lines_[i].used <= names.cells.size()) ++counts[fields];
    }
    std::size_t usual = names.cells.size();
    for (const auto& [fields, count] : counts) {
      if (count > counts.at(usual)) usual = fields;
    }
    return usual;
  }

  bool HasValuesBelow(std::size_t header) const {
    return header + 1 < lines_.size() && std::ranges::any_of(lines_[header + 1].cells, IsValue);
  }

 private:
  std::size_t UsualRows(std::size_t header) const {
    return std::ranges::count(std::span(lines_).subspan(header + 1), UsualFields(header),
                              [](const Line& line) { return line.cells.size(); });
  }

  bool AreRowsMostlyEven(std::size_t header) const {
    return UsualRows(header) * 2 >= lines_.size() - header - 1;
  }

  // Lines are skipped only if a better header follows them, and they are plainly no header.
  std::size_t CountTitleLines() const {
    std::size_t widest = 0;
    for (std::size_t i = 0; i < std::min(lines_.size(), kMaxTitleLines + 1); ++i) {
      const Line& line = lines_[i];
      const bool below_labels = line.after_blank && lines_[0].cells[0].ends_with(':');
      const bool better = i > 0 && (line.filled > widest || below_labels || AreComments(i));
      // Where a title and a first line of details fit together, the table still lies below.
      if (better && LooksLikeHeader(i) && AreTitles(i) && AreRowsMostlyEven(i)) return i;
      widest = std::max(widest, line.filled);
    }
    return 0;
  }

  bool LooksLikeHeader(std::size_t i) const {
    const Line& line = lines_[i];
    return line.filled >= 2 && line.filled + 1 >= line.used && !line.cells[0].starts_with('#') &&
           std::ranges::none_of(line.cells, IsValue);
  }

  bool AreComments(std::size_t count) const {
    return std::ranges::all_of(std::span(lines_).first(count), [&](const Line& line) {
      return line.cells[0].starts_with('#') && line.cells.size() != lines_[count].cells.size();
    });
  }

  bool AreTitles(std::size_t count) const {
    const Line& first = lines_[0];
    const Line& header = lines_[count];
    if (header.after_blank || AreComments(count)) return true;
    // A first line that names every field of the rows is their header, whatever follows.
    if (first.used >= header.used || first.cells[0].empty()) return IsGroupRow(count);
    if (first.cells[0].ends_with(':') || first.cells[0].find(": ") != std::string::npos)
      return true;
    if (first.filled > 1) return IsGroupRow(count);
    // One word above pairs may head a single column, of values such as "Smith, John".
    return header.filled > 2 || first.cells[0].find(' ') != std::string::npos ||
           HasValuesBelow(count);
  }

  // A spreadsheet's merged cells, each naming several of the columns below it.
  bool IsGroupRow(std::size_t count) const {
    const Line& first = lines_[0];
    return count == 1 && first.cells.size() == lines_[1].cells.size() &&
           first.filled * 2 <= lines_[1].filled + 1 && HasValuesBelow(1);
  }

  char delimiter_;
  std::vector<Line> lines_;
  std::optional<TextError> error_;
  std::size_t header_ = 0;
};

// Excel's first line, such as "sep=;".
std::optional<char> TakeSeparatorLine(const PlainText& text, std::int64_t& begin) {
  const std::string start = text.Read(begin, 16);
  const std::size_t end = FindLineBreak(start);
  const std::string line = Unquote(std::string_view(start).substr(0, end));
  if (line.size() != 5 || !EqualsIgnoreCase(line.substr(0, 4), "sep=")) return std::nullopt;
  begin += static_cast<std::int64_t>(SkipLineBreak(start, end));
  return line.back();
}

TextError AmbiguousDelimiter(std::int64_t offset, char one, char other) {
  return {
      offset, ErrorKind::kBadInput,
      Str("the fields may be separated by {} or by {}", DelimiterName(one), DelimiterName(other)),
      Msg("say which with `--delimiter`")};
}

// Without a header, only --names or a writer's habits can choose between dialects that are even.
std::string DelimitersOfRows(const PlainText& text, std::int64_t begin,
                             const std::string& delimiters, const TextOptions& options) {
  if (options.names.size() == 1) return delimiters.substr(0, 1);
  const std::string sample = text.Read(begin, kSampleBytes);
  const Window window{sample, begin, sample.size(), begin + kSampleBytes >= text.size()};
  std::string fitting;
  for (const char delimiter : delimiters) {
    const auto [splits, mostly_even, header, even, fields] =
        DialectCandidate(window, delimiter, options).Score();
    if (options.names.empty() ? even : fields == options.names.size()) fitting += delimiter;
  }
  if (fitting.empty()) return delimiters;
  if (fitting.size() > 1 && !IsSparkPart(text.name())) {
    throw AmbiguousDelimiter(begin, fitting[0], fitting[1]);
  }
  return fitting.substr(0, 1);
}

// The best candidate, and of equal ones the first.
DialectCandidate SniffDialect(const PlainText& text, std::int64_t begin,
                              std::string_view delimiters, const TextOptions& options) {
  for (std::int64_t bytes = kSampleBytes;; bytes = std::min(bytes * 8, kMaxRecordBytes)) {
    const std::string sample = text.Read(begin, bytes);
    const Window window{sample, begin, sample.size(), begin + bytes >= text.size()};
    DialectCandidate best(window, delimiters.front(), options);
    const char usual = best.delimiter();
    char runner_up = usual;
    for (const char delimiter : delimiters.substr(1)) {
      if (sample.find(delimiter) == std::string::npos) continue;
      DialectCandidate other(window, delimiter, options);
      if (!std::get<0>(other.Score()) || other.Score() < best.Score()) continue;
      runner_up = delimiter;
      if (other.Score() > best.Score()) best = std::move(other);
    }
    const bool enough = best.lines().size() > 2 || best.error() || window.is_last;
    if (!enough && bytes < kMaxRecordBytes) continue;
    if (best.lines().empty() && best.error()) throw TextError(*best.error());
    if (best.lines().empty() && !window.is_last) {
      throw TextError(begin, ErrorKind::kLimit,
                      Str("no header ends within {} MiB", kMaxRecordBytes >> 20),
                      "look for a quote that is not closed");
    }
    if (best.lines().empty()) return best;
    const Line& header = best.lines()[best.header()];
    window.RequireUtf8(header.end - begin);
    if (runner_up != best.delimiter() && best.delimiter() != usual) {
      throw AmbiguousDelimiter(header.begin, best.delimiter(), runner_up);
    }
    return best;
  }
}

// The delimiters that the file may have, the likeliest first.
std::string Delimiters(const PlainText& text, std::int64_t& begin, Format format,
                       const TextOptions& options) {
  std::string marks = "\r\n";
  const auto is_unusable = [&](char c) { return marks.find(c) != marks.npos || (c & 0x80) != 0; };
  const CsvDialect dialect = DialectOf(',', options);
  for (const char mark : {dialect.quote, dialect.escape, dialect.comment}) {
    if (mark == CsvDialect::kNone) continue;
    RefuseIf(is_unusable(mark), "`--quote`, `--escape` and `--comment` cannot be used as given",
             "give each an ASCII character of its own that is not a line break");
    marks += mark;
  }
  RefuseIf(dialect.quote == CsvDialect::kNone && options.escape,
           "`--escape` applies inside quotes, and `--quote none` has none",
           "leave out one of them");
  std::string delimiters = format == Format::kTsv ? "\t,;|" : ",;\t|";
  if (const auto stated = TakeSeparatorLine(text, begin)) delimiters = *stated;
  if (options.delimiter) delimiters = *options.delimiter;
  std::erase_if(delimiters, is_unusable);
  if (delimiters.empty()) {
    throw Error(ErrorKind::kUsage, Str("{} cannot be split at that delimiter", text.name()),
                Msg("give `--delimiter` one ASCII character that is not a line break, and is not "
                    "the quote, escape or comment character"));
  }
  return options.no_header && delimiters.size() > 1
             ? DelimitersOfRows(text, begin, delimiters, options)
             : delimiters;
}

// Takes what stands above and below a header line, unless --skip-lines has said where it is.
void ReadAroundHeader(const PlainText& text, const DialectCandidate& candidate, CsvHeader& header) {
  const Line& line = candidate.lines()[candidate.header()];
  const auto titles = std::span(candidate.lines()).first(candidate.header());
  const auto below = std::span(candidate.lines()).subspan(candidate.header() + 1);
  for (const Line& title : titles) header.extra_lines.push_back(title.text);
  if (!titles.empty()) {
    header.warnings.push_back(Msg(
        "skipped {} above the header, starting with {}; `--skip-lines` sets their number",
        Counted(text.CountLineBreaks(text.begin(), line.begin), "line"),
        types::QuoteValue(*std::ranges::find_if_not(titles.front().cells, std::ranges::empty))));
  }
  std::vector<CellSpan> rows;
  for (const Line& row : below) rows.emplace_back(row.cells);
  if (rows.size() > 1 && AreUnits(rows[0], rows[1])) {
    header.warnings.push_back(
        Msg("skipped the units below the header, {}; with `--skip-lines {}` they are a row",
            types::QuoteValue(below[0].text), text.CountLineBreaks(text.begin(), line.begin)));
    header.extra_lines.push_back(below[0].text);
    header.rows_begin = below[0].end;
    rows.erase(rows.begin());
  }
  if (auto warning = RequireHeader(text.name(), line.begin, line.cells, rows))
    header.warnings.push_back(std::move(*warning));
}

// Takes the names of --names or, without a header, numbers the columns.
void ReplaceNames(const Line& line, const TextOptions& options, CsvHeader& header) {
  const std::size_t count = options.names.size();
  std::set<std::string> seen;
  for (const std::string& name : options.names) {
    if (Unquote(name).empty() || !seen.insert(Unquote(name)).second) {
      throw Error(ErrorKind::kUsage,
                  Msg("`--names` has a blank or repeated name: {}", types::QuoteValue(name)),
                  "give each column a name of its own");
    }
  }
  if (count > 0 && (count < line.used || count > line.cells.size())) {
    throw TextError(line.begin, ErrorKind::kBadInput,
                    Str("found {} for {}: {}", Counted(std::ssize(line.cells), "field"),
                        Counted(std::ssize(options.names), "name"), types::QuoteValue(line.text)),
                    Msg("give `--names` one name for each field, or say with `--delimiter` what "
                        "separates them"));
  }
  header.named_fields = count > 0 ? count : line.cells.size();
  header.names.resize(header.named_fields);
  for (std::size_t i = 0; i < header.names.size(); ++i)
    header.names[i] = count > 0 ? Unquote(options.names[i]) : Str("column_{}", i + 1);
}

}  // namespace

std::string DelimiterName(char delimiter) {
  if (delimiter == ',') return "commas";
  if (delimiter == ';') return "semicolons";
  return delimiter == '\t' ? "tabs" : Str("'{}'", delimiter);
}

CsvHeader FindCsvHeader(const PlainText& text, std::int64_t begin, Format format,
                        const TextOptions& options) {
  const std::int64_t top = begin;
  const std::string delimiters = Delimiters(text, begin, format, options);
  const DialectCandidate candidate = SniffDialect(text, begin, delimiters, options);
  if (candidate.lines().empty()) return {.rows_begin = text.size()};
  const Line& line = candidate.lines()[candidate.header()];
  if (std::ranges::any_of(line.cells,
                          [](const auto& name) { return name.find('\0') != name.npos; })) {
    throw TextError(line.begin, ErrorKind::kBadInput, "the header holds NUL bytes",
                    Msg("if the file is text, name its encoding, as in `--encoding utf-16le`"));
  }
  CsvHeader header{.dialect = DialectOf(candidate.delimiter(), options),
                   .names = line.cells,
                   .named_fields = line.used,
                   .row_fields = line.cells.size(),
                   .rows_begin = begin};
  header.dialect.padded = line.padded;
  if (begin > top) {
    const std::string separator_line = text.Read(top, begin - top);
    header.extra_lines.push_back(separator_line.substr(0, FindLineBreak(separator_line)));
  }
  if (!options.no_header) {
    header.written = line.cells;
    header.row_fields = candidate.UsualFields(candidate.header());
    header.all_quoted = line.all_quoted;
    header.dialect.may_be_unquoted &= !line.all_quoted;
    header.has_values = candidate.HasValuesBelow(candidate.header());
    header.line = line.text + '\n';
    header.rows_begin = line.end;
    if (!options.skip_lines) ReadAroundHeader(text, candidate, header);
  }
  if (options.no_header || !options.names.empty()) ReplaceNames(line, options, header);
  return header;
}

}  // namespace lakekey::format
