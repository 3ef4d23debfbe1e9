#include "io/message_decoder.h"

#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/numbers.h"
#include "format/avro/json.h"
#include "io/schema_registry.h"

namespace lakekey::io {

class MessageDecoder::SchemaCache {
 public:
  struct Entry {
    std::uint32_t id = 0;
    std::unique_ptr<format::avro::Schema> avro;  // Null for a JSON Schema.
    std::string connect_schema;
    std::string problem;  // Why no message of this schema can be read.
  };

  SchemaCache(const Context& context, const KafkaOptions& options) : registry_(context, options) {}

  const SchemaRegistry& registry() const { return registry_; }

  const Entry& Get(std::uint32_t id) {
    std::atomic<const Entry*>& slot = recent_[id % recent_.size()];
    const Entry* entry = slot.load(std::memory_order_acquire);
    if (entry == nullptr || entry->id != id) slot = entry = &FindOrFetch(id);
    if (!entry->problem.empty()) throw UndecodableMessage{entry->problem};
    return *entry;
  }

 private:
  using Clock = std::chrono::steady_clock;

  const Entry& FindOrFetch(std::uint32_t id) {
    // A schema that is missing may yet be imported, while a command follows its topic.
    constexpr std::chrono::seconds kMissingFor(10);
    const std::scoped_lock lock(mutex_);
    if (const auto found = entries_.find(id); found != entries_.end()) return found->second;
    if (!missing_.contains(id) || Clock::now() > missing_.at(id) + kMissingFor) {
      if (const auto fetched = registry_.Fetch(id)) return entries_[id] = Parse(id, *fetched);
      missing_[id] = Clock::now();
    }
    throw UndecodableMessage{Str("the registry {} has no schema {}", registry_.url(), id)};
  }

  static Entry Parse(std::uint32_t id, const SchemaRegistry::Entry& fetched) {
    Entry entry{.id = id};
    if (fetched.type == "JSON") return entry;
    if (fetched.type != "AVRO") {
      throw Error(ErrorKind::kUnsupported,
                  Str("schema {} is {}, which lakekey does not read", id, fetched.type),
                  "have the producer write Avro or JSON");
    }
    try {
      entry.avro = std::make_unique<format::avro::Schema>(fetched.text, fetched.referenced);
      entry.connect_schema = format::avro::ConnectSchemaOf(entry.avro->root());
    } catch (const format::avro::DecodeError& error) {
      entry.problem = Str("it is Avro of schema {}, but {}", id, error.what());
    }
    return entry;
  }

  SchemaRegistry registry_;
  std::mutex mutex_;
  std::map<std::uint32_t, Entry> entries_;
  std::map<std::uint32_t, Clock::time_point> missing_;
  std::array<std::atomic<const Entry*>, 64> recent_{};  // Spares each message the lock.
};

MessageDecoder::MessageDecoder(const Context& context, const KafkaOptions& options)
    : schemas_(std::make_unique<SchemaCache>(context, options)) {}

MessageDecoder::~MessageDecoder() = default;

MessageDecoder::Unframed MessageDecoder::Unframe(std::string_view message) const {
  constexpr std::size_t kHeaderBytes = 5;
  if (message.size() < kHeaderBytes || message.front() != '\0') return {message};
  const auto id = static_cast<std::uint32_t>(ReadBigEndian(message.substr(1, kHeaderBytes - 1)));
  if (schemas_->registry().url().empty()) {
    // Registries count from one, so other bytes are taken for damage.
    constexpr std::uint32_t kMaxLikelyId = 1 << 24;
    if (id == 0 || id >= kMaxLikelyId || schemas_->registry().is_ruled_out()) return {message};
    throw Error(
        ErrorKind::kUsage,
        Str("a message is Avro in Confluent's wire format, with the schema id {}", id),
        Msg("add `--schema-registry URL`; if the topic is JSON and this message is damaged, "
            "add `--schema-registry none` and `--quarantine`"));
  }
  const SchemaCache::Entry& entry = schemas_->Get(id);
  return {message.substr(kHeaderBytes), entry.avro.get(),
          entry.avro ? &entry.connect_schema : nullptr};
}

DecodedMessage MessageDecoder::AsConnectJson(std::string_view message, std::string& scratch) const {
  const Unframed unframed = Unframe(message);
  if (unframed.schema == nullptr) return {unframed.body};
  DecodeBody(unframed.schema->root(), unframed.body, format::avro::AppendConnectJson, scratch);
  return {scratch, unframed.connect_schema};
}

void DecodeBody(const format::avro::Node& node, std::string_view body,
                void (*append)(const format::avro::Node&, format::avro::Cursor&, std::string&),
                std::string& json) {
  json.clear();
  try {
    format::avro::Cursor cursor(body);
    append(node, cursor, json);
    cursor.RequireEnd();
  } catch (const format::avro::DecodeError& error) {
    throw UndecodableMessage{Str("it is not Avro of its schema: {}", error.what())};
  }
}

}  // namespace lakekey::io
