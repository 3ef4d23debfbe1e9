#include "apply/debezium/event_reader.h"

#include <arrow/type.h>

#include <algorithm>

#include "apply/cdc/state.h"
#include "apply/debezium/columns.h"
#include "apply/debezium/malformed_event.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "format/avro/container.h"
#include "format/avro/json.h"
#include "format/text/malformed_records.h"
#include "index/declarations.h"
#include "io/pipes.h"
#include "keys/hash.h"
#include "types/memory_source.h"
#include "types/rejects.h"
#include "types/text/json_object.h"

namespace lakekey::apply::debezium {
namespace {

constexpr std::size_t kBlocksPerThread = 2;
// Bounds the cells of a block whose messages are tiny.
constexpr std::size_t kMaxBlockMessages = 32'768;

Error Refusal(const types::RejectedRecord& record) {
  return {ErrorKind::kBadInput, Str("{}: {}", record.place, record.problem),
          "give Debezium's change events as its converters write them, one to a line or message"};
}

std::string Mentions(const CdcOptions& options, const std::optional<CdcDeclaration>& declared) {
  std::vector<std::string> texts = {options.where, options.delete_when, options.truncate_when,
                                    options.effective_time};
  for (const auto* list : {&options.key, &options.sequence_by, &options.columns, &options.except})
    std::ranges::copy(*list, std::back_inserter(texts));
  for (const auto& [column, type] : options.source.text.types) texts.push_back(column);
  if (declared) {
    texts.insert(texts.end(),
                 {declared->delete_when, declared->truncate_when, declared->effective_time,
                  Join(declared->sequence_by), Join(declared->key)});
  }
  return Lower(Join(texts));
}

std::vector<std::string> KeyOf(const CdcOptions& options, const table::Definition* table,
                               const std::optional<CdcDeclaration>& declared) {
  if (declared) return declared->key;
  if (!options.key.empty() || table == nullptr)
    return Map(options.key, [](const std::string& name) { return Unquote(name); });
  const auto key = index::ReadDeclarations(*table).key;
  return key ? key->columns : std::vector<std::string>();
}

}  // namespace

// Messages of one file or topic, whose bytes are held end to end.
struct EventReader::Block {
  struct Entry {
    MessagePlace place;
    std::uint32_t channel = 0;
    std::size_t begin = 0;
    std::size_t value_bytes = 0;
    std::size_t key_bytes = 0;
    std::size_t old_key_bytes = 0;
    bool may_move = false;
  };

  RawMessage operator[](const Entry& entry) const {
    const std::string_view all = std::string_view(bytes).substr(entry.begin);
    return {.place = entry.place,
            .channel = entry.channel,
            .key = all.substr(entry.value_bytes, entry.key_bytes),
            .value = all.substr(0, entry.value_bytes),
            .old_key = all.substr(entry.value_bytes + entry.key_bytes, entry.old_key_bytes),
            .may_move = entry.may_move,
            .connect_schema = connect_schema};
  }

