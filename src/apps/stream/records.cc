#include "apps/stream/records.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "format/registry.h"
#include "format/text/malformed_records.h"
#include "format/text/total_rows.h"
#include "io/hive_source.h"
#include "io/kafka.h"

namespace lakekey::stream {
namespace {

class TextInMemory final : public storage::InputFile {
 public:
  explicit TextInMemory(std::string text) : text_(std::move(text)) {}
  std::int64_t size() const override { return std::ssize(text_); }
  void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
    text_.copy(out, bytes, offset);
  }

 private:
  std::string text_;
};

bool HasJsonKey(std::string_view lines, const std::string& name) {
  const auto lower = [](char c) { return IsLetter(c) ? c | 0x20 : c; };
  return !std::ranges::search(lines, '"' + name + '"', {}, lower, lower).empty();
}

}  // namespace

std::shared_ptr<storage::InputFile> InMemory(std::string text) {
  return std::make_shared<TextInMemory>(std::move(text));
}

TextFeed::TextFeed(const Context& context, std::string name,
                   std::shared_ptr<storage::InputFile> file, Format format,
                   const TextOptions& options)
    : context_(context),
      spool_(context),
      text_({std::move(name), [file = std::move(file)] { return file; }}, "", spool_),
      splitter_(text_, format, options),
      total_row_(options.total_row) {}

void TextFeed::WarnOfLayout() const {
  for (const Message& warning : splitter_.header().warnings)
    context_.Warn(Msg("{}: {}", name(), warning));
}

void TextFeed::FindTotals(std::int64_t offset) {
  format::TotalRows found = format::FindTotalRows(text_, splitter_.header(), offset, total_row_);
  totals_ = std::move(found.offsets);
  if (!found.warning.empty()) context_.Warn(Msg("{}: {}", name(), found.warning));
}

bool TextFeed::IsDataRow(const format::RecordSplitter::RawRecord& raw, std::int64_t offset,
                         std::int64_t line) {
  if (raw.repeats_header && !std::exchange(has_warned_, true))
    context_.Warn(
        Str("{}: {}, as will be any others", name(), format::RepeatedHeaderWarning(1, line)));
  const bool is_total = std::ranges::binary_search(totals_, offset);
  const std::string padding = {' ', splitter_.header().dialect.delimiter};
  if (is_total && !open_total_) open_total_ = {offset, line};
  if (!is_total && open_total_ && raw.record.find_first_not_of(padding) != std::string_view::npos)
    open_total_.reset();
  return !raw.repeats_header && !is_total;
}

void Records::AddLines(std::string_view& bytes, std::int64_t& offset, std::int64_t& line,
                       std::size_t most, bool is_end) {
  std::size_t counted = 0;
  const auto line_at = [&](std::size_t at) {
    line += format::CountLineBreaks(bytes.substr(counted, at - counted));
    counted = at;
    return line;
  };
  const auto add = [&](const format::RecordSplitter::RawRecord& raw) {
    if (most == 0) return false;
    if (feed->IsDataRow(raw, offset + static_cast<std::int64_t>(raw.begin), line_at(raw.begin))) {
      --most;
      items.push_back({text.size(), line});
      text.append(raw.record) += '\n';
    }
    return true;
  };
  try {
    line_at(feed->splitter().Split(bytes, is_end, add));
  } catch (const format::TextError& error) {
    throw Error(error.kind(),
                Msg("{}, line {}: {}", name, line_at(error.offset()), error.message()),
                error.advice());
  }
  bytes.remove_prefix(counted);
  offset += static_cast<std::int64_t>(counted);
}

void Records::AddMessage(std::int32_t partition, std::int64_t offset, std::string_view value) {
  items.push_back({text.size(), offset, partition});
  text += value;
  text += '\n';
}

std::string_view Records::Bytes(std::size_t record) const {
  const std::size_t end = record + 1 < items.size() ? items[record + 1].begin : text.size();
  return std::string_view(text).substr(items[record].begin, end - items[record].begin - 1);
}

std::string Records::Position(std::size_t record) const {
  const Record& item = items[record];
  return are_messages() ? Str("partition {}, offset {}", item.partition, item.place)
                        : Str("line {}", item.place);
}

std::string Records::Place(std::size_t record) const {
  return Str("{}, {}", name, Position(record));
}

io::Input Records::Open(const Context& context, const TextOptions& options, std::size_t first,
                        bool skips_malformed) const {
  const Format format = feed != nullptr ? feed->splitter().format() : Format::kJsonl;
  std::string lines = feed != nullptr ? feed->splitter().preamble() : "";
  const std::int64_t first_line = format::CountLineBreaks(lines) + 1;
  for (std::size_t record = first; record < items.size(); ++record) {
    if (format == Format::kJsonl) {
      io::AppendAsLine(format::NeverBlank(Bytes(record)), lines);
    } else {
      lines.append(Bytes(record)) += '\n';
    }
  }
  // The line on which each record ends, once a line is asked about. Only CSV has records of
  // several.
  const auto record_at = [this, first, first_line, format,
                          ends = std::make_shared<std::vector<std::int64_t>>(),
                          counted = std::make_shared<std::once_flag>()](std::int64_t line) {
    std::call_once(*counted, [&] {
      for (std::int64_t end = first_line - 1; first + ends->size() < items.size();
           ends->push_back(end))
        end +=
            1 +
            (format == Format::kJsonl ? 0 : format::CountLineBreaks(Bytes(first + ends->size())));
    });
    return std::min<std::size_t>(first + (std::ranges::lower_bound(*ends, line) - ends->begin()),
                                 items.size() - 1);
  };
  TextOptions decoded = feed != nullptr ? feed->splitter().options() : options;
  decoded.encoding.clear();
  TextOptions of_folders;
  std::erase_if(decoded.types, [&](const auto& type) {
    if (!root.empty() && Lower(name).find("/" + Lower(type.first) + "=") != std::string::npos) {
      of_folders.types.push_back(type);
      return true;
    }
    // A few records need not show every field that --types names.
    return format == Format::kJsonl && !HasJsonKey(lines, type.first);
  });
  const format::NamedInput input{
      .name = name,
      .open = [file = InMemory(std::move(lines))] { return file; },
      .is_one_per_line = true,
      .skips_malformed = skips_malformed,
      .place_of = [this, record_at](std::int64_t line) { return Position(record_at(line)); },
      .original_of = [this,
                      record_at](std::int64_t line) { return std::string(Bytes(record_at(line))); },
      .declared = declared};
  auto rows = format::OpenFiles(context, name, {input}, format, decoded);
  if (root.empty()) return {std::move(rows), format};
  return io::WithTypes(context, {io::WithHivePartitions(std::move(rows), root), format},
                       of_folders);
}

}  // namespace lakekey::stream
