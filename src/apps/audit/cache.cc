#include "apps/audit/cache.h"

#include <filesystem>

#include "base/clock.h"
#include "base/error.h"
#include "index/cache_dir.h"
#include "keys/hash.h"
#include "storage/storage.h"

namespace lakekey::audit {
namespace {

constexpr std::int64_t kRetentionMs = std::int64_t{30} * 24 * 3'600'000;

}  // namespace

// The cache holds values from every table, so it stays out of the lake, where others may read it.
Cache::Cache(const Context& context, const std::string& lake, bool fresh)
    : context_(context),
      signature_(  // Spelled, since the warnings in the cache are.
          context.Spell(Msg("`lakekey audit` {} of {}", kCacheVersion, storage::Canonical(lake)))) {
  if (index::UserCache().empty()) return;
  folder_ = storage::JoinPath(index::UserCache(), "audit");
  path_ = storage::JoinPath(folder_, Str("{:016x}", keys::HashBytes(signature_)));
  if (!fresh) Load();
}

void Cache::Load() {
  try {
    const std::string bytes = storage::Local().ReadAll(path_);
    Unpacker in(VerifyChecksum(bytes, 0));
    if (in.Text() != signature_) return;
    while (!in.rest().empty()) {
      const std::string cache_key(in.Text());
      entries_[cache_key].bytes = in.Text();
    }
  } catch (const CorruptCache&) {
    entries_.clear();
  } catch (const Error&) {
    entries_.clear();
  }
}

void Cache::Save() {
  if (path_.empty() || !is_dirty_) return;
  std::string bytes;
  PackText(bytes, signature_);
  for (const auto& [cache_key, entry] : entries_) {
    if (entry.is_used) PackFields(bytes, std::tie(cache_key, entry.bytes));
  }
  AppendChecksum(bytes, 0);
  const auto warn = [&](const std::exception& error) {
    context_.Warn(Str("the next audit will read everything again: {}", error.what()));
  };
  try {
    std::filesystem::create_directories(folder_);
    std::filesystem::permissions(folder_, std::filesystem::perms::owner_all);
    storage::Local().Put(path_, bytes, storage::Durability::kCache);
    for (const storage::Entry& other : storage::Local().List(folder_, "")) {
      if (!other.is_folder && other.modified_ms < NowMs() - kRetentionMs) {
        storage::Local().Delete(storage::JoinPath(folder_, other.name));
      }
    }
  } catch (const Error& error) {
    warn(error);
  } catch (const std::filesystem::filesystem_error& error) {
    warn(error);
  }
}

}  // namespace lakekey::audit
