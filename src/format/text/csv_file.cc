#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/text/byte_masks.h"
#include "format/text/csv_header.h"
#include "format/text/csv_splitter.h"
#include "format/text/header_checks.h"
#include "format/text/repeated_header.h"
#include "format/text/text_file.h"
#include "format/text/total_rows.h"
#include "types/text/strings.h"

namespace lakekey::format {
namespace {

using Record = CsvSplitter::Record;

class CsvFile final : public TextFile {
 public:
  CsvFile(PlainText text, Format format, const TextOptions& options, bool is_portable = false)
      : TextFile(std::move(text), options),
        is_portable_(is_portable),
        header_(FindCsvHeader(text_, rows_begin_, format, options)),
        repeated_(header_),
        total_row_(options.total_row),
        may_have_escapes_(!options.escape && IsSparkPart(text_.name())),
        rows_end_(text_.size()) {
    rows_begin_ = std::max(header_.rows_begin, text_.rows_from());
    if (text_.rows_from() == 0) warnings_ = header_.warnings;
    if (HasOneColumn()) rows_end_ = FindTrailingBreaks();
  }

  TextPart Check(std::int64_t begin, std::int64_t limit) const override {
    TextPart part{.begin = begin, .has_unquoted = !header_.all_quoted};
    CsvSplitter splitter(header_.dialect, is_portable_);
    part.end = text_.ForEachWindow(begin, limit, [&](const Window& window) {
      const std::size_t taken = splitter.Split(window);
      window.RequireUtf8(taken);
      for (const Record& record : splitter.records()) {
        const bool is_row = IsRow(splitter, record, window);
        if (HasOneColumn() ? splitter.Line(record).empty() : !is_row && record.fields > 1) {
          ++part.bare_rows;
        }
        if (!is_row) continue;
        if (repeated_.Matches(splitter, record, window.offset)) [[unlikely]] {
          if (part.header_lines++ == 0) part.first_header = window.offset + record.begin;
          continue;
        }
        CheckRow(splitter, record, window, part);
        ++part.rows;
      }
      if (splitter.error()) throw TextError(*splitter.error());
      if (may_have_escapes_) RequireNoEscapes(splitter, window);
      part.ends_with_total = EndsWithTotal(splitter, part.ends_with_total);
      part.line_breaks += splitter.LineBreaksIn(taken);
      return taken;
    });
    return part;
  }

  void Finalize(std::span<TextPart> parts) override {
    std::size_t used = header_.named_fields;
    std::int64_t bare_rows = 0;
    std::int64_t header_lines = 0;
    std::int64_t first_header = 0;
    bool ends_with_total = false;
    bool has_unquoted = false;
    for (const TextPart& part : parts) {
      used = std::max(used, part.used_fields);
      bare_rows += part.bare_rows;
      has_unquoted |= part.has_unquoted;
      if (header_lines == 0) first_header = part.first_header;
      header_lines += part.header_lines;
      ends_with_total = part.ends_with_total || (ends_with_total && part.rows < kClosingRows);
    }
    quoted_empty_is_null_ = !has_unquoted || HasOneColumn();
    NameColumns(used);
    if (bare_rows > 0) {
      warnings_.emplace_back(
          HasOneColumn()
              ? Str("{} in a file of one column: each is a NULL, except at the end of the file",
                    Counted(bare_rows, "blank line"))
              : Str("skipped {} of only delimiters", Counted(bare_rows, "row")));
    }
    if (header_lines > 0) {
      warnings_.emplace_back(RepeatedHeaderWarning(header_lines, text_.LineAt(first_header)));
      if (!header_.has_values) warnings_.back() += Msg("; add `--no-header` if the file has none");
    }
    if (ends_with_total || header_lines > 0) LeaveOutTotals(parts);
  }

  void Read(const TextPart& part, std::span<const CellRequest> requests,
            const CellVisitor& visit) const override {
    CsvSplitter splitter(header_.dialect, is_portable_);
    std::vector<Record> rows;
    text_.ForEachWindow(part.begin, part.end, [&](const Window& window) {
      const std::size_t taken = splitter.Split(window);
      if (splitter.error()) ThrowChanged(text_.name());
      rows.clear();
      for (const Record& record : splitter.records()) {
        if (IsData(part, splitter, record, window)) rows.push_back(record);
      }
      if (rows.empty()) return taken;
      const auto read = [&](const CellRequest& request) {
        return ReadColumn(splitter, rows, request, window);
      };
      visit(Map(requests, read), std::ssize(rows));
      return taken;
    });
  }