  std::size_t file = 0;
  const std::string* connect_schema = nullptr;
  std::string bytes;
  std::vector<Entry> entries;
  std::vector<std::uint64_t> open_deletes;
  std::vector<types::RejectedRecord> overlong;
};

EventReader::EventReader(const Context& context, const CdcOptions& options,
                         const table::Definition* table, const std::string& name,
                         table::Positions* offsets, const io::MessageDecoder* decoder)
    : context_(context),
      options_(options),
      offsets_(offsets),
      declared_(table != nullptr ? ReadCdcDeclaration(*table) : std::nullopt),
      settings_{
          .decoder = decoder,
          .table = table != nullptr ? table->schema() : nullptr,
          .key = KeyOf(options, table, declared_),
          .without_schema = {options.source.text, table != nullptr ? table->schema() : nullptr},
          .placeholder = Placeholder(options.unavailable_value),
          .mentions = Mentions(options, declared_),
          .has_quarantine = options.quarantine.has_value(),
          .may_follow_log =
              options.sequence_by.empty() && (!declared_ || declared_->order != kSequenceOrder)},
      rows_(std::make_unique<EventRows>(context, name, offsets != nullptr)),
      block_bytes_(context.stress().spill ? 256
                                          : std::clamp<std::size_t>(context.memory_limit_bytes() /
                                                                        32 / context.threads(),
                                                                    64 << 10, 8 << 20)) {
  if (offsets != nullptr) {
    files_.push_back(name);
    topic_channel_ = static_cast<std::uint32_t>(keys::HashBytes(io::TopicOf(name)));
    delete_prefix_ = Str("deleted:{}:", io::TopicOf(name));
    for (const auto& [stored, digest] : offsets->List(delete_prefix_))
      last_deletes_[ParseInteger(stored.substr(delete_prefix_.size())).value_or(0)] = digest;
  }
  while (std::ssize(parsers_) < context.threads())
    parsers_.push_back(std::make_unique<EnvelopeParser>(settings_));
}

EventReader::~EventReader() = default;

EventReader::Block& EventReader::OpenBlock() {
  if (std::exchange(is_open_, true)) return blocks_.back();
  std::string bytes;
  if (!spare_buffers_.empty()) {
    bytes = std::move(spare_buffers_.back());
    spare_buffers_.pop_back();
  }
  return blocks_.emplace_back(
      Block{.file = files_.size() - 1,
            .bytes = std::move(bytes),
            .open_deletes = Map(last_deletes_, [](const auto& last) { return last.second; })});
}

void EventReader::CloseBlock() {
  if (!std::exchange(is_open_, false) || offsets_ == nullptr) return;
  const Block& block = blocks_.back();
  // A delete's tombstone may be in the next block, or in the next run.
  std::map<std::int64_t, const Block::Entry*> last;
  for (const Block::Entry& entry : block.entries) last[entry.place.partition] = &entry;
  for (const auto& [partition, entry] : last) {
    const RawMessage message = block[*entry];
    if (!message.key.empty() && parsers_.front()->IsDelete(message.value)) {
      offsets_->Set(delete_prefix_ + std::to_string(partition),
                    last_deletes_[partition] = KeyDigest(partition, message.key));
    } else if (last_deletes_.erase(partition) > 0) {
      offsets_->Erase(delete_prefix_ + std::to_string(partition));
    }
  }
}

EventBlock EventReader::Parse(const Block& block, EnvelopeParser& parser) const {
  EventBlock events;
  parser.open_deletes() = {block.open_deletes.begin(), block.open_deletes.end()};
  const auto place_of = [&](const RawMessage& message) {
    return Str("{}, {}", files_[block.file], Describe(message.place, offsets_ != nullptr));
  };
  const auto skip = [&](types::RejectedRecord record) {
    if (!settings_.has_quarantine) throw types::MalformedRecordError(Refusal(record));
    events.malformed.push_back(std::move(record));
  };
  for (const Block::Entry& entry : block.entries) {
    const RawMessage message = block[entry];
    try {
      parser.Parse(message, events);
      events.has_events = true;
    } catch (const MalformedEvent& error) {
      skip({.place = place_of(message),
            .line = offsets_ != nullptr ? 0 : message.place.offset,
            .problem = error.problem,
            .bytes = std::string(message.value.empty() ? message.key : message.value)});
    } catch (const Error& error) {
      throw Error(error.kind(), Msg("{}: {}", place_of(message), error.message()), error.advice());
    }
  }
  std::ranges::for_each(block.overlong, skip);
  return events;
}

void EventReader::ParseBlocks() {
  CloseBlock();
  std::vector<EventBlock> events(blocks_.size());
  std::vector<EventRows::Spilled> spilled(blocks_.size());
  ParallelFor(context_, blocks_.size(), [&](std::size_t i, std::size_t worker) {
    context_.CheckCancelled();
    events[i] = Parse(blocks_[i], *parsers_[worker]);
    spilled[i] = rows_->Spill(events[i]);
  });
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    while (started_files_ <= blocks_[i].file) rows_->StartFile(files_[started_files_++]);
    rows_->Append(events[i], spilled[i]);
    file_has_events_ |= events[i].has_events;
    moves_begun_.insert(events[i].moves_begun.begin(), events[i].moves_begun.end());
    std::ranges::copy(events[i].moves_ended, std::back_inserter(moves_ended_));
    if (offsets_ != nullptr) spare_buffers_.push_back(std::move(blocks_[i].bytes.erase()));
  }
  blocks_.clear();
}

