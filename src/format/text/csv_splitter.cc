#include "format/text/csv_splitter.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "format/text/byte_masks.h"
#include "format/text/csv_unquoted.h"
#include "format/text/text_file.h"

namespace lakekey::format {
namespace {

// Bit i is set if an odd number of bits at or below i are.
std::uint64_t OddPrefixes(std::uint64_t bits) {
#pragma GCC unroll 6
  for (unsigned shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
}

// With a block to spare.
std::uint32_t* WithRoom(std::vector<std::uint32_t>& items, std::size_t count) {
  if (items.size() < count + kBlockBytes) items.resize((count + kBlockBytes) * 2);
  return items.data();
}

}  // namespace

std::size_t CsvSplitter::Split(const Window& window) {
  window_ = window;
  error_.reset();
  in_quotes_ = in_comment_ = has_quoted_break_ = false;
  opened_at_ = after_close_ = field_count_ = record_count_ = 0;
  escaped_ = std::string_view::npos;
  FindSeparators();
  if (window.is_last && in_quotes_ && !error_) {
    FailAtQuote(window.text.size(), "a quote is never closed");
  }
  std::size_t taken = CollectRecords();
  if (taken >= window.stop) error_.reset();
  if (dialect_.comment != CsvDialect::kNone) {
    std::erase_if(records_,
                  [&](const Record& record) { return Line(record).starts_with(dialect_.comment); });
  }
  if (dialect_.may_be_unquoted && has_quoted_break_) {
    const auto doubtful =
        std::ranges::find_if(records_, [&](const Record& record) { return MayHideRows(record); });
    if (doubtful == records_.end()) return taken;
    taken = doubtful->begin;
    Fail(taken, ErrorKind::kBadInput,
         Str("{} lines may be as many rows with stray quotes, or one row with a quoted field",
             CountLineBreaks(Line(*doubtful)) + 1),
         Msg("add `--quote none` if quotes are ordinary characters in this file, or else `--quote "
             "'\"'`"));
    records_.erase(doubtful, records_.end());
  }
  return taken;
}

std::int64_t CsvSplitter::LineBreaksIn(std::size_t taken) const {
  // Elsewhere each record has one.
  if (has_quoted_break_ || dialect_.comment != CsvDialect::kNone || window_.is_last)
    return CountLineBreaks(window_.text.substr(0, taken));
  return std::ssize(records_);
}

// Whether a record's first and last lines each have the fields of a row, and a value is unquoted.
bool CsvSplitter::MayHideRows(const Record& record) const {
  const std::string_view line = Line(record);
  const std::size_t first_break = FindLineBreak(line);
  if (first_break == line.size()) return false;
  for (const std::string_view part :
       {line.substr(0, first_break), line.substr(line.find_last_of("\r\n"))}) {
    if (std::ranges::count(part, dialect_.delimiter) + 1 != record.fields) return false;
  }
  std::size_t quoted = 0;
  for (std::size_t i = 0; i < record.fields; ++i) {
    const std::string_view field = Field(record, i);
    if (field.empty()) continue;
    if (field.front() != dialect_.quote) return true;
    ++quoted;
  }
  return quoted < 2;
}

std::string_view CsvSplitter::Cell(const Record& record, std::size_t i,
                                   std::string& scratch) const {
  const std::string_view field = Field(record, i);
  return Trim(field.starts_with(dialect_.quote) ? QuotedValue(field, dialect_, scratch) : field);
}

void CsvSplitter::FindSeparators() {
  constexpr std::size_t kStretchBytes = 32 * kBlockBytes;
  const std::string_view text = window_.text;
  const char delimiter = dialect_.delimiter;
  const char quote = dialect_.quote;
  const bool has_comments = dialect_.comment != CsvDialect::kNone;
  const bool is_wide = !has_comments && !is_portable_ && HasWideVectors();
  CsvSeparators found{};
  for (std::size_t start = 0; start < text.size() && !error_; start += kStretchBytes) {
    const std::size_t end = std::min(start + kStretchBytes, text.size());
    found.ends = WithRoom(ends_, found.fields + (end - start));
    found.last_fields = WithRoom(last_fields_, found.records + (end - start));
    const std::size_t rest = is_wide && !in_quotes_ ? SplitUnquotedBlocks(text.data(), start, end,
                                                                          delimiter, quote, found)
                                                    : start;
    CsvSeparators local = found;  // Which the compiler can keep in registers.
    ForEachBlock(text.substr(rest, end - rest), [&](const char* block, std::size_t offset) {
      const std::size_t at = rest + offset;
      std::uint64_t breaks = MaskOf(block, '\n');
      std::uint64_t separators = breaks | MaskOf(block, delimiter);
      if (in_quotes_ || local.after_cr != 0 || has_comments || MaskOf(block, quote, '\r') != 0) {
        const std::uint64_t cr = MaskOf(block, '\r');
        breaks |= cr;
        const std::uint64_t second_halves = breaks & ~cr & ((cr << 1U) | local.after_cr);
        local.after_cr = cr >> 63U;
        separators |= cr;
        const std::uint64_t quoted = QuotedBytes(block, at, separators);
        has_quoted_break_ |= (quoted & breaks) != 0;
        separators &= ~(quoted | second_halves);
      }
      for (; separators != 0; separators &= separators - 1) {
        const auto bit = static_cast<unsigned>(std::countr_zero(separators));
        local.ends[local.fields] = static_cast<std::uint32_t>(at + bit);
        // Written for every field and kept for a record's last, which spares a branch.
        local.last_fields[local.records] = static_cast<std::uint32_t>(local.fields++);
        local.records += (breaks >> bit) & 1U;
      }
      return !error_;
    });
    found = local;
    if (const std::size_t first = found.records == 0 ? 0 : last_fields_[found.records - 1] + 1;
        found.fields - first > kMaxColumns) [[unlikely]] {
      Fail(ends_[first], ErrorKind::kLimit, Str("a record has over {} fields", kMaxColumns),
           "check the delimiter and the line breaks of the file");
    }
  }
  field_count_ = found.fields;
  record_count_ = found.records;
}

std::size_t CsvSplitter::CollectRecords() {
  const std::string_view text = window_.text;
  if (window_.is_last && !error_) {
    WithRoom(ends_, field_count_);
    WithRoom(last_fields_, record_count_);
    ends_[field_count_] = static_cast<std::uint32_t>(text.size());
    last_fields_[record_count_++] = static_cast<std::uint32_t>(field_count_++);
  }
  records_.resize(record_count_);
  const std::size_t stop = std::min(window_.stop, text.size());
  std::size_t count = 0;
  std::uint32_t begin = 0;
  for (std::uint32_t first = 0; count < record_count_ && begin < stop; ++count) {
    const std::uint32_t last = last_fields_[count];
    // An LF may follow this CR in the next window.
    if (ends_[last] + 1 == text.size() && text.back() == '\r' && !window_.is_last) break;
    records_[count] = {.begin = begin, .first_field = first, .fields = last - first + 1};
    begin = static_cast<std::uint32_t>(SkipLineBreak(text, ends_[last]));
    first = last + 1;
  }
  records_.resize(count);
  return begin;
}

// Takes the block's quotes to open and close in turn, and checks that each stands where it may.
std::uint64_t CsvSplitter::QuotedBytes(const char* block, std::size_t at,
                                       std::uint64_t separators) {
  const std::uint64_t quotes = MaskOf(block, dialect_.quote);
  if (dialect_.escape != CsvDialect::kNone || dialect_.comment != CsvDialect::kNone) {
    const std::uint64_t marks = MaskOf(block, dialect_.escape, dialect_.comment);
    if (marks != 0 || in_comment_ || escaped_ == at) {
      return QuotedBytesOneByOne(at, quotes | marks | MaskOf(block, '\n', '\r'));
    }
  }
  const std::uint64_t carried = in_quotes_ ? ~std::uint64_t{0} : 0;
  if (quotes == 0) return carried;
  const std::string_view text = window_.text;
  const std::uint64_t quoted = OddPrefixes(quotes) ^ carried;
  const std::uint64_t opening = quotes & quoted;
  const std::uint64_t closing = quotes & ~quoted;
  const std::uint64_t starts =
      (separators << 1U) | (at == 0 || IsSeparator(text[at - 1]) ? 1U : 0U);
  const std::uint64_t doubled = (closing << 1U) | (at == after_close_ ? 1U : 0U);
  const char next = at + kBlockBytes < text.size() ? text[at + kBlockBytes] : 'x';
  const std::uint64_t ends =
      ((separators | quotes) >> 1U) |
      (IsSeparator(next) || next == dialect_.quote ? std::uint64_t{1} << 63U : 0U);
  if (((opening & ~(starts | doubled)) | (closing & ~ends)) != 0) {
    return QuotedBytesOneByOne(at, quotes);
  }
  if ((opening & starts) != 0) opened_at_ = at + std::bit_width(opening & starts) - 1;
  if (closing != 0) after_close_ = at + std::bit_width(closing);
  in_quotes_ = (quoted >> 63U) != 0;
  return quoted;
}

// The bytes of a comment count as quoted, so that it is a record of one field.
std::uint64_t CsvSplitter::QuotedBytesOneByOne(std::size_t at, std::uint64_t marks) {
  const std::string_view text = window_.text;
  std::uint64_t quoted = in_quotes_ || in_comment_ ? ~std::uint64_t{0} : 0;
  for (; marks != 0; marks &= marks - 1) {
    const auto bit = static_cast<unsigned>(std::countr_zero(marks));
    const std::size_t position = at + bit;
    if (!in_quotes_ && TogglesComment(position)) quoted ^= ~std::uint64_t{0} << bit;
    if (in_comment_ || position == escaped_) continue;
    if (in_quotes_ && text[position] == dialect_.escape) escaped_ = position + 1;
    if (text[position] != dialect_.quote) continue;
    if (in_quotes_) {
      if (!MayClose(position)) {
        FailAtQuote(position, "a quoted field is not closed, or holds a quote that is not escaped");
        return quoted;
      }
      after_close_ = position + 1;
    } else if (StartsField(position)) {
      opened_at_ = position;
    } else if (position != after_close_) {
      continue;
    }
    in_quotes_ = !in_quotes_;
    quoted ^= ~std::uint64_t{0} << bit;
  }
  return quoted;
}

bool CsvSplitter::TogglesComment(std::size_t at) {
  const auto is_break = [&](std::size_t i) {
    return window_.text[i] == '\n' || window_.text[i] == '\r';
  };
  const bool toggles = in_comment_
                           ? is_break(at)
                           : window_.text[at] == dialect_.comment && (at == 0 || is_break(at - 1));
  in_comment_ ^= toggles;
  return toggles;
}

bool CsvSplitter::StartsField(std::size_t at) const {
  const std::string_view text = window_.text;
  while (dialect_.padded && at > 0 && text[at - 1] == ' ') --at;
  return at == 0 || IsSeparator(text[at - 1]);
}

bool CsvSplitter::MayClose(std::size_t at) const {
  const std::string_view text = window_.text;
  std::size_t next = at + 1;
  if (next < text.size() && text[next] == dialect_.quote) return true;
  while (next < text.size() && text[next] == ' ' && dialect_.delimiter != ' ') ++next;
  if (next == text.size() || IsSeparator(text[next])) return true;
  // The field only starts with a quoted word. That is safe to accept if the quotes hid nothing.
  const std::string_view word = text.substr(opened_at_, at - opened_at_);
  return word.back() != '\\' && std::ranges::none_of(word, [&](char c) { return IsSeparator(c); });
}

void CsvSplitter::Fail(std::size_t at, ErrorKind kind, const std::string& message, Message hint) {
  error_.emplace(window_.offset + static_cast<std::int64_t>(at), kind, message, std::move(hint));
}

void CsvSplitter::FailAtQuote(std::size_t seen, const std::string& message) {
  const Message hint =
      QuotingHint(window_.text.substr(opened_at_, seen + 1 - opened_at_), dialect_);
  Fail(
      opened_at_, ErrorKind::kBadInput, message,
      Msg("{}; or put the whole field in quotes, and write a quote inside it as {}{}", hint,
          dialect_.escape == CsvDialect::kNone ? dialect_.quote : dialect_.escape, dialect_.quote));
}

std::string_view QuotedValue(std::string_view field, const CsvDialect& dialect,
                             std::string& scratch) {
  const auto next_mark = [&](std::string_view text) {
    const std::size_t quote = text.find(dialect.quote);
    if (dialect.escape == CsvDialect::kNone) return quote;
    return std::min(quote, text.substr(0, quote).find(dialect.escape));
  };
  std::string_view rest = field.substr(1);
  std::size_t at = next_mark(rest);
  if (at + 1 == rest.size()) return rest.substr(0, at);
  scratch.clear();
  for (; at != std::string_view::npos; at = next_mark(rest)) {
    const char mark = rest[at];
    scratch += rest.substr(0, at);
    rest.remove_prefix(at + 1);
    if (rest.starts_with(dialect.quote) || rest.starts_with(mark)) {
      scratch += rest.front();
      rest.remove_prefix(1);
    } else if (mark == dialect.quote) {
      break;
    } else {
      scratch += mark;
    }
  }
  return rest.find_first_not_of(' ') == std::string_view::npos ? scratch : field;
}

std::vector<std::string> SplitCells(std::string_view line, const CsvDialect& dialect) {
  CsvSplitter splitter(dialect);
  splitter.Split({line, 0, line.size(), true});
  std::vector<std::string> cells;
  if (splitter.records().empty()) return cells;
  const CsvSplitter::Record& record = splitter.records().front();
  std::string scratch;
  for (std::size_t i = 0; i < record.fields; ++i)
    cells.emplace_back(splitter.Cell(record, i, scratch));
  return cells;
}

Message QuotingHint(std::string_view text, const CsvDialect& dialect) {
  if (text.find(dialect.quote) == std::string_view::npos) return {};
  if (dialect.escape == CsvDialect::kNone &&
      text.find(std::string{'\\', dialect.quote}) != std::string_view::npos) {
    return Msg(
        "add `--escape '\\'` if a backslash escapes quotes, or `--no-header --escape '\\'` for "
        "Spark's default files");
  }
  return Msg("add `--quote none` if quotes are ordinary characters in this file");
}

}  // namespace lakekey::format
