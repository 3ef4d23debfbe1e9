#include "apps/stream/key_store.h"

#include <fcntl.h>
#include <rocksdb/c.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "apps/stream/key_filter.h"
#include "base/error.h"
#include "base/lazy_library.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "storage/descriptor.h"

#define ROCKS(function) LAKEKEY_LAZY("librocksdb.so.11", rocksdb_##function)
// Owns what rocksdb_KIND_create makes.
#define ROCKS_OWNED(kind, ...) Owned(ROCKS(kind##_create)(__VA_ARGS__), ROCKS(kind##_destroy))

namespace lakekey::stream {
namespace {

// Metadata sorts before keys.
constexpr char kMetadataTag = 'a';
constexpr char kKeyTag = 'k';
// How many sorted runs a lookup may have to search before a compaction starts.
constexpr int kCompactionTrigger = 8;

template <typename T>
std::shared_ptr<T> Owned(T* handle, void (*destroy)(T*)) {
  return {handle, [destroy](T* owned) {
            if (owned != nullptr) destroy(owned);
          }};
}

unsigned char HasExpired(void* cutoff, int /*level*/, const char* key, std::size_t /*key_size*/,
                         const char* value, std::size_t size, char** /*new_value*/,
                         std::size_t* /*new_size*/, unsigned char* /*changed*/) {
  return *key == kKeyTag && LastOf({value, size}) <= *static_cast<std::atomic<Instant>*>(cutoff)
             ? 1
             : 0;
}

}  // namespace

Instant LastOf(std::string_view times) {
  return Load<Instant>(times.data() + times.size() - sizeof(Instant));
}

// The members are in the order in which they must be created.
struct KeyStore::Handles {
  std::atomic<Instant> cutoff = INT64_MIN;
  std::atomic<bool> is_cached = false;
  std::optional<KeyFilter> key_filter;
  std::shared_ptr<rocksdb_cache_t> blocks;
  std::shared_ptr<rocksdb_compactionfilter_t> filter;
  std::shared_ptr<rocksdb_options_t> options = ROCKS_OWNED(options);
  std::shared_ptr<rocksdb_readoptions_t> reading = ROCKS_OWNED(readoptions);
  std::shared_ptr<rocksdb_t> db;
  std::shared_ptr<rocksdb_column_family_handle_t> family;
};

KeyStore::KeyStore(const Context& context, const std::string& folder, const std::string& prepared)
    : context_(context),
      folder_(folder),
      cache_bytes_(std::min<std::size_t>(context.memory_limit_bytes() / 4, 1 << 30)),
      handles_(std::make_unique<Handles>()) {
  constexpr std::size_t kFileBytes = 64 << 20;
  const auto table = Owned(ROCKS(block_based_options_create)(), ROCKS(block_based_options_destroy));
  // Filters and indexes live in the cache too, so it bounds all that grows with the keys.
  handles_->blocks = Owned(ROCKS(cache_create_lru)(cache_bytes_), ROCKS(cache_destroy));
  ROCKS(block_based_options_set_block_cache)(table.get(), handles_->blocks.get());
  ROCKS(block_based_options_set_cache_index_and_filter_blocks)(table.get(), 1);
  ROCKS(block_based_options_set_filter_policy)(table.get(),
                                               ROCKS(filterpolicy_create_bloom_full)(10));
  // A large file's whole filter would not fit a shard of the cache, and be read for every search.
  ROCKS(block_based_options_set_index_type)(
      table.get(), rocksdb_block_based_table_index_type_two_level_index_search);
  ROCKS(block_based_options_set_partition_filters)(table.get(), 1);
  handles_->filter = ROCKS_OWNED(
      compactionfilter, &handles_->cutoff, [](void*) {}, HasExpired,
      [](void*) { return "lakekey.ttl"; });

  rocksdb_options_t* options = handles_->options.get();
  ROCKS(options_set_block_based_table_factory)(options, table.get());
  ROCKS(options_set_compaction_filter)(options, handles_->filter.get());
  ROCKS(options_set_create_if_missing)(options, 1);
  // Every batch spans the whole key range, so leveled compaction would amplify writes far more.
  ROCKS(options_set_compaction_style)(options, rocksdb_universal_compaction);
  ROCKS(options_set_level0_file_num_compaction_trigger)(options, kCompactionTrigger);
  ROCKS(options_set_target_file_size_base)(options, kFileBytes);
  ROCKS(options_set_compression)(options, rocksdb_no_compression);
  ROCKS(options_set_max_open_files)(options, 512);
  ROCKS(options_set_max_file_opening_threads)(options, 1);
  ROCKS(options_set_max_manifest_file_size)(options, 1 << 20);
  ROCKS(options_set_info_log_level)(options, 2);  // Warnings.
  ROCKS(options_set_keep_log_file_num)(options, 1);
  ROCKS(options_set_stats_dump_period_sec)(options, 0);

  Open(prepared);
  handles_->family = Owned(ROCKS(get_default_column_family_handle)(handles_->db.get()),
                           ROCKS(column_family_handle_destroy));
}

KeyStore::~KeyStore() = default;

// If the sync of its manifest fails, RocksDB deletes a file that it was ingesting although the
// manifest may name it. The prepared file is then linked again. RocksDB verifies each file's size
// and unique id, so it cannot be mistaken for another that is lost.
void KeyStore::Open(const std::string& prepared) {
  const auto attempt = [&] {
    char* error = nullptr;
    handles_->db =
        Owned(ROCKS(open)(handles_->options.get(), folder_.c_str(), &error), ROCKS(close));
    Check(error);
  };
  try {
    attempt();
  } catch (const Error& error) {
    const std::string_view reason = error.what();
    const std::size_t end = reason.find(".sst: No such file");
    if (end == std::string_view::npos || !std::filesystem::exists(prepared)) throw;
    const std::size_t begin = reason.rfind('/', end) + 1;
    const std::string lost = Str("{}/{}.sst", folder_, reason.substr(begin, end - begin));
    std::filesystem::create_hard_link(prepared, lost);
    attempt();
  }
}

void KeyStore::Check(char* error) const {
  if (error == nullptr) return;
  const std::string reason = error;
  ROCKS(free)(error);
  if (reason.starts_with("Corruption") || Contains(reason, "No such file")) {
    throw Error(ErrorKind::kBadInput, Str("the checkpoint {} is damaged: {}", folder_, reason),
                kStartOverHint);
  }
  throw Error(ErrorKind::kIo, Str("cannot use {}: {}", folder_, reason),
              "check the folder's permissions and free space");
}

char* KeyStore::PutPrefix(std::uint32_t hash, char* out) {
  *out = kKeyTag;
  Store(out + 1, __builtin_bswap32(hash));
  return out + kPrefixBytes;
}

std::optional<std::string> KeyStore::GetMetadata(const std::string& name) const {
  const std::string key = kMetadataTag + name;
  const std::string_view wanted = key;
  std::string value;
  FindStored({&wanted, 1}, {&value, 1});
  return value.empty() ? std::nullopt : std::optional(std::move(value));
}

bool KeyStore::Scan(std::string_view prefix,
                    const std::function<bool(std::string_view, std::string_view)>& visit) const {
  const auto entries = Owned(ROCKS(create_iterator)(handles_->db.get(), handles_->reading.get()),
                             ROCKS(iter_destroy));
  for (ROCKS(iter_seek)(entries.get(), prefix.data(), prefix.size());
       ROCKS(iter_valid)(entries.get()) != 0; ROCKS(iter_next)(entries.get())) {
    std::size_t size = 0;
    const char* bytes = ROCKS(iter_key)(entries.get(), &size);
    const std::string_view key(bytes, size);
    if (!key.starts_with(prefix)) break;
    bytes = ROCKS(iter_value)(entries.get(), &size);
    if (!visit(key, {bytes, size})) return false;
  }
  char* error = nullptr;
  ROCKS(iter_get_error)(entries.get(), &error);
  Check(error);
  return true;
}

std::map<std::string, std::string> KeyStore::ListMetadata(const std::string& prefix) const {
  std::map<std::string, std::string> found;
  Scan(kMetadataTag + prefix, [&](std::string_view key, std::string_view value) {
    found.emplace_hint(found.end(), key.substr(1), value);
    return true;
  });
  return found;
}

void KeyStore::FindStored(std::span<const std::string_view> keys, std::span<Times> found) const {
  const auto starts = Map(keys, [](std::string_view key) { return key.data(); });
  const auto sizes = Map(keys, [](std::string_view key) { return key.size(); });
  std::vector<rocksdb_pinnableslice_t*> values(starts.size());
  std::vector<char*> errors(starts.size());
  ROCKS(batched_multi_get_cf)(handles_->db.get(), handles_->reading.get(), handles_->family.get(),
                              starts.size(), starts.data(), sizes.data(), values.data(),
                              errors.data(), true);
  char* failure = nullptr;
  for (std::size_t i = 0; i < values.size(); ++i) {
    found[i].clear();
    if (errors[i] != nullptr) ROCKS(free)(std::exchange(failure, errors[i]));
    if (values[i] == nullptr) continue;
    std::size_t size = 0;
    const char* bytes = ROCKS(pinnableslice_value)(values[i], &size);
    found[i].assign(bytes, size);
    ROCKS(pinnableslice_destroy)(values[i]);
  }
  Check(failure);
}

void KeyStore::FindFiltered(std::span<const std::string_view> keys, std::span<Times> found) const {
  std::vector<std::size_t> passed;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    found[i].clear();
    if (handles_->key_filter->MayContain(keys[i])) passed.push_back(i);
  }
  if (passed.empty()) return;
  std::vector<Times> stored(passed.size());
  FindStored(Map(passed, [&](std::size_t i) { return keys[i]; }), stored);
  for (std::size_t i = 0; i < passed.size(); ++i) found[passed[i]] = std::move(stored[i]);
}

