#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "base/error.h"
#include "base/read_meter.h"
#include "storage/object/client.h"
#include "storage/remote.h"

namespace lakekey::storage {
namespace {

// Fewer bytes than this cost less than the request for them.
constexpr std::int64_t kCheapBytes = 64 << 10;
constexpr std::int64_t kMaxBlockBytes = 4 << 20;
constexpr std::int64_t kLeastKeptBytes = 64 << 20;

// What requests need of an object. Those in the background can outlive its reader.
class Origin {
 public:
  Origin(Location location, std::string tag)
      : location_(std::move(location)), tag_(std::move(tag)) {}

  std::string Fetch(ByteRange range) {
    Object object;
    const auto get = [&](Bucket& bucket) { object = bucket.Get(location_.key, range); };
    if (!SendRequest("read", location_, get, RequestFailure::kBeyondTheEnd))
      ThrowShort(range.offset);
    const std::scoped_lock lock(mutex_);
    if (tag_.empty()) tag_ = object.entry.tag;
    if (!object.entry.tag.empty() && object.entry.tag != tag_) {
      throw Error(ErrorKind::kIo, Str("{} changed while it was being read", location_.url()),
                  "run the command again");
    }
    if (std::ssize(object.bytes) < range.size) ThrowShort(range.offset + range.size);
    if (std::ssize(object.bytes) > range.size) {
      throw Error(ErrorKind::kUnsupported, Str("{} ignores requests for a range", location_.root()),
                  "use a store, and a proxy, that honours the Range header");
    }
    return std::move(object.bytes);
  }

  [[noreturn]] void ThrowShort(std::int64_t offset) const {
    throw Error(ErrorKind::kBadInput,
                Str("{} ends too soon, before byte {}", location_.url(), offset),
                "the file is cut short or was changed while being read");
  }

 private:
  const Location location_;
  std::mutex mutex_;
  std::string tag_;
};

struct Block;
using Blocks = std::map<std::int64_t, std::shared_ptr<Block>>;

// The answer to one request. It is made by whoever comes first, the pool or a reader.
struct Block {
  enum class Cause : std::uint8_t { kAnnounced, kMissed, kStreamed };

  void Load() {
    std::call_once(once, [&] {
      try {
        bytes = origin->Fetch(range);
      } catch (...) {
        failure = std::current_exception();
      }
    });
  }
  std::int64_t end() const { return range.offset + range.size; }

  std::shared_ptr<Origin> origin;
  ByteRange range;
  Cause cause = Cause::kAnnounced;
  Blocks* owner = nullptr;  // Null once it is forgotten.
  std::list<Block*>::iterator place;
  std::once_flag once;
  std::string bytes;
  std::exception_ptr failure;
};

// The blocks of all open objects. Its mutex guards every Blocks too.
struct Cache {
  static Cache& Get() {
    static auto* cache = new Cache();
    return *cache;
  }

  void Forget(Block& block) {
    if (block.owner == nullptr) return;
    bytes -= block.range.size;
    by_use.erase(block.place);
    const std::int64_t offset = block.range.offset;
    std::exchange(block.owner, nullptr)->erase(offset);
  }

  std::mutex mutex;
  std::list<Block*> by_use;  // The least recent first.
  std::int64_t bytes = 0;
  std::atomic<std::int64_t> max_bytes = kLeastKeptBytes;
  std::map<std::string, std::weak_ptr<InputFile>> open;
};

class ObjectReader final : public InputFile {
 public:
  ObjectReader(const Location& location, const Entry& entry, std::string name)
      : origin_(std::make_shared<Origin>(location, entry.tag)),
        size_(entry.size),
        name_(std::move(name)) {}

  ~ObjectReader() override {
    const std::scoped_lock lock(cache_.mutex);
    while (!blocks_.empty()) cache_.Forget(*blocks_.begin()->second);
    if (cache_.open[name_].expired()) cache_.open.erase(name_);
  }

  std::int64_t size() const override { return size_; }
  bool is_remote() const override { return true; }

  void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
    const std::int64_t end = offset + static_cast<std::int64_t>(bytes);
    if (offset < 0 || end > size_) origin_->ThrowShort(end);
    while (offset < end) {
      const std::shared_ptr<Block> block = Find(offset, end);
      block->Load();
      if (block->failure) {
        const std::scoped_lock lock(cache_.mutex);
        cache_.Forget(*block);
        std::rethrow_exception(block->failure);
      }
      const std::int64_t count = std::min(end, block->end()) - offset;
      std::memcpy(out, block->bytes.data() + (offset - block->range.offset), count);
      out += count;
      offset += count;
    }
  }

