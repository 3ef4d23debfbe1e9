#include "apply/debezium/connect_reader.h"

#include "apply/debezium/malformed_event.h"
#include "base/error.h"
#include "base/text.h"
#include "types/text/json.h"
#include "types/text/json_object.h"

namespace lakekey::apply::debezium {
namespace {

// The members of an envelope, and those of its images and its source.
constexpr int kPayloadLevels = 2;

}  // namespace

const ConnectReader::Payload& ConnectReader::Read(std::string_view bytes, std::string_view name) {
  io::DecodedMessage message{bytes};
  try {
    if (decoder_ != nullptr) message = decoder_->AsConnectJson(bytes, scratch_, &outline_);
  } catch (const io::UndecodableMessage& error) {
    throw MalformedEvent{error.problem};
  }
  if (outline_.empty() || !scratch_.starts_with('{')) return Read(message, name);
  outlined_.clear();
  for (const format::avro::JsonSpan& span : outline_)
    outlined_.push_back({span.key, {&scratch_[span.begin], span.end - span.begin}, span.size});
  payload_.node = outlined_.data();
  if (const auto& schema = SchemaOfAvro(message.connect_schema); payload_.schema != schema)
    payload_.schema = schema;
  return payload_;
}

const std::shared_ptr<const RowSchema>& ConnectReader::SchemaOfAvro(
    const std::string* connect_schema) {
  auto& schema = avro_schemas_[connect_schema];
  if (!schema) schema = SchemaOf(*connect_schema);
  return schema;
}

const ConnectReader::Payload& ConnectReader::Read(const io::DecodedMessage& message,
                                                  std::string_view name) {
  std::string_view json = Trim(message.json);
  try {
    if (json.starts_with('{')) {
      if (message.connect_schema == nullptr) {
        ReadJson(json);
      } else {
        payload_ = {&tree_.Parse(json, kPayloadLevels), SchemaOfAvro(message.connect_schema)};
      }
      if (payload_.node == nullptr || payload_.node->is_object()) return payload_;
      json = payload_.node->json;
    }
    payload_ = {};
    if (json == "null") return payload_;
    if (name.empty()) throw MalformedEvent{"it is not a JSON object with fields"};
    payload_.node = &tree_.Parse("{" + types::JsonString(name) + ":" + std::string(json) + "}", 1);
    return payload_;
  } catch (const Error& error) {
    throw MalformedEvent{types::IsUtf8(message.json) ? error.what() : "it is not UTF-8"};
  }
}

bool ConnectReader::ReadAfterKnownSchema(std::string_view json) {
  if (prefix_.empty() || json.size() <= prefix_.size() || !json.starts_with(prefix_) ||
      !json.ends_with('}')) {
    return false;
  }
  const std::string_view rest = Trim(json.substr(prefix_.size(), json.size() - prefix_.size() - 1));
  try {
    payload_.node = &tree_.Parse(rest, kPayloadLevels);
  } catch (const Error&) {
    // The payload may be null, or more members may follow it.
    return false;
  }
  if (payload_.schema != prefix_schema_) payload_.schema = prefix_schema_;
  return true;
}

void ConnectReader::ReadJson(std::string_view json) {
  if (ReadAfterKnownSchema(json)) return;
  const types::JsonTree::Node& root = tree_.Parse(json, kPayloadLevels + 1);
  bool has_payload = false;
  bool has_others = false;
  root.ForEachMember([&](const types::JsonTree::Node& member) {
    has_payload |= member.key == "payload";
    has_others |= member.key == "op" || member.key == "__op";
  });
  payload_ = {&root};
  if (!has_payload || has_others) return;
  payload_.node = root.Find("payload");
  const types::JsonTree::Node* schema = root.Find("schema");
  if (payload_.node == nullptr || schema == nullptr) return;
  payload_.schema = SchemaOf(schema->json);
  if (schema > payload_.node) return;
  prefix_.assign(root.json.data(), payload_.node->json.data());
  prefix_schema_ = payload_.schema;
}

std::shared_ptr<const RowSchema> ConnectReader::SchemaOf(std::string_view json) {
  constexpr std::size_t kMaxSchemas = 256;
  if (const auto found = schemas_.find(json); found != schemas_.end()) return found->second;
  if (schemas_.size() == kMaxSchemas) schemas_.clear();
  auto schema = std::make_shared<const RowSchema>(json, table_);
  schemas_.emplace(json, schema);
  return schema;
}

}  // namespace lakekey::apply::debezium
