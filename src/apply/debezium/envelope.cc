#include "apply/debezium/envelope.h"

#include <algorithm>
#include <array>

#include "apply/cdc/absent_marks.h"
#include "apply/debezium/columns.h"
#include "apply/debezium/malformed_event.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "keys/hash.h"

namespace lakekey::apply::debezium {
namespace {

using Node = types::JsonTree::Node;

constexpr std::string_view kDeleteOp = R"("d")";

// Null also if the column is NULL.
const Node* ColumnOf(const Node& image, std::string_view name) {
  const Node* found = nullptr;
  image.ForEachMember([&](const Node& member) {
    if (member.json != "null" && EqualsIgnoreCase(member.key, name)) found = &member;
  });
  return found;
}

std::uint32_t ImageHash(const Node* image) {
  return image == nullptr ? 0 : static_cast<std::uint32_t>(keys::HashBytes(image->json)) | 1U;
}

// The field of `source` that a flattened row has under this name, if any.
std::string_view SourceFieldOf(std::string_view name) {
  if (name.starts_with(kSourcePrefix)) return name.substr(kSourcePrefix.size());
  if (!name.starts_with("__") || name == kTimeColumn) return {};
  name.remove_prefix(2);
  const bool is_known = SourceInfo::FieldNamed(name) != nullptr || name == "table" ||
                        name == "schema" || name == "txId" || name == "version";
  return is_known ? name : "";
}

bool IsFlattenedExtra(std::string_view name) {
  return name.starts_with("__") && (name == kOperationColumn || name == "__deleted" ||
                                    name == kTimeColumn || !SourceFieldOf(name).empty());
}

Position AsRemoval(Position position) {
  position.is_delete = true;
  position.is_create = position.inherits = false;
  position.after = 0;
  return position;
}

// Under its default replica identity, PostgreSQL's old row has only the primary key. The connector
// fills the other columns with NULL, or with zero if they cannot be NULL.
bool HasOnly(const Node& image, const std::vector<std::string>& names) {
  static constexpr auto kFillers = std::to_array<std::string_view>(
      {"null", "0", "0.0", "false", R"("")", R"("AA==")", R"("1970-01-01T00:00:00Z")"});
  bool has_others = false;
  image.ForEachMember([&](const Node& member) {
    has_others |= !Contains(kFillers, member.json) && !FindName(names, member.key);
  });
  return !has_others;
}

Error WithoutOldRow(std::string_view event, const std::vector<std::string>& key) {
  return {ErrorKind::kUnsupported,
          Str("it is {} without the old row, so nothing says what its key ({}) was, which is not "
              "the messages' key",
              event, Join(key)),
          Msg("apply the topic to a new table without `--key`, or give the source table "
              "REPLICA IDENTITY FULL and send whole envelopes")};
}

}  // namespace

std::uint64_t KeyDigest(std::int64_t partition, std::string_view key) {
  return (keys::HashBytes(key) + partition) & INT64_MAX;
}

EnvelopeParser::EnvelopeParser(const ParseSettings& settings)
    : settings_(settings),
      values_(settings.decoder, settings.table),
      keys_(settings.decoder, settings.table),
      wants_time_(settings.has_quarantine || Contains(settings.mentions, "ts_ms")) {}

std::string& EnvelopeParser::Scratch() {
  if (used_scratch_ == scratch_.size()) scratch_.emplace_back();
  return scratch_[used_scratch_++].erase();
}

void EnvelopeParser::AddSourceField(std::string_view name, std::string_view json,
                                    SourceInfo& info) {
  const std::size_t number = source_names_.FindOrAdd(name, next_source_field_);
  next_source_field_ = number + 1;
  if (number == source_fields_.size()) {
    const std::string lower = Lower(name);
    source_fields_.push_back({SourceInfo::FieldNamed(name), Str("{}{}", kSourcePrefix, name),
                              settings_.has_quarantine ||
                                  Contains(settings_.mentions, "source_" + lower) ||
                                  Contains(settings_.mentions, "source." + lower)});
    const auto wanted = settings_.wanted.find(Lower(source_fields_.back().column));
    if (wanted != settings_.wanted.end()) source_fields_.back().wanted = wanted->second;
  }
  const SourceField& field = source_fields_[number];
  if (field.info != nullptr) info.*field.info = json;
  is_unwanted_ |= !field.wanted.empty() && json != field.wanted && json.starts_with('"') &&
                  !Contains(json, "\\");
  if (field.is_mentioned) envelope_fields_.push_back({field.column, json});
}

void EnvelopeParser::ReadFlattened(const Node& row, Envelope& envelope) {
  envelope = {.before = &row, .after = &row, .is_flat = true};
  std::string& source = Scratch();
  row.ForEachMember([&](const Node& member) {
    if (member.key == kOperationColumn) envelope.op = member.json;
    if (member.key == kTimeColumn) envelope.sent_ms = member.json;
    if (const std::string_view name = SourceFieldOf(member.key); !name.empty()) {
      AddSourceField(name, member.json, envelope.source);
      source += member.json;
    }
  });
  envelope.source_json = source;
  (envelope.op == kDeleteOp ? envelope.after : envelope.before) = nullptr;
}

EnvelopeParser::Envelope EnvelopeParser::ReadEnvelope(const Node& payload) {
  Envelope envelope;
  const Node* source = nullptr;
  payload.ForEachMember([&](const Node& member) {
    if (member.json == "null") return;
    if (member.key == "op") envelope.op = member.json;
    if (member.key == "ts_ms") envelope.sent_ms = member.json;
    if (member.key == "before") envelope.before = &member;
    if (member.key == "after") envelope.after = &member;
    if (member.key == "source") source = &member;
    envelope.is_flat |= member.key == kOperationColumn;
  });
  next_source_field_ = 0;
  if (envelope.is_flat) {
    ReadFlattened(payload, envelope);
  } else if (source != nullptr) {
    envelope.source_json = source->json;
    source->ForEachMember(
        [&](const Node& member) { AddSourceField(member.key, member.json, envelope.source); });
  }
  if (envelope.source.connector == R"("mongodb")") {
    throw Error(ErrorKind::kUnsupported,
                "it is from the MongoDB connector, whose events hold documents and not rows",
                "use a connector of a relational database");
  }
  if (envelope.op.empty()) {
    throw MalformedEvent{payload.Find("__deleted") != nullptr
                             ? "it is flattened without __op, which add.fields must name"
                             : "it has no op, so it is no Debezium change event"};
  }
  if (wants_time_ && !envelope.sent_ms.empty())
    envelope_fields_.push_back({kTimeColumn, envelope.sent_ms});
  return envelope;
}

void EnvelopeParser::AddSequence(const SourceInfo& source, const Position& position) {
  const auto add = [&](std::string_view column, std::string_view json, std::string_view zero) {
    const bool is_missing = json.empty() || json == "null";
    // A read that lacks its place is ordered by its transport. A change that does is an error.
    if (is_missing && settings_.may_follow_log && (position.is_read() || column.ends_with("_ms")))
      json = zero;
    if (json.empty()) return;
    const auto there = std::ranges::find(envelope_fields_, column, &EventBlock::Field::name);
    (there == envelope_fields_.end() ? envelope_fields_.emplace_back() : *there) = {column, json};
  };
  const Log log = LogOf(source);
  if (!block_->log) block_->log = log;
  if (log == Log::kPostgres) {
    const bool is_in_sequence = position.log == log && (source.lsn.empty() || source.lsn == "null");
    add("__source_lsn",
        is_in_sequence ? Scratch() = std::to_string(position.place[postgres::kLsn]) : source.lsn,
        "0");
  } else if (log == Log::kBinlog) {
    add("__source_file", source.file, R"("")");
    add("__source_pos", source.pos, "0");
    add("__source_row", source.row, "0");
  } else {
    add("__source_ts_ms", source.ts_ms, "0");
  }
}

bool EnvelopeParser::SetImage(const Node& image, const ConnectReader::Payload& payload,
                              bool is_flat, const Node* fallback) {
  const RowSchema& schema = payload.schema ? *payload.schema : settings_.without_schema;
  row_schema_ = payload.schema ? &payload.schema : nullptr;
  fields_.clear();
  unavailable_.clear();
  image.ForEachMember([&](const Node& member) {
    if (is_flat && IsFlattenedExtra(member.key)) return;
    std::string_view json = member.json;
    if (settings_.placeholder.Matches(json)) {
      const Node* old = fallback != nullptr && FindName(settings_.key, member.key)
                            ? ColumnOf(*fallback, member.key)
                            : nullptr;
      const bool is_known = old != nullptr && !settings_.placeholder.Matches(old->json);
      json = is_known ? old->json : "null";
      if (!is_known) unavailable_.append(member.key) += kNameSeparator;
    }
    if (const Encoding* encoding = schema.Find(member.key, fields_.size())) {
      std::string& decoded = Scratch();
      AppendDecoded(json, *encoding, member.key, decoded);
      json = decoded;
    }
    fields_.push_back({member.key, json});
  });
  if (fields_.empty()) throw MalformedEvent{"its row has no fields"};
  return !unavailable_.empty();
}

void EnvelopeParser::EndRow(std::string_view op, const Position& position) {
  fields_.push_back({kOperationColumn, op});
  fields_.insert(fields_.end(), envelope_fields_.begin(), envelope_fields_.end());
  if (!unavailable_.empty() && !position.is_delete)
    fields_.push_back({kUnavailableColumn, Scratch() = types::JsonString(unavailable_)});
  const std::string_view original = message_->value.empty() ? message_->key : message_->value;
  block_->AddRow(fields_, position, message_->place, settings_.has_quarantine ? original : "");
  if (row_schema_ != nullptr && !Contains(block_->schemas, *row_schema_))
    block_->schemas.push_back(*row_schema_);
}

const ConnectReader::Payload& EnvelopeParser::ReadKey(std::string_view bytes) {
  const std::vector<std::string>& key = settings_.key;
  try {
    const auto& payload = keys_.Read(bytes, key.size() == 1 ? key.front() : std::string_view());
    const auto has = [&](const std::string& name) {
      return ColumnOf(*payload.node, name) != nullptr;
    };
    if (payload.node != nullptr && std::ranges::all_of(key, has)) return payload;
  } catch (const MalformedEvent& error) {
    throw MalformedEvent{Str("only its key says which row is deleted, and {}", error.problem)};
  }
  throw MalformedEvent{Str(
      "only its key says which row is deleted, and that lacks the table's key ({})", Join(key))};
}

void EnvelopeParser::AddTombstone() {
  if (message_->key.empty()) return;
  const ConnectReader::Payload& key = ReadKey(message_->key);
  SetImage(*key.node, key, false);
  std::erase_if(fields_, [&](const auto& field) { return !FindName(settings_.key, field.name); });
  EndRow(kDeleteOp, {.kind = Kind::kTombstone,
                     .is_delete = true,
                     .moves_row = message_->MayMove(),
                     .is_from_topic = true,
                     .channel = message_->channel,
                     .offset = message_->place.offset});
}

void EnvelopeParser::AddDelete(const Envelope& envelope, const ConnectReader::Payload& value,
                               Position position) {
  if (envelope.before != nullptr) {
    if (settings_.has_other_key && position.log == Log::kPostgres &&
        HasOnly(*envelope.before, FieldsOfKey(message_->key)))
      throw WithoutOldRow("a delete", settings_.key);
    SetImage(*envelope.before, value, envelope.is_flat);
  } else if (message_->key.empty()) {
    throw MalformedEvent{R"(its op is "d", but it has no before)"};
  } else {
    const ConnectReader::Payload& key = ReadKey(message_->key);
    SetImage(*key.node, key, false);
  }
  position.is_delete = true;
  // MySQL's events have every value.
  position.moves_row = position.log != Log::kBinlog && message_->MayMove();
  EndRow(kDeleteOp, position);
  if (position.moves_row) block_->moves_begun.push_back(position.ChangeId());
}

bool EnvelopeParser::ChangesKey(const Node& before, const Node& after) const {
  bool differs = false;
  for (const std::string& name : settings_.key) {
    const Node* old_value = ColumnOf(before, name);
    const Node* new_value = ColumnOf(after, name);
    if (old_value == nullptr || settings_.placeholder.Matches(old_value->json)) return false;
    differs |= new_value == nullptr || (new_value->json != old_value->json &&
                                        !settings_.placeholder.Matches(new_value->json));
  }
  return differs;
}

// Repeats the delete that started a change of key, which compaction may have removed. Connect's
// default converter for headers has its own spelling of dates and bytes, so those are left alone.
void EnvelopeParser::AddRemovalByHeader(const Position& create) {
  const RowSchema& schema = row_schema_ != nullptr ? **row_schema_ : settings_.without_schema;
  if (std::ranges::any_of(settings_.key, [&](const auto& name) { return schema.Find(name, 0); }))
    return;
  const ConnectReader::Payload* key = nullptr;
  try {
    key = &ReadKey(message_->OldKey());
  } catch (const MalformedEvent&) {
    return;
  }
  SetImage(*key->node, *key, false);
  std::erase_if(fields_, [&](const auto& field) { return !FindName(settings_.key, field.name); });
  EndRow(kDeleteOp, AsRemoval(create));
}

void EnvelopeParser::AddUpsert(const Envelope& envelope, const ConnectReader::Payload& value,
                               Position position) {
  if (envelope.after == nullptr)
    throw MalformedEvent{Str("its op is {}, but it has no after", envelope.op)};
  const bool is_update = envelope.op == R"("u")";
  if (is_update && envelope.before == nullptr && settings_.has_other_key)
    throw WithoutOldRow("an update", settings_.key);
  position.is_create = envelope.op == R"("c")";
  position.after = ImageHash(envelope.after);
  position.may_omit =
      position.log == Log::kPostgres &&
      (is_update ? envelope.before == nullptr : position.is_create && !message_->OldKey().empty());
  const bool changes_key =
      is_update && envelope.before != nullptr && ChangesKey(*envelope.before, *envelope.after);
  // The new row is decoded first, so that a malformed message adds nothing.
  const bool has_gaps = SetImage(*envelope.after, value, envelope.is_flat, envelope.before);
  position.inherits = has_gaps && (changes_key || position.is_create);
  const bool names_old_key = position.inherits && !message_->OldKey().empty();
  if (changes_key) {
    SetImage(*envelope.before, value, false);
    EndRow(kDeleteOp, AsRemoval(position));
  } else if (names_old_key) {
    block_->moves_ended.push_back(position.ChangeId());
    if (position.log != Log::kOther) AddRemovalByHeader(position);
  } else if (position.is_create && position.may_omit &&
             std::ranges::count(fields_, "null", &EventBlock::Field::json) > 0) {
    block_->moves_ended.push_back(position.ChangeId());
  }
  if (changes_key || names_old_key)
    SetImage(*envelope.after, value, envelope.is_flat, envelope.before);
  EndRow(envelope.op, position);
}

void EnvelopeParser::Parse(const RawMessage& message, EventBlock& block) {
  message_ = &message;
  block_ = &block;
  used_scratch_ = 0;
  is_unwanted_ = false;
  envelope_fields_.clear();
  const bool follows_delete =
      !open_deletes_.empty() &&
      open_deletes_.erase(KeyDigest(message.place.partition, message.key)) > 0;
  static const ConnectReader::Payload kNone;
  const ConnectReader::Payload& value =
      message.value.empty() ? kNone
      : message.connect_schema == nullptr
          ? values_.Read(message.value)
          : values_.Read(io::DecodedMessage{message.value, message.connect_schema});
  if (value.node == nullptr) {
    if (!follows_delete) AddTombstone();
    return;
  }
  const Envelope envelope = ReadEnvelope(*value.node);
  const std::string_view op = envelope.op;
  if (op != R"("m")" && !is_unwanted_) AddEvent(envelope, value);
  if (op == kDeleteOp && !message.key.empty())
    open_deletes_.insert(KeyDigest(message.place.partition, message.key));
}

void EnvelopeParser::AddEvent(const Envelope& envelope, const ConnectReader::Payload& value) {
  const RawMessage& message = *message_;
  const std::string_view op = envelope.op;
  if (op.size() != 3 || op.front() != '"' || !Contains("crudt", op.substr(1, 1)))
    throw MalformedEvent{Str("its op is {}", op)};

  Position position = PositionOf(envelope.source, op[1] == 'r');
  position.is_from_topic = settings_.decoder != nullptr;
  position.sent_ms = ParseInteger(envelope.sent_ms).value_or(0);
  position.channel = message.channel;
  position.offset = message.place.offset;
  if (position.log == Log::kOther) position.place.front() = keys::HashBytes(envelope.source_json);
  if (position.log == Log::kBinlog) position.before = ImageHash(envelope.before);
  AddSequence(envelope.source, position);
  if (op == kDeleteOp) {
    AddDelete(envelope, value, position);
  } else if (op[1] == 't') {
    fields_.clear();
    unavailable_.clear();
    row_schema_ = nullptr;
    EndRow(op, position);
  } else {
    AddUpsert(envelope, value, position);
  }
}

bool EnvelopeParser::IsDelete(std::string_view value) {
  try {
    const Node* payload = value.empty() ? nullptr : values_.Read(value).node;
    if (payload == nullptr) return false;
    const Node* flat = payload->Find(kOperationColumn);
    const Node* op = flat != nullptr ? flat : payload->Find("op");
    return op != nullptr && op->json == kDeleteOp;
  } catch (const MalformedEvent&) {
    return false;
  }
}

std::vector<std::string> EnvelopeParser::FieldsOfKey(std::string_view key) {
  std::vector<std::string> names;
  try {
    if (const Node* payload = keys_.Read(key).node)
      payload->ForEachMember([&](const Node& member) { names.emplace_back(member.key); });
  } catch (const MalformedEvent&) {
    return {};
  }
  return names;
}

}  // namespace lakekey::apply::debezium
