#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "index/cache_dir.h"
#include "index/run_layout.h"
#include "keys/encoding.h"
#include "keys/partitions.h"
#include "storage/storage.h"

// A run is an immutable file with an entry for every row of some data files, deleted rows too, so
// it stays true whatever happens to their deletion vectors. Entries are sorted by their key's hash.
namespace lakekey::index {

inline constexpr std::int64_t kMaxRunRows = UINT32_MAX;

struct CoveredFile {
  std::string path;  ///< As in the log.
  std::int64_t size = 0;
  std::int64_t rows = 0;
  std::uint64_t stamp = 0;  ///< FileStamp::data.
};

struct RunLabel {
  std::string signature;  ///< Of its cache folder.
  std::string order;      ///< What the entries' order bytes mean. Empty if they have none.
  std::vector<CoveredFile> files;
};

struct Entry {
  std::size_t file = 0;  ///< In the label.
  std::int64_t position = 0;
  std::string_view key;
  std::string_view order;
};

/// What a search needs of an encoded key.
struct SoughtKey {
  std::uint64_t hash = 0;
  std::array<char, 15> start = {};  ///< Its first bytes, by which most entries are passed over.
  std::uint8_t start_size = 0;

  bool operator==(const SoughtKey&) const = default;
};

/// For a process that searches the same runs again and again: lets it keep so many bytes of their
/// heads, with the Bloom filters, in the contexts' caches. By default it keeps none.
void KeepRunHeads(std::int64_t bytes);

/// Its calls throw CorruptCache for a file that is damaged, or Error for one that cannot be read.
class Run {
 public:
  /// The footer is read only if the context's cache lacks it.
  Run(const Context& context, const CacheFile& file);

  const RunLabel& label() const { return footer_->label; }
  std::int64_t rows() const { return footer_->firsts.back(); }

  /// Visits, in parallel, the entries of these keys and perhaps of others with the same hashes.
  /// The keys ascend by hash.
  void Find(const Context& context, std::span<const SoughtKey> keys,
            const std::function<void(const Entry& entry, std::size_t worker)>& visit) const;

 private:
  class Search;

  struct Footer {
    explicit Footer(const std::shared_ptr<storage::InputFile>& file);

    RunLabel label;
    std::uint64_t id = 0;
    int segment_bits = 0;
    std::vector<layout::Segment> segments;
    std::vector<std::int64_t> firsts = {0};
    /// An object stays open, and so keeps the blocks that were fetched. A local file does not.
    std::shared_ptr<storage::InputFile> remote_file;
  };

  std::shared_ptr<storage::InputFile> file_;
  std::shared_ptr<const Footer> footer_;
};

}  // namespace lakekey::index