void EventReader::LearnKey(std::string_view key) {
  const std::vector<std::string> fields = parsers_.front()->FieldsOfKey(key);
  if (fields.empty() && settings_.key.empty()) return;
  has_seen_key_ = true;
  if (settings_.key.empty()) settings_.key = fields;
  settings_.has_other_key = !fields.empty() && !HasNames(fields, settings_.key);
}

void EventReader::Add(const io::KafkaMessage& message) {
  if (!has_seen_key_ && !message.key.empty()) LearnKey(message.key);
  const std::string_view old_key = message.Header("__debezium.oldkey").value_or("");
  Block& block = OpenBlock();
  // Doubling would leave half of a full block unused.
  if (block.bytes.size() > block_bytes_ / 8) block.bytes.reserve(block_bytes_ + (block_bytes_ / 8));
  block.entries.push_back({.place = {message.partition, message.offset},
                           .channel = topic_channel_ + message.partition,
                           .begin = block.bytes.size(),
                           .value_bytes = message.value.size(),
                           .key_bytes = message.key.size(),
                           .old_key_bytes = old_key.size(),
                           .may_move = message.Header("__debezium.newkey").has_value()});
  block.bytes.append(message.value).append(message.key).append(old_key);
  if (block.bytes.size() < block_bytes_ && block.entries.size() < kMaxBlockMessages) return;
  blocks_.size() < parsers_.size() * kBlocksPerThread ? CloseBlock() : ParseBlocks();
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
    // The create that ends a change of key may be in the next file.
    if (is_end && !block.entries.empty()) block.entries.back().may_move = true;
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
  AddLines(text, static_cast<std::uint32_t>(keys::HashBytes(identity)));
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
    if (is_open_ && (blocks_.back().bytes.size() >= block_bytes_ ||
                     blocks_.back().entries.size() >= kMaxBlockMessages))
      CloseBlock();
    if (!is_open_ && blocks_.size() >= parsers_.size() * kBlocksPerThread) ParseBlocks();
    Block& block = OpenBlock();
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
  // The create that ends a change of key may be in the next file.
  if (is_open_ && !blocks_.back().entries.empty()) blocks_.back().entries.back().may_move = true;
  CloseBlock();
}

bool EventReader::IsEmpty() {
  ParseBlocks();
  return !rows_->log() && rows_->rejects().malformed().empty();
}

bool EventReader::AwaitsDeletes() {
  ParseBlocks();
  return std::ranges::any_of(std::exchange(moves_ended_, {}),
                             [&](std::uint64_t change) { return !moves_begun_.contains(change); });
}

// The flags may name columns that no event of this run has, since a tombstone has only its key.
std::vector<std::string> EventReader::RequiredColumns(const TextOptions& text) const {
  if (!declared_) return {};
  std::vector<std::string> required = declared_->sequence_by;
  std::ranges::copy(options_.sequence_by, std::back_inserter(required));
  for (std::string& term : required) {
    if (term.starts_with("source."))
      term = std::string(kSourcePrefix) + term.substr(term.find('.') + 1);
  }
  std::erase_if(required, [](const std::string& term) {
    return !IsEnvelopeColumn(term) || term.find_first_of(" (") != std::string::npos;
  });
  for (const std::string& name : settings_.table->field_names()) {
    const auto is_typed = [&](const auto& typed) { return EqualsIgnoreCase(typed.first, name); };
    if (!IsPeriodColumn(name) && (!rows_->log() || std::ranges::any_of(text.types, is_typed)))
      required.push_back(name);
  }
  if (!rows_->log()) std::ranges::copy(options_.except, std::back_inserter(required));
  return required;
}

std::unique_ptr<types::RowSource> EventReader::Finish(TextOptions text) {
  // Tombstones alone cannot say what columns a new table has, and have nothing to delete in it.
  if (IsEmpty() && !declared_ && !(settings_.table && options_.adopt))
    return types::OpenBatches(rows_->name(), arrow::schema(arrow::FieldVector()), {});
  while (started_files_ < files_.size()) rows_->StartFile(files_[started_files_++]);
  for (auto& [column, type] : text.types) type = WithoutEncodingWord(type);
  rows_->Finish(text, settings_.key, RequiredColumns(text));
  return std::move(rows_);
}

}  // namespace lakekey::apply::debezium