  void Prefetch(std::span<const ByteRange> ranges) const override {
    std::vector<std::pair<std::int64_t, std::int64_t>> spans;
    for (const ByteRange& range : ranges) {
      const std::int64_t begin = std::clamp<std::int64_t>(range.offset, 0, size_);
      const std::int64_t size = std::min(range.size, size_ - begin);
      if (size <= 0) continue;
      // The rest of a small object would cost more as a second request.
      const bool is_small = size_ <= 2 * kCheapBytes;
      spans.emplace_back(is_small ? 0 : begin, is_small ? size_ : begin + size);
    }
    std::ranges::sort(spans);
    const std::scoped_lock lock(cache_.mutex);
    std::int64_t allowance = cache_.max_bytes / 2;
    for (auto next = spans.begin(); next != spans.end() && allowance > 0;) {
      auto [begin, end] = *next;
      while (++next != spans.end() && next->first - end <= kCheapBytes)
        end = std::max(end, next->second);
      Fill(begin, std::min(end, begin + allowance), Block::Cause::kAnnounced);
      allowance -= end - begin;
    }
  }

 private:
  Blocks::iterator Holding(std::int64_t offset) const {
    const auto after = blocks_.upper_bound(offset);
    return after != blocks_.begin() && std::prev(after)->second->end() > offset ? std::prev(after)
                                                                                : blocks_.end();
  }

  // Reads that nobody announced and that follow each other are fetched ever further ahead.
  std::shared_ptr<Block> Find(std::int64_t offset, std::int64_t end) const {
    const std::scoped_lock lock(cache_.mutex);
    std::shared_ptr<Block> block;
    if (const auto found = Holding(offset); found != blocks_.end()) {
      block = found->second;
      cache_.by_use.splice(cache_.by_use.end(), cache_.by_use, block->place);
    } else {
      const auto before = Holding(offset - 1);
      const bool follows =
          before != blocks_.end() && before->second->cause != Block::Cause::kAnnounced;
      block = Add(offset, std::max(end, offset + kCheapBytes),
                  follows ? Block::Cause::kStreamed : Block::Cause::kMissed);
      Fill(block->end(), std::min(end, offset + (cache_.max_bytes / 4)), Block::Cause::kMissed);
    }
    if (block->cause == Block::Cause::kStreamed) {
      block->cause = Block::Cause::kMissed;
      Fill(block->end(), block->end() + (4 * block->range.size), Block::Cause::kStreamed);
    }
    return block;
  }

  // Starts requests for whatever no block has of that stretch.
  void Fill(std::int64_t begin, std::int64_t end, Block::Cause cause) const {
    while (begin < std::min(end, size_)) {
      if (const auto found = Holding(begin); found != blocks_.end()) {
        begin = found->second->end();
        cache_.by_use.splice(cache_.by_use.end(), cache_.by_use, found->second->place);
        continue;
      }
      const std::shared_ptr<Block> block = Add(begin, end, cause);
      begin = block->end();
      InBackground([wanted = std::weak_ptr(block)] {
        if (const auto still = wanted.lock()) still->Load();
      });
    }
  }

  // A block from `begin`, which none holds, towards `end`.
  std::shared_ptr<Block> Add(std::int64_t begin, std::int64_t end, Block::Cause cause) const {
    const auto next = blocks_.upper_bound(begin);
    end = std::min({end, begin + kMaxBlockBytes, next != blocks_.end() ? next->first : size_});
    auto block = std::make_shared<Block>(origin_, ByteRange{begin, end - begin}, cause, &blocks_);
    block->place = cache_.by_use.insert(cache_.by_use.end(), block.get());
    blocks_.emplace(begin, block);
    cache_.bytes += block->range.size;
    while (cache_.bytes > cache_.max_bytes) cache_.Forget(*cache_.by_use.front());
    ReadMeter::Count(block->range.size);
    return block;
  }

  Cache& cache_ = Cache::Get();
  std::shared_ptr<Origin> origin_;
  std::int64_t size_;
  std::string name_;  // In Cache::open.
  mutable Blocks blocks_;
};

}  // namespace

std::shared_ptr<InputFile> OpenObject(const Location& location, const Entry& entry) {
  const std::string name = Str("{} {} {}", entry.size, entry.tag, location.url());
  Cache& cache = Cache::Get();
  const std::scoped_lock lock(cache.mutex);
  std::shared_ptr<InputFile> file = cache.open[name].lock();
  if (!file) cache.open[name] = file = std::make_shared<ObjectReader>(location, entry, name);
  return file;
}

void KeepFetchedBytesFor(const Context& context) {
  Cache::Get().max_bytes = std::max(kLeastKeptBytes, context.memory_limit_bytes() / 4);
}

std::int64_t ReadAheadBytes() {
  constexpr std::int64_t kEnoughBytes = 64 << 20;
  return std::min(kEnoughBytes, Cache::Get().max_bytes / 4);
}

}  // namespace lakekey::storage
