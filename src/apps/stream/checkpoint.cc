#include "apps/stream/checkpoint.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/pack_fields.h"
#include "base/text.h"
#include "storage/storage.h"

namespace lakekey::stream {
namespace {

constexpr std::uint32_t kFormatVersion = 2;
constexpr std::uint32_t kPendingVersion = 1;
constexpr const char* kStateEntry = "ledger";
constexpr const char* kPositionEntry = "position:";
constexpr const char* kLockName = "lock";
constexpr const char* kStoreName = "keys";
constexpr const char* kPendingName = "pending";
constexpr const char* kChangesName = "pending.sst";

std::string PrepareFolder(const std::string& folder) {
  const std::vector<storage::Entry> entries = storage::For(folder).List(folder, "");
  if (!entries.empty() && std::ranges::count(entries, kLockName, &storage::Entry::name) == 0) {
    throw Error(ErrorKind::kExists,
                Str("{} is no checkpoint, and holds {}", folder, entries.front().name),
                "give the checkpoint a folder of its own");
  }
  std::filesystem::create_directories(folder);
  return storage::JoinPath(folder, kLockName);
}

std::string LockedStore(const storage::Descriptor& lock, const std::string& folder) {
  if (flock(lock.fd(), LOCK_EX | LOCK_NB) == 0) return storage::JoinPath(folder, kStoreName);
  if (errno != EWOULDBLOCK) ThrowErrno("lock", lock.name());
  throw Error(ErrorKind::kConflict, Str("another process is using the checkpoint {}", folder),
              "stop it first, or give this stream a checkpoint of its own");
}

std::string EncodeSchema(const SchemaPtr& schema) {
  return schema ? Ok(arrow::ipc::SerializeSchema(*schema))->ToString() : "";
}

SchemaPtr UnpackSchema(Unpacker& in) {
  const std::string_view bytes = in.Text();
  if (bytes.empty()) return nullptr;
  arrow::io::BufferReader stream(arrow::Buffer::FromString(std::string(bytes)));
  arrow::ipc::DictionaryMemo dictionaries;
  return Ok(arrow::ipc::ReadSchema(&stream, &dictionaries));
}

// The members of the state that are stored as they are, in their order.
auto PlainMembers(StreamState& state) {
  Window& window = state.window;
  return std::tie(state.event_time, state.time_unit, state.batches, state.mark, window.ttl,
                  window.watermark, window.cutoff, state.histogram.bucket_width,
                  state.histogram.expired);
}

std::string PackState(StreamState& state) {
  std::string out;
  PackFields(out, std::tuple(kFormatVersion, state.id, Join(state.key, ","), PlainMembers(state),
                             EncodeSchema(state.schema.columns), EncodeSchema(state.schema.key),
                             state.window.partitions, state.histogram.keys, state.window.outliers));
  return out;
}

StreamState UnpackState(std::string_view bytes, const std::string& folder) {
  Unpacker in(bytes);
  const auto version = in.Next<std::uint32_t>();
  if (version > kFormatVersion) {
    throw Error(ErrorKind::kUnsupported, Str("the checkpoint {} is from a later lakekey", folder),
                "upgrade lakekey");
  }
  StreamState state{std::string(in.Text()), SplitList(in.Text())};
  std::apply([&](auto&... members) { UnpackFields(in, members...); }, PlainMembers(state));
  state.schema = {UnpackSchema(in), UnpackSchema(in)};
  UnpackFields(in, state.window.partitions, state.histogram.keys);
  if (version >= 2) UnpackFields(in, state.window.outliers);
  return state;
}

Instant Span(std::chrono::milliseconds span) {
  return span.count() >= kEndless / 1000 ? kEndless : span.count() * 1000;
}

}  // namespace

std::optional<std::string> Offsets::Get(const std::string& name) const {
  for (const auto* changes : {&changes_, &taken_}) {
    if (const auto changed = changes->find(kPositionEntry + name); changed != changes->end())
      return changed->second.empty() ? std::nullopt : std::optional(changed->second);
  }
  return store_.GetMetadata(kPositionEntry + name);
}

std::map<std::string, std::string> Offsets::List(const std::string& prefix) const {
  const std::string first = kPositionEntry + prefix;
  std::map<std::string, std::string> entries = store_.ListMetadata(first);
  for (const auto* changes : {&taken_, &changes_}) {
    for (auto changed = changes->lower_bound(first);
         changed != changes->end() && changed->first.starts_with(first); ++changed) {
      entries[changed->first] = changed->second;
    }
  }
  std::map<std::string, std::string> found;
  for (auto& [entry, value] : entries) {
    if (!value.empty())
      found.emplace_hint(found.end(), entry.substr(first.size() - prefix.size()), std::move(value));
  }
  return found;
}

void Offsets::Set(const std::string& name, std::string value) {
  changes_.erase(kPositionEntry + name);
  if (Get(name).value_or("") != value) changes_[kPositionEntry + name] = std::move(value);
}

std::optional<std::int64_t> CheckpointPositions::Get(const std::string& name) const {
  return ParseInteger(offsets_.Get(name).value_or(""));
}

std::map<std::string, std::int64_t> CheckpointPositions::List(const std::string& prefix) const {
  std::map<std::string, std::int64_t> found;
  for (const auto& [name, text] : offsets_.List(prefix)) {
    if (const auto value = ParseInteger(text)) found[name] = *value;
  }
  return found;
}

Checkpoint::Checkpoint(const Context& context, const StreamOptions& options)
    : options_(options),
      folder_(options.checkpoint),
      lock_(PrepareFolder(folder_), O_RDWR | O_CREAT),
      store_(context, LockedStore(lock_, folder_), storage::JoinPath(folder_, kChangesName)),
      offsets_(store_) {
  // A crash can leave a temporary file that was never renamed.
  for (const storage::Entry& entry : storage::Local().List(folder_, "")) {
    if (entry.name.starts_with('.') && entry.name.ends_with(".tmp"))
      storage::Local().Delete(storage::JoinPath(folder_, entry.name));
  }
  try {
    Load();
    const std::string path = storage::JoinPath(folder_, kPendingName);
    if (!storage::Local().Stat(path)) return;
    const std::string bytes = storage::Local().ReadAll(path);
    Unpacker in(VerifyChecksum(bytes, kPendingVersion));
    const std::string id(in.Text());
    UnpackFields(in, pending_.emplace());
    if (state_.batches == 0) state_.id = id;
  } catch (const CorruptCache&) {
    throw Error(ErrorKind::kBadInput, Str("the checkpoint {} is damaged", folder_), kStartOverHint);
  }
  if (pending_->batch <= state_.batches) Discard();
}

void Checkpoint::Load() {
  const Instant ttl = Span(*options_.ttl);
  const int unit = static_cast<int>(options_.time_unit.value_or(TimeUnit::kSeconds));
  const auto stored = store_.GetMetadata(kStateEntry);
  state_ = stored ? UnpackState(*stored, folder_)
                  : StreamState{NewUuid(), options_.key, options_.event_time, unit};
  const auto refuse = [&](bool differs, const Message& made) {
    if (!differs) return;
    throw Error(ErrorKind::kUsage, Msg("the checkpoint {} was made {}", folder_, made),
                "give the flag as it was, or start a new checkpoint with a new output");
  };
  refuse(!std::ranges::equal(state_.key, options_.key, EqualsIgnoreCase),
         Msg("with `--key` {}", Join(state_.key, ",")));
  refuse(!EqualsIgnoreCase(state_.event_time, options_.event_time),
         state_.event_time.empty() ? Msg("without `--event-time`")
                                   : Msg("with `--event-time` {}", state_.event_time));
  refuse(state_.time_unit != unit, Msg("with another `--time-unit`"));
  refuse(stored && ttl > state_.window.ttl,
         Str("with a TTL of {}s, and has not kept what a longer one needs",
             state_.window.ttl / 1'000'000));
  state_.window.ttl = ttl;
  state_.window.lateness =
      options_.event_time.empty() ? 0 : Span(options_.lateness.value_or(*options_.ttl));
  store_.ExpireUpTo(state_.window.cutoff);
}

Checkpoint::Snapshot Checkpoint::TakeSnapshot() {
  Snapshot snapshot{state_.id, offsets_.TakeChanges(), state_.window.cutoff};
  snapshot.metadata[kStateEntry] = PackState(state_);
  return snapshot;
}

void Checkpoint::Prepare(const Pending& pending, const Snapshot& snapshot,
                         std::span<const std::string_view> keys, std::span<const Times> times) {
  // A file left by a crash may be a hard link to one of the store's, so never overwrite it.
  storage::Local().Delete(storage::JoinPath(folder_, kChangesName));
  store_.Prepare(storage::JoinPath(folder_, kChangesName), snapshot.metadata, keys, times);
  std::string bytes;
  PackFields(bytes, std::tie(snapshot.id, pending));
  AppendChecksum(bytes, kPendingVersion);
  storage::Local().Put(storage::JoinPath(folder_, kPendingName), bytes,
                       storage::Durability::kDurable);
}

void Checkpoint::Complete(Instant cutoff) {
  store_.Ingest(storage::JoinPath(folder_, kChangesName));
  store_.ExpireUpTo(cutoff);
  Discard();
}

void Checkpoint::Recover(bool was_committed) {
  if (!was_committed) return Discard();
  Complete(state_.window.cutoff);
  Load();
}

void Checkpoint::Discard() {
  for (const char* name : {kPendingName, kChangesName})
    storage::Local().Delete(storage::JoinPath(folder_, name));
  pending_.reset();
}

}  // namespace lakekey::stream
