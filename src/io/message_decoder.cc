#include "io/message_decoder.h"

#include <array>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/avro/json.h"
#include "io/schema_registry.h"

namespace lakekey::io {
namespace {

constexpr std::size_t kHeaderBytes = 5;
// Registries count from one, so greater ids are taken for damage.
constexpr std::uint32_t kMaxLikelyId = 1 << 24;

std::optional<std::uint32_t> SchemaIdOf(std::string_view message) {
  if (message.size() < kHeaderBytes || message.front() != '\0') return std::nullopt;
  return static_cast<std::uint32_t>(ReadBigEndian(message.substr(1, kHeaderBytes - 1)));
}

void ReadWholeBody(std::string_view body, const auto& read) {
  try {
    format::avro::Cursor cursor(body);
    read(cursor);
    cursor.RequireEnd();
  } catch (const format::avro::DecodeError& error) {
    throw UndecodableMessage{Str("it is not Avro of its schema: {}", error.what())};
  }
}

}  // namespace

struct MessageDecoder::Verdicts {
  std::set<std::uint32_t> proven;
  std::map<std::uint32_t, std::set<std::size_t>> failed;  // Hashes, since a batch may be retried.
};

class MessageDecoder::SchemaCache {
 public:
  struct Entry {
    std::uint32_t id = 0;
    std::unique_ptr<format::avro::Schema> avro;  // Null for a JSON Schema.
    std::string connect_schema;
    std::string problem;  // Why no message of this schema can be read.
  };

  SchemaCache(const Context& context, const KafkaOptions& options)
      : context_(context), registry_(context, options) {}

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
      if (const auto fetched = Fetch(id)) return entries_[id] = Parse(id, *fetched);
      missing_[id] = Clock::now();
    }
    throw UndecodableMessage{Str("the registry {} has no schema {}", registry_.url(), id)};
  }

  std::optional<SchemaRegistry::Entry> Fetch(std::uint32_t id) {
    using std::chrono::milliseconds;
    const Clock::time_point started = Clock::now();
    // The tables of a lake would each wait for a registry that is down.
    if (outage_ && started < outage_ends_) throw Error(*outage_);
    try {
      auto fetched = registry_.Fetch(id);
      if (fetched || id >= kMaxLikelyId || started < next_wait_) return fetched;
      // A replica may be a moment behind the one that the producer has registered with.
      for (milliseconds pause(100); !fetched && pause < milliseconds(1000); pause *= 2) {
        Pause(context_, pause);
        fetched = registry_.Fetch(id);
      }
      if (!fetched) next_wait_ = Clock::now() + std::chrono::seconds(30);
      return fetched;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kIo) throw;
      outage_ = error;
      outage_ends_ = Clock::now() + (4 * (Clock::now() - started));
      throw;
    }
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

  const Context& context_;
  SchemaRegistry registry_;
  std::mutex mutex_;
  std::optional<Error> outage_;
  Clock::time_point outage_ends_;
  Clock::time_point next_wait_;
  std::map<std::uint32_t, Entry> entries_;
  std::map<std::uint32_t, Clock::time_point> missing_;
  std::array<std::atomic<const Entry*>, 64> recent_{};  // Spares each message the lock.
};

MessageDecoder::MessageDecoder(const Context& context, const KafkaOptions& options)
    : schemas_(std::make_unique<SchemaCache>(context, options)),
      verdicts_(std::make_unique<Verdicts>()) {}

MessageDecoder::~MessageDecoder() = default;

MessageDecoder::Unframed MessageDecoder::Unframe(std::string_view message) const {
  const auto framed = SchemaIdOf(message);
  if (!framed) return {message};
  const std::uint32_t id = *framed;
  if (schemas_->registry().url().empty()) {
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

DecodedMessage MessageDecoder::AsConnectJson(std::string_view message, std::string& scratch,
                                             std::vector<format::avro::JsonSpan>* outline) const {
  std::vector<format::avro::JsonSpan> unwanted;
  if (outline == nullptr) outline = &unwanted;
  outline->clear();
  const Unframed unframed = Unframe(message);
  if (unframed.schema == nullptr) return {unframed.body};
  scratch.clear();
  ReadWholeBody(unframed.body, [&](format::avro::Cursor& cursor) {
    format::avro::AppendConnectJson(unframed.schema->root(), cursor, scratch, *outline);
  });
  return {scratch, unframed.connect_schema};
}

std::optional<MessageDecoder::Suspicion> MessageDecoder::Suspect(std::string_view message) const {
  constexpr std::size_t kFewMessages = 10;
  const SchemaRegistry& registry = schemas_->registry();
  const auto id = SchemaIdOf(message);
  if (!id || *id >= kMaxLikelyId || registry.url().empty() || verdicts_->proven.contains(*id) ||
      registry.quarantined_ids().contains(*id))
    return std::nullopt;
  try {
    std::string scratch;
    const DecodedMessage decoded = AsConnectJson(message, scratch);
    if (decoded.connect_schema == nullptr && !Trim(decoded.json).starts_with('{'))
      throw UndecodableMessage{"it is not a JSON object, although its schema is a JSON Schema"};
  } catch (const UndecodableMessage& failure) {
    std::set<std::size_t>& failed = verdicts_->failed[*id];
    if (failed.size() <= kFewMessages) failed.insert(std::hash<std::string_view>()(message));
    return Suspicion{*id, failure.problem, failed.size() > kFewMessages};
  }
  verdicts_->proven.insert(*id);
  return std::nullopt;
}

void DecodeBody(const format::avro::Node& node, std::string_view body,
                void (*append)(const format::avro::Node&, format::avro::Cursor&, std::string&),
                std::string& json) {
  json.clear();
  ReadWholeBody(body, [&](format::avro::Cursor& cursor) { append(node, cursor, json); });
}

}  // namespace lakekey::io