  void ForEachRecord(const TextPart& part, const RecordVisitor& visit) const override {
    CsvSplitter splitter(header_.dialect, is_portable_);
    bool wants_more = true;
    text_.ForEachWindow(part.begin, part.end, [&](const Window& window) {
      if (!wants_more) return window.stop;
      const std::size_t taken = splitter.Split(window);
      if (splitter.error()) ThrowChanged(text_.name());
      for (const Record& record : splitter.records()) {
        if (wants_more && IsData(part, splitter, record, window))
          wants_more = visit(splitter.Line(record), window.offset + record.begin);
      }
      return taken;
    });
  }

  void CheckRecord(std::string_view line, CsvSplitter& splitter) const {
    const Window window{line, 0, line.size(), true};
    window.RequireUtf8(line.size());
    splitter.Split(window);
    if (splitter.error()) throw TextError(*splitter.error());
    TextPart ignored;
    for (const Record& record : splitter.records()) {
      if (IsRow(splitter, record, window)) CheckRow(splitter, record, window, ignored);
    }
  }

  const CsvDialect& dialect() const { return header_.dialect; }
  bool ExpectsDecimalComma() const override { return header_.dialect.delimiter == ';'; }
  std::span<const std::string> header() const override { return header_.written; }

 private:
  bool HasOneColumn() const { return header_.names.size() == 1; }

  std::int64_t FindTrailingBreaks() const {
    constexpr std::int64_t kStep = 4096;
    for (std::int64_t end = text_.size(); end > 0; end -= kStep) {
      const std::int64_t begin = std::max<std::int64_t>(end - kStep, 0);
      const std::size_t last = text_.Read(begin, end - begin).find_last_not_of("\r\n");
      if (last != std::string::npos) return begin + static_cast<std::int64_t>(last) + 1;
    }
    return 0;
  }

  bool IsRow(const CsvSplitter& splitter, const Record& record, const Window& window) const {
    // With one column, a blank line is how most programs write a NULL.
    if (HasOneColumn()) return window.offset + record.begin < rows_end_;
    return !splitter.IsBlank(record);
  }

  // A row that is neither a repeated header nor a total.
  bool IsData(const TextPart& part, const CsvSplitter& splitter, const Record& record,
              const Window& window) const {
    return IsRow(splitter, record, window) &&
           (part.header_lines == 0 || !repeated_.Matches(splitter, record, window.offset)) &&
           (totals_.empty() || !std::ranges::binary_search(totals_, window.offset + record.begin));
  }

  bool IsBlank(std::string_view field) const {
    return Trim(field).empty() || field == std::string(2, header_.dialect.quote);
  }

  void CheckRow(const CsvSplitter& splitter, const Record& record, const Window& window,
                TextPart& part) const {
    const std::size_t named = header_.named_fields;
    bool fits = record.fields == header_.names.size() || record.fields == header_.row_fields;
    for (std::size_t i = named; fits && i < record.fields; ++i) {
      if (IsBlank(splitter.Field(record, i))) continue;
      part.used_fields = std::max(part.used_fields, i + 1);
      fits = i < header_.names.size();
    }
    if (!fits) [[unlikely]] {
      ThrowWrongWidth(splitter, record, window);
    }
    for (std::size_t i = 0; !part.has_unquoted && i < named; ++i) {
      part.has_unquoted = !splitter.Field(record, i).starts_with(header_.dialect.quote);
    }
  }

  [[noreturn]] void ThrowWrongWidth(const CsvSplitter& splitter, const Record& record,
                                    const Window& window) const {
    const std::string_view line = splitter.Line(record);
    const std::string_view names = Trim(header_.line);
    if (!names.empty() && line.ends_with(names))
      throw MissingLineBreak(line, window.offset + record.begin);
    Message hint = line.starts_with('#') ? Msg("add `--comment '#'` if such lines are comments")
                                         : QuotingHint(line, header_.dialect);
    if (!hint.empty()) hint += "; or ";
    throw TextError(window.offset + record.begin, ErrorKind::kBadInput,
                    Str("found {} where the {} has {}: {}", Counted(record.fields, "field"),
                        header_.written.empty() ? "first row" : "header", header_.names.size(),
                        types::QuoteValue(line)),
                    Msg("{}fix the line; if fields are not separated by {} use `--delimiter`, and "
                        "if the header is on another line use `--skip-lines`",
                        hint, DelimiterName(header_.dialect.delimiter)));
  }