// A run with a large state and little to do must not read the whole state. So the copy or the
// filter is made once the lookups have cost about as much as reading it does, and only with room to
// grow.
void KeyStore::LoadCacheIfWorthwhile() {
  constexpr std::size_t kBytesPerLookup = 256;
  const Stress& stress = context_.stress();
  const auto stored = static_cast<std::size_t>(bytes());
  const bool pays = stored <= uncached_lookups_ * kBytesPerLookup || stress.Forces("cached-keys") ||
                    stress.Forces("filtered-keys");
  if (!pays || stress.Forces("stored-keys")) return;
  if (stored <= cache_bytes_ / 3 && !stress.Forces("filtered-keys") && LoadCopy()) return;
  if (!handles_->key_filter) LoadFilter();
}

void KeyStore::LoadFilter() {
  constexpr std::size_t kGrowth = 32;
  const std::size_t max_bytes = cache_bytes_ / 4 * 3;
  const auto keys = static_cast<std::size_t>(Property("rocksdb.estimate-num-keys"));
  if (keys > max_bytes / 4 * 3) return;
  KeyFilter filter(std::min(max_bytes, keys * kGrowth));
  ROCKS(cache_set_capacity)(handles_->blocks.get(), cache_bytes_ - filter.bytes());
  Scan({&kKeyTag, 1}, [&](std::string_view key, std::string_view /*times*/) {
    filter.Add(key);
    return true;
  });
  handles_->key_filter.emplace(std::move(filter));
}

