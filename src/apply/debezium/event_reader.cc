#include "apply/debezium/event_reader.h"

#include <arrow/type.h>

#include <algorithm>
#include <ranges>

#include "apply/cdc/state.h"
#include "apply/debezium/columns.h"
#include "apply/debezium/malformed_event.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "index/declarations.h"
#include "keys/hash.h"
#include "sql/lexer.h"
#include "types/memory_source.h"
#include "types/rejects.h"
#include "types/text/json.h"

namespace lakekey::apply::debezium {
namespace {

void Prefetch(std::string_view bytes) {
  constexpr std::size_t kLineBytes = 64;
  for (std::size_t at = 0; at < std::min(bytes.size(), 16 * kLineBytes); at += kLineBytes)
    __builtin_prefetch(&bytes[at]);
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

// For a filter that has only terms such as __source_table = 'shops', joined by AND.
std::map<std::string, std::string> WantedSources(const std::string& where) {
  if (!Contains(Lower(where), kSourcePrefix)) return {};
  const std::vector<sql::Token> tokens = sql::Tokenize(where, Dialect::kDuckDb);
  if (tokens.size() % 4 != 0) return {};
  std::map<std::string, std::string> wanted;
  for (std::size_t i = 0; i < tokens.size(); i += 4) {
    if ((i > 0 && !tokens[i - 1].Is("AND")) || !tokens[i].IsName() || !tokens[i + 1].Is("=") ||
        tokens[i + 2].kind != sql::TokenKind::kString)
      return {};
    wanted[Lower(tokens[i].value)] = types::JsonString(tokens[i + 2].value);
  }
  return wanted;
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
          .wanted = WantedSources(options.where),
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

Error EventReader::Refusal(const types::RejectedRecord& record) {
  return {ErrorKind::kBadInput, Str("{}: {}", record.place, record.problem),
          "give Debezium's change events as its converters write them, one to a line or message"};
}

EventReader::Block& EventReader::OpenBlock() {
  if (std::exchange(is_open_, true)) return blocks_.back();
  return blocks_.emplace_back(
      Block{.file = files_.size() - 1,
            .open_deletes = Map(last_deletes_, [](const auto& last) { return last.second; })});
}

// A delete's tombstone may be in the next block, or in the next run.
void EventReader::NoteLastDeletes(std::span<const io::KafkaMessage> messages) {
  std::set<std::int32_t> seen;
  for (const io::KafkaMessage& message : messages | std::views::reverse) {
    const std::int32_t partition = message.partition;
    if (!seen.insert(partition).second) continue;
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
  const auto parse = [&](const RawMessage& message) {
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
  };
  for (const Block::Entry& entry : block.entries) parse(block[entry]);
  for (std::size_t i = 0; i < block.messages.size(); ++i) {
    const io::KafkaMessage& message = block.messages[i];
    // Another thread has received these bytes, some time ago.
    if (i + 1 < block.messages.size()) Prefetch(block.messages[i + 1].value);
    parse({.place = {message.partition, message.offset},
           .channel = topic_channel_ + message.partition,
           .key = message.key,
           .value = message.value,
           .kafka = &message});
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

std::size_t EventReader::group_bytes() const {
  return block_bytes_ * parsers_.size() * kBlocksPerThread;
}

void EventReader::Add(std::span<const io::KafkaMessage> messages) {
  constexpr std::size_t kFewMessages = 256;
  for (auto message = messages.begin(); !has_seen_key_ && message != messages.end(); ++message) {
    if (!message->key.empty()) LearnKey(message->key);
  }
  const std::size_t share = std::max(kFewMessages, (messages.size() / parsers_.size()) + 1);
  for (std::size_t first = 0; first < messages.size(); first += share) {
    const auto own = messages.subspan(first, std::min(share, messages.size() - first));
    OpenBlock().messages = own;
    CloseBlock();
    NoteLastDeletes(own);
  }
  ParseBlocks();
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
