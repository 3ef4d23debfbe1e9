#include "format/text/malformed_records.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "format/registry.h"
#include "format/text/json_splitter.h"
#include "format/text/record_splitter.h"
#include "format/text/text_file.h"

namespace lakekey::format {
namespace {

class SpillTail final : public storage::InputFile {
 public:
  SpillTail(std::shared_ptr<storage::SpillFile> file, std::int64_t begin)
      : file_(std::move(file)), begin_(begin), size_(file_->size() - begin) {}
  std::int64_t size() const override { return size_; }
  void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
    file_->ReadAt(begin_ + offset, bytes, out);
  }

 private:
  std::shared_ptr<storage::SpillFile> file_;
  std::int64_t begin_;
  std::int64_t size_;
};

// Writes the copy, and remembers on which line of the original each of its lines was.
class RecordFilter {
 public:
  RecordFilter(const PlainText& text, Format format, const TextOptions& options,
               storage::SpillFile& out)
      : text_(text),
        splitter_(text, format, options),
        check_(format == Format::kJsonl ? MakeJsonCheck() : MakeCsvCheck(text, format, options)),
        out_(out),
        offset_(std::max(splitter_.rows_begin(), text.rows_from())) {
    Keep(text.Read(0, splitter_.rows_begin()));
    line_ = text.LineAt(offset_);
  }

  bool is_done() const { return offset_ >= text_.size(); }
  bool has_rows() const { return has_rows_; }

  void FilterBlock() {
    constexpr std::int64_t kFilterBytes = 256 << 10;
    std::size_t taken = 0;
    for (std::int64_t bytes = kFilterBytes; taken == 0 && bytes <= kMaxRecordBytes; bytes *= 2) {
      const std::string block = text_.Read(offset_, bytes);
      taken = Filter(block, offset_ + std::ssize(block) == text_.size());
    }
    offset_ += static_cast<std::int64_t>(taken);
    if (taken == 0) malformed_.push_back(TakeOverlongLine(text_, offset_, line_++));
    out_.Append(std::exchange(kept_, {}));
  }

  NamedInput Finish(std::shared_ptr<storage::InputFile> copy) {
    NamedInput result = text_.input();
    const auto original_line =
        [shifts = std::make_shared<Shifts>(std::move(shifts_))](std::int64_t line) {
          return line + std::prev(shifts->upper_bound(line))->second;
        };
    result.open = [file = std::move(copy)] { return file; };
    result.place_of = [original_line, place_of = result.place_of](std::int64_t line) {
      return place_of ? place_of(original_line(line)) : Str("line {}", original_line(line));
    };
    if (result.original_of) {
      result.original_of = [original_line, original_of = result.original_of](std::int64_t line) {
        return original_of(original_line(line));
      };
    }
    result.rows_from = 0;
    result.first_line = 1;
    result.malformed = std::move(malformed_);
    return result;
  }

 private:
  // From each of these lines of the copy on, how many lines later the original is.
  using Shifts = std::map<std::int64_t, std::int64_t>;

  std::size_t Filter(std::string_view block, bool is_end) {
    const bool is_json = splitter_.format() == Format::kJsonl;
    std::size_t done = 0;
    // What lies between the records of a CSV file matters: a blank line may be a NULL.
    const auto pass_gap = [&](std::size_t end) {
      const std::string_view gap = block.substr(done, std::max(end, done) - done);
      if (!is_json) Keep(gap);
      Pass(gap);
    };
    const std::size_t taken = splitter_.Split(block, is_end, [&](const auto& raw) {
      pass_gap(raw.begin);
      const std::size_t end = raw.begin + raw.record.size();
      done = is_json ? end : SkipLineBreak(block, end);
      try {
        if (!raw.repeats_header) check_(raw.record);
        Keep(raw.record);
        Keep("\n");
        has_rows_ = true;
      } catch (const TextError& error) {
        malformed_.push_back(text_.input().RecordAt(line_, raw.record));
        malformed_.back().problem = error.what();
      }
      Pass(block.substr(raw.begin, done - raw.begin));
      return true;
    });
    pass_gap(taken);
    return std::max(taken, done);
  }