bool KeyStore::LoadCopy() {
  handles_->key_filter.reset();
  ROCKS(cache_set_capacity)(handles_->blocks.get(), cache_bytes_ / 8);
  KeyCache cache(cache_bytes_ - (cache_bytes_ / 8));
  // The keys come in the order of their slots, and would crowd together in too few of them.
  const bool fits = cache.Reserve(Property("rocksdb.estimate-num-keys")) &&
                    Scan({&kKeyTag, 1}, [&](std::string_view key, std::string_view times) {
                      return cache.Reserve(1) && cache.Put(key, times);
                    });
  if (!fits) {
    DropCache();
    return false;
  }
  cache_.emplace(std::move(cache));
  handles_->is_cached = true;
  return true;
}

void KeyStore::DropCache() {
  cache_.reset();
  handles_->key_filter.reset();
  handles_->is_cached = false;
  uncached_lookups_ = 0;
  ROCKS(cache_set_capacity)(handles_->blocks.get(), cache_bytes_);
}

bool KeyStore::UpdateCache(std::span<const std::string_view> keys, std::span<const Times> times) {
  if (auto& filter = handles_->key_filter) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!times[i].empty()) filter->Add(keys[i]);
    }
    // The next one is larger if it can be, and lacks the keys that compactions have dropped.
    if (filter->is_full()) DropCache();
  }
  if (!cache_) return false;
  bool fits = cache_->Reserve(keys.size());
  for (std::size_t i = 0; fits && i < keys.size(); ++i)
    fits = times[i].empty() || cache_->Put(keys[i], times[i]);
  if (!fits) DropCache();
  return fits;
}

