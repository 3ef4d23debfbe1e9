#include "format/text/record_splitter.h"

#include <utility>

#include "base/text.h"
#include "format/text/json_splitter.h"

namespace lakekey::format {
namespace {

// The size of the first line, if it is whole.
std::optional<std::size_t> WholeLineSize(std::string_view bytes, bool is_end) {
  const std::size_t size = FindLineBreak(bytes);
  const bool may_go_on = size == bytes.size() || bytes.substr(size) == "\r";
  return may_go_on && !is_end ? std::nullopt : std::optional(size);
}

}  // namespace

RecordSplitter::RecordSplitter(const PlainText& text, Format format, TextOptions options)
    : format_(format),
      options_(std::move(options)),
      rows_begin_(text.AfterLines(options_.skip_lines.value_or(0))),
      is_one_per_line_(text.is_one_per_line()) {
  if (format == Format::kJsonl) {
    const std::string head = text.Read(rows_begin_, 256);
    const std::string_view start = Trim(head);
    has_layout_ = !start.empty() || rows_begin_ + std::ssize(head) < text.size();
    is_array_ = !is_one_per_line_ && start.starts_with('[') &&
                Trim(start.substr(1)).find_first_not_of("{]") != 0;
  } else {
    header_ =
        WithLineNumbers(text, [&] { return FindCsvHeader(text, rows_begin_, format, options_); });
    has_layout_ = !header_.names.empty();
    rows_begin_ = header_.rows_begin;
    repeated_.emplace(header_);
    options_.delimiter = header_.dialect.delimiter;
    if (options_.no_header && options_.names.empty()) options_.names = header_.names;
  }
  options_.encoding.clear();
  options_.skip_lines = 0;
  options_.total_row = TotalRow::kKeep;
}

std::size_t RecordSplitter::Split(std::string_view bytes, bool is_end,
                                  const std::function<bool(const RawRecord&)>& visit) const {
  return format_ == Format::kJsonl ? SplitJson(bytes, is_end, visit)
                                   : SplitCsv(bytes, is_end, visit);
}

// A quote that is not closed in time is taken to be a stray one, so that it spoils one line and not
// the rest of the file.
std::size_t RecordSplitter::SplitCsv(std::string_view bytes, bool is_end,
                                     const std::function<bool(const RawRecord&)>& visit) const {
  constexpr std::size_t kMaxQuotedBytes = 1 << 20;
  CsvSplitter splitter(header_.dialect);
  std::size_t done = 0;
  while (done < bytes.size()) {
    const std::string_view text = bytes.substr(done, kMaxQuotedBytes);
    const bool reaches_end = done + text.size() == bytes.size();
    const Window window{text, static_cast<std::int64_t>(done), text.size(), is_end && reaches_end};
    const std::size_t taken = splitter.Split(window);
    for (const CsvSplitter::Record& record : splitter.records()) {
      const RawRecord raw{done + record.begin, splitter.Line(record),
                          repeated_->Matches(splitter, record, window.offset)};
      if (!Trim(raw.record).empty() && !visit(raw)) return raw.begin;
    }
    done += taken;
    if (!splitter.error() && reaches_end) break;
    if (!splitter.error() && taken > 0) continue;
    const auto size = WholeLineSize(bytes.substr(done), is_end);
    if (!size || !visit({done, bytes.substr(done, *size)})) break;
    done = SkipLineBreak(bytes, done + *size);
  }
  return done;
}

std::size_t RecordSplitter::SplitJson(std::string_view bytes, bool is_end,
                                      const std::function<bool(const RawRecord&)>& visit) const {
  for (std::size_t done = 0;;) {
    done = SkipJsonSpace(bytes, done);
    if (done == bytes.size()) return bytes.ends_with('\r') && !is_end ? done - 1 : done;
    if (is_array_ && (bytes[done] == ',' || bytes[done] == '[' || bytes[done] == ']')) {
      ++done;
      continue;
    }
    const auto size = JsonRecordSize(bytes.substr(done), is_end);
    if (!size || !visit({done, bytes.substr(done, *size)})) return done;
    done += *size;
  }
}

// An object, or what is malformed in its place: as a rule, the rest of the line.
std::optional<std::size_t> RecordSplitter::JsonRecordSize(std::string_view bytes,
                                                          bool is_end) const {
  if (is_one_per_line_ || !bytes.starts_with('{')) return WholeLineSize(bytes, is_end);
  const ObjectEnd end = FindObjectEnd(bytes);
  if (end.kind == ObjectEnd::Kind::kNotReached && !is_end) return std::nullopt;
  if (is_array_ || IsPrettyPrinted(bytes)) return end.size;
  if (end.kind == ObjectEnd::Kind::kClosed) {
    const std::size_t next = bytes.find_first_not_of(" \t", end.size);
    if (next == std::string_view::npos) return is_end ? std::optional(end.size) : std::nullopt;
    if (bytes[next] == '\n' || bytes[next] == '\r' || bytes[next] == '{') return end.size;
  }
  return WholeLineSize(bytes, is_end);
}

}  // namespace lakekey::format