  void Keep(std::string_view bytes) {
    if (bytes.empty()) return;
    const bool starts_line = kept_.empty() || kept_.back() == '\n';
    if (starts_line && shifts_.rbegin()->second != line_ - kept_line_)
      shifts_[kept_line_] = line_ - kept_line_;
    kept_ += bytes;
    kept_line_ += CountLineBreaks(bytes);
  }
  void Pass(std::string_view bytes) { line_ += CountLineBreaks(bytes); }

  const PlainText& text_;
  RecordSplitter splitter_;
  RecordCheck check_;
  storage::SpillFile& out_;
  std::int64_t offset_;
  std::int64_t line_ = 1;
  std::string kept_;
  std::int64_t kept_line_ = 1;
  Shifts shifts_ = {{0, 0}};
  bool has_rows_ = false;
  std::vector<types::RejectedRecord> malformed_;
};

}  // namespace

std::optional<NamedInput> WithoutMalformedRecords(const Context& context, const PlainText& text,
                                                  Format format, const TextOptions& options,
                                                  const std::shared_ptr<storage::SpillFile>& out) {
  const std::int64_t begin = out->size();
  RecordFilter filter(text, format, options, *out);
  while (!filter.is_done()) {
    context.CheckCancelled();
    filter.FilterBlock();
  }
  if (format == Format::kJsonl && !filter.has_rows() && IsOtherThanJson(text)) return std::nullopt;
  return filter.Finish(TailOf(out, begin));
}

bool IsOtherThanJson(const PlainText& text) {
  if (text.is_one_per_line() || text.rows_from() > 0) return false;
  if (DetectFormat(*text.input().open())) return true;
  constexpr std::int64_t kSniffedBytes = 64 << 10;
  const std::string head = text.Read(text.begin(), kSniffedBytes);
  const std::string_view start = Trim(head);
  using std::string_view_literals::operator""sv;
  if (head.starts_with("{\0"sv) || head.starts_with("\0{"sv)) return true;
  if (start.starts_with('{') || start.starts_with('[')) return false;
  const std::string_view header = start.substr(0, FindLineBreak(start));
  std::string_view row = start.substr(SkipLineBreak(start, header.size()));
  row = row.substr(0, FindLineBreak(row));
  return !row.starts_with('{') && !row.starts_with('[') &&
         std::ranges::any_of(",;\t|"sv, [&](char delimiter) {
           const std::size_t fields = SplitCells(header, {.delimiter = delimiter}).size();
           return fields > 1 && SplitCells(row, {.delimiter = delimiter}).size() == fields;
         });
}

std::string_view NeverBlank(std::string_view message) {
  return SkipJsonSpace(message, 0) == message.size() ? R"("")" : message;
}

std::shared_ptr<storage::InputFile> TailOf(std::shared_ptr<storage::SpillFile> file,
                                           std::int64_t begin) {
  return std::make_shared<SpillTail>(std::move(file), begin);
}

types::RejectedRecord TakeOverlongLine(const PlainText& text, std::int64_t& offset,
                                       std::int64_t line) {
  // Arrow's strings end at 2 GiB, and a batch of the quarantine holds more than one.
  constexpr std::int64_t kMaxKeptBytes = 512 << 20;
  const std::int64_t begin = std::exchange(offset, text.NextLine(offset + 1, text.size()));
  const std::string bytes = text.Read(begin, std::min(offset - begin, kMaxKeptBytes));
  types::RejectedRecord record =
      text.input().RecordAt(line, std::string_view(bytes).substr(0, FindLineBreak(bytes)));
  record.problem = Str("a record is longer than {} MiB", kMaxRecordBytes >> 20);
  if (offset - begin > kMaxKeptBytes)
    record.problem += Str(", and only its first {} MiB are kept", kMaxKeptBytes >> 20);
  return record;
}

}  // namespace lakekey::format
