#include <algorithm>

#include "apply/debezium/event_reader.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/avro/container.h"
#include "format/avro/json.h"
#include "format/text/json_splitter.h"
#include "format/text/malformed_records.h"
#include "io/pipes.h"
#include "keys/hash.h"
#include "types/rejects.h"
#include "types/text/json_object.h"

// How an EventReader cuts files into messages.
namespace lakekey::apply::debezium {

EventReader::Block& EventReader::BlockWithRoom() {
  if (is_open_ && (blocks_.back().bytes.size() >= block_bytes_ ||
                   blocks_.back().entries.size() >= kMaxBlockMessages))
    CloseBlock();
  if (!is_open_ && blocks_.size() >= parsers_.size() * kBlocksPerThread) ParseBlocks();
  return OpenBlock();
}

void EventReader::EndFile() {
  if (is_open_ && !blocks_.back().entries.empty()) blocks_.back().entries.back().ends_file = true;
  CloseBlock();
}

void EventReader::AddObjects(const format::PlainText& text, std::uint32_t channel, bool is_array) {
  std::int64_t begin = std::max(text.begin(), text.rows_from());
  if (is_array) begin = text.ForEachWindow(begin, begin + 1, format::SkipArrayStart);
  std::int64_t line = text.LineAt(begin);
  std::int64_t number = 0;
  text.ForEachWindow(begin, text.size(), [&](const format::Window& window) {
    std::size_t counted = 0;
    const auto count_lines = [&](std::size_t end) {
      line += format::CountLineBreaks(window.text.substr(counted, end - counted));
      counted = end;
    };
    const std::size_t taken =
        format::ForEachObject(window, is_array, [&](std::string_view object, std::int64_t offset) {
          count_lines(offset - window.offset);
          // The numbers order the events, so those that share a line count on from it.
          number = std::max(line, number + 1);
          Block& block = BlockWithRoom();
          block.entries.push_back({{.offset = number}, channel, block.bytes.size(), object.size()});
          block.bytes += object;
        });
    count_lines(taken);
    return taken;
  });
  EndFile();
}

void EventReader::AddLines(const format::PlainText& text, std::uint32_t channel) {
  std::int64_t line = text.input().first_line;
  auto bytes = static_cast<std::int64_t>(block_bytes_);
  for (std::int64_t offset = std::max(text.begin(), text.rows_from()); offset < text.size();) {
    if (blocks_.size() >= parsers_.size() * kBlocksPerThread) ParseBlocks();
    Block& block = OpenBlock();
    block.bytes = text.Read(offset, bytes);
    const bool is_end = offset + std::ssize(block.bytes) == text.size();
    if (is_end) block.bytes += '\n';
    const std::string_view all = block.bytes;
    std::size_t begin = 0;
    for (std::size_t end = 0; (end = all.find('\n', begin)) != std::string::npos;
         begin = end + 1, ++line) {
      const std::string_view value = Trim(all.substr(begin, end - begin));
      if (value.empty() || value == "null") continue;
      block.entries.push_back({.place = {.offset = line},
                               .channel = channel,
                               .begin = static_cast<std::size_t>(value.data() - all.data()),
                               .value_bytes = value.size()});
    }
    if (is_end && !block.entries.empty()) block.entries.back().ends_file = true;
    offset += static_cast<std::int64_t>(begin);
    if (begin == 0 && bytes >= format::kMaxRecordBytes)
      block.overlong.push_back(format::TakeOverlongLine(text, offset, line++));
    const bool needs_more = begin == 0 && block.overlong.empty();
    bytes = needs_more ? bytes * 2 : static_cast<std::int64_t>(block_bytes_);
    CloseBlock();
  }
}

// A file of another kind is a mistake, and not a run of bad messages.
void EventReader::RequireEvents(const format::PlainText& text, std::size_t first_malformed) {
  const auto malformed = std::span(rows_->rejects().malformed()).subspan(first_malformed);
  const auto is_plain_row = [&](const types::RejectedRecord& record) {
    return !settings_.key.empty() &&
           HasNames(Map(types::JsonMembers(record.bytes), &types::JsonMember::name), settings_.key);
  };
  if (!file_has_events_ && !malformed.empty() &&
      (std::ranges::all_of(malformed, is_plain_row) || format::IsOtherThanJson(text))) {
    throw Refusal(malformed.front());
  }
}

void EventReader::AddFile(const format::NamedInput& file, const std::string& encoding) {
  constexpr std::int64_t kHeadBytes = 64 << 10;
  format::Spool spool(context_);
  const format::PlainText text(file, encoding, spool);
  files_.push_back(file.name);
  // A file that has grown is the same channel, and another under its name is not. No two pipes are.
  const std::string head = text.Read(text.begin(), kHeadBytes);
  const bool is_pipe = options_.source.path == "-" || io::IsPipe(options_.source.path);
  const std::string identity = is_pipe ? NewUuid() : file.name + head.substr(0, head.find('\n'));
  const std::size_t first_malformed = rows_->rejects().malformed().size();
  file_has_events_ = false;
  const auto channel = static_cast<std::uint32_t>(keys::HashBytes(identity));
  const std::string_view start = Trim(head);
  const std::string_view inside = Trim(start.substr(std::min<std::size_t>(1, start.size())));
  const bool is_array = start.starts_with('[') && inside.starts_with('{') && text.rows_from() == 0;
  if (is_array ||
      (start.starts_with('{') && inside.starts_with('"') && format::IsPrettyPrinted(start))) {
    format::WithLineNumbers(text, [&] { AddObjects(text, channel, is_array); });
  } else {
    AddLines(text, channel);
  }
  if (!settings_.has_quarantine) return;
  ParseBlocks();
  RequireEvents(text, first_malformed);
}

// A record's number stands for its line.
void EventReader::AddAvroFile(const format::NamedInput& file) {
  const auto opened = file.open();
  const format::avro::Container container(context_, *opened, file.name);
  const auto schema = container.ParseSchema();
  const auto described =
      connect_schemas_.insert(format::avro::ConnectSchemaOf(schema->root())).first;
  const auto channel = static_cast<std::uint32_t>(keys::HashBytes(container.sync_marker()));
  files_.push_back(file.name);
  std::int64_t record = 0;
  const auto add = [&](format::avro::Cursor& cursor) {
    Block& block = BlockWithRoom();
    block.connect_schema = &*described;
    const std::size_t begin = block.bytes.size();
    format::avro::AppendConnectJson(schema->root(), cursor, block.bytes);
    ++record;
    if (std::string_view(block.bytes).substr(begin) == "null") return;
    block.entries.push_back({.place = {.offset = record},
                             .channel = channel,
                             .begin = begin,
                             .value_bytes = block.bytes.size() - begin});
  };
  for (const auto& segment : container.segments()) container.Read(*opened, segment, add);
  EndFile();
}

}  // namespace lakekey::apply::debezium
