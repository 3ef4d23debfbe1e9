#include "apps/server/pgwire/result_cache.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "apps/server/pgwire/shared_memory.h"
#include "base/error.h"
#include "base/packing.h"

namespace lakekey::serve {
namespace {

constexpr std::size_t kRingBytes = 64'000'000;
constexpr std::size_t kCacheBuckets = 1 << 17;

std::uint64_t HashOf(std::string_view key) { return Load<std::uint64_t>(key.data()); }

// Older versions of glibc lack memfd_create.
int OpenLockFile() {
  const auto fd = static_cast<int>(syscall(SYS_memfd_create, "lakekey-locks", 0));
  if (fd < 0) ThrowErrno("create", "the cache's locks");
  return fd;
}

}  // namespace

// An entry is its size, the key, the value and a checksum. A position counts all bytes ever
// written.
struct ResultCache::Memory {
  std::atomic<std::uint64_t> end;
  std::array<std::atomic<std::uint64_t>, kCacheBuckets> buckets;  // A position plus 1, or 0.
  std::array<char, kRingBytes> ring;
};

ResultCache::ResultCache()
    : memory_(MapShared<Memory>(1)), locks_(OpenLockFile(), "the cache's locks") {}

std::string ResultCache::ReadAt(std::uint64_t position, std::size_t size) const {
  const std::size_t at = position % kRingBytes;
  std::string bytes(memory_->ring.data() + at, std::min(size, kRingBytes - at));
  return bytes.append(memory_->ring.data(), size - bytes.size());
}

std::optional<std::string> ResultCache::Find(std::string_view key) const {
  const std::uint64_t bucket = memory_->buckets[HashOf(key) % kCacheBuckets];
  if (bucket == 0) return std::nullopt;
  const std::uint64_t position = bucket - 1;
  const std::string head = ReadAt(position, sizeof(std::uint64_t) + key.size());
  const auto size = Load<std::uint64_t>(head.data());
  if (!head.ends_with(key) || size > kMaxValueBytes) return std::nullopt;
  // A writer may be overwriting the entry just now.
  const std::string entry = ReadAt(position, head.size() + size + kChecksumBytes);
  try {
    return std::string(VerifyChecksum(entry, position).substr(head.size()));
  } catch (const CorruptCache&) {
    return std::nullopt;
  }
}

void ResultCache::Put(std::string_view key, std::string_view value) const {
  if (value.size() > kMaxValueBytes) return;
  std::string entry;
  Pack<std::uint64_t>(entry, value.size());
  entry.append(key).append(value);
  const std::uint64_t position = memory_->end.fetch_add(entry.size() + kChecksumBytes);
  AppendChecksum(entry, position);
  const std::size_t at = position % kRingBytes;
  const std::size_t before_end = entry.copy(memory_->ring.data() + at, kRingBytes - at);
  entry.copy(memory_->ring.data(), entry.size(), before_end);
  memory_->buckets[HashOf(key) % kCacheBuckets] = position + 1;
}

bool ResultCache::Lock(std::string_view key, short type) const {
  const struct flock byte = {
      .l_type = type, .l_start = static_cast<off_t>(HashOf(key) >> 2), .l_len = 1};
  return fcntl(locks_.fd(), F_SETLK, &byte) == 0;
}

ResultCache::Claim ResultCache::ClaimOrWait(std::string_view key,
                                            const std::function<void()>& check) const {
  using namespace std::chrono_literals;
  if (Lock(key, F_WRLCK)) {
    return {memory_.get(), [this, own = std::string(key)](void*) { Lock(own, F_UNLCK); }};
  }
  // Those who have waited do not queue up, in case the result is an error or too long to keep.
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  for (auto pause = 1ms; std::chrono::steady_clock::now() < deadline;
       pause = std::min(2 * pause, 16ms)) {
    std::this_thread::sleep_for(pause);
    check();
    if (Lock(key, F_RDLCK)) break;
  }
  Lock(key, F_UNLCK);
  return nullptr;
}

}  // namespace lakekey::serve