  // Spark doubles a backslash inside quotes, unless it was told to double quotes instead.
  void RequireNoEscapes(const CsvSplitter& splitter, const Window& window) const {
    constexpr std::string_view kDoubled = R"(\\)";
    if (window.text.find(kDoubled) == std::string_view::npos) return;
    for (const Record& record : splitter.records()) {
      for (std::size_t i = 0; i < record.fields; ++i) {
        const std::string_view field = splitter.Field(record, i);
        if (!field.starts_with(header_.dialect.quote) || field.find(kDoubled) == field.npos)
          continue;
        throw TextError(
            window.offset + record.begin, ErrorKind::kBadInput,
            Str("two backslashes may stand for one in {}", types::QuoteValue(field)),
            Msg(R"(add `--escape '\'` for Spark's default, or `--escape '"'` to keep both)"));
      }
    }
  }

  // `earlier` is the answer for the windows before this one.
  bool EndsWithTotal(const CsvSplitter& splitter, bool earlier) const {
    std::int64_t rows = 0;
    for (const CsvSplitter::Record& record : std::views::reverse(splitter.records())) {
      if (splitter.IsBlank(record)) continue;
      if (HasTotalLabel(splitter, record)) return true;
      if (++rows == kClosingRows) return false;
    }
    return earlier;
  }

  void LeaveOutTotals(std::span<TextPart> parts) {
    TotalRows found = FindTotalRows(text_, header_, rows_begin_, total_row_);
    totals_ = std::move(found.offsets);
    if (!found.warning.empty()) warnings_.push_back(std::move(found.warning));
    for (TextPart& part : parts) {
      part.rows -= std::ranges::lower_bound(totals_, part.end) -
                   std::ranges::lower_bound(totals_, part.begin);
    }
  }

  void NameColumns(std::size_t count) {
    std::set<std::string> taken(header_.names.begin(), header_.names.end());
    std::set<std::string> seen;
    for (std::size_t i = 0; i < count; ++i) {
      const std::string& written = header_.names[i];
      std::string name = written;
      if (written.empty() || !seen.insert(written).second) {
        name = Str("{}_{}", written.empty() ? "column" : written, i + 1);
        while (!taken.insert(name).second) name += '_';
        warnings_.emplace_back(Str("column {} {}, and is called {}", i + 1,
                                   written.empty() ? "has no name" : "repeats a name",
                                   types::QuoteValue(name)));
      }
      columns_.push_back({.name = std::move(name)});
    }
  }

  ArrayPtr ReadColumn(const CsvSplitter& splitter, std::span<const Record> rows,
                      const CellRequest& request, const Window& window) const {
    const std::size_t column = request.column;
    const auto field_of = [&](const Record& row) {
      return column < row.fields ? splitter.Field(row, column) : std::string_view();
    };
    const char quote = header_.dialect.quote;
    const bool find_nulls = !request.verbatim && !nulls_.empty();
    const char* readable_end = window.text.data() + window.text.size();
    // A guess from two rows, which is right for values of one length.
    const std::size_t mean = std::max(field_of(rows.front()).size(), field_of(rows.back()).size());
    types::StringsBuilder out(std::ssize(rows),
                              std::min(window.text.size(), (mean + 2) * rows.size()) + kBlockBytes);
    std::string scratch;
    for (const Record& row : rows) {
      std::string_view value = field_of(row);
      bool is_null = value.empty();
      const bool quoted = !is_null && value.front() == quote;
      if (quoted) {
        value = QuotedValue(value, header_.dialect, scratch);
        is_null = value.empty() && quoted_empty_is_null_;
      }
      if (is_null || (find_nulls && IsNullWord(value))) {
        out.AppendNull();
      } else if (quoted && value.data() == scratch.data()) {
        out.Append(value);
      } else {
        CopyShort(value, readable_end, out.Reserve(value.size() + kBlockBytes));
        out.Advance(value.size());
        out.EndValue();
      }
    }
    return out.Finish();
  }

  bool is_portable_;
  CsvHeader header_;
  RepeatedHeader repeated_;
  std::optional<TotalRow> total_row_;
  bool may_have_escapes_;
  std::vector<std::int64_t> totals_;  // The offsets of the rows that are left out, in order.
  std::int64_t rows_end_;
  bool quoted_empty_is_null_ = false;
};

}  // namespace

std::unique_ptr<TextFile> OpenCsv(PlainText text, Format format, const TextOptions& options,
                                  bool is_portable) {
  return std::make_unique<CsvFile>(std::move(text), format, options, is_portable);
}

RecordCheck MakeCsvCheck(PlainText text, Format format, const TextOptions& options) {
  const auto file = std::make_shared<CsvFile>(std::move(text), format, options);
  return [file, splitter = CsvSplitter(file->dialect())](std::string_view record) mutable {
    file->CheckRecord(record, splitter);
  };
}

}  // namespace lakekey::format