void KeyStore::Find(std::span<const std::string_view> keys, std::vector<Times>& found) {
  constexpr std::size_t kKeysPerTask = 4096;
  if (!cache_ && !keys.empty()) {
    uncached_lookups_ += keys.size();
    LoadCacheIfWorthwhile();
  }
  found.resize(keys.size());
  const auto find_some = [&](std::size_t task, std::size_t /*worker*/) {
    const std::size_t first = task * kKeysPerTask;
    const std::size_t count = std::min(kKeysPerTask, keys.size() - first);
    if (handles_->key_filter)
      return FindFiltered(keys.subspan(first, count), {&found[first], count});
    if (!cache_) return FindStored(keys.subspan(first, count), {&found[first], count});
    for (std::size_t i = first; i < first + count; ++i) {
      found[i].clear();
      if (const auto times = cache_->Find(keys[i]); !times.empty()) found[i] = times;
    }
  };
  ParallelFor(context_, DivideUp(std::ssize(keys), kKeysPerTask), find_some);
}

void KeyStore::Prepare(const std::string& path, const std::map<std::string, std::string>& metadata,
                       std::span<const std::string_view> keys, std::span<const Times> times) const {
  const auto environment = ROCKS_OWNED(envoptions);
  const auto writer = ROCKS_OWNED(sstfilewriter, environment.get(), handles_->options.get());
  char* error = nullptr;
  ROCKS(sstfilewriter_open)(writer.get(), path.c_str(), &error);
  const auto put = [&](std::string_view key, std::string_view value) {
    if (error != nullptr) return;
    if (value.empty())
      return ROCKS(sstfilewriter_delete)(writer.get(), key.data(), key.size(), &error);
    ROCKS(sstfilewriter_put)(writer.get(), key.data(), key.size(), value.data(), value.size(),
                             &error);
  };
  for (const auto& [name, value] : metadata) put(kMetadataTag + name, value);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (!times[i].empty()) put(keys[i], times[i]);
  }
  if (error == nullptr) ROCKS(sstfilewriter_finish)(writer.get(), &error);
  Check(error);
  if (handles_->is_cached) return;
  // The writer has dropped the file from the system's cache, and the next batch will search it.
  posix_fadvise(storage::Descriptor(path, O_RDONLY).fd(), 0, 0, POSIX_FADV_WILLNEED);
}

void KeyStore::Ingest(const std::string& path) {
  const auto how = ROCKS_OWNED(ingestexternalfileoptions);
  ROCKS(ingestexternalfileoptions_set_move_files)(how.get(), 1);
  const char* name = path.c_str();
  char* error = nullptr;
  ROCKS(ingest_external_file)(handles_->db.get(), &name, 1, how.get(), &error);
  Check(error);
  // Backpressure: unlike other writes, ingestion does not stall for compactions, and each file
  // slows every lookup.
  while (Property("rocksdb.num-running-compactions") > 0 &&
         Level0Files() > 2 * kCompactionTrigger) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void KeyStore::ExpireUpTo(Instant cutoff) { handles_->cutoff = cutoff; }

void KeyStore::CompactAll() {
  const auto how = ROCKS_OWNED(compactoptions);
  ROCKS(compact_range_opt)(handles_->db.get(), how.get(), nullptr, 0, nullptr, 0);
}

std::int64_t KeyStore::Property(const char* name) const {
  std::uint64_t value = 0;
  ROCKS(property_int)(handles_->db.get(), name, &value);
  return static_cast<std::int64_t>(value);
}

int KeyStore::Level0Files() const {
  const auto count = Owned<void>(
      ROCKS(property_value)(handles_->db.get(), "rocksdb.num-files-at-level0"), ROCKS(free));
  return count ? std::stoi(static_cast<const char*>(count.get())) : 0;
}

std::int64_t KeyStore::bytes() const { return Property("rocksdb.live-sst-files-size"); }

}  // namespace lakekey::stream
