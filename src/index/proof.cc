#include "index/proof.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/packing.h"
#include "base/ranges.h"
#include "index/proof_file.h"
#include "keys/hash.h"
#include "storage/names.h"
#include "table/file_stamps.h"

namespace lakekey::index {
namespace {

constexpr std::size_t kOwnSide = 0;
constexpr std::size_t kParentSide = 1;

// The parent is null in the proof of a key.
using ProofTables = BySide<const table::Snapshot*>;

bool IsSameFile(const table::DataFile& a, const table::DataFile& b) {
  return a.path == b.path && a.size == b.size && a.partition_values == b.partition_values;
}

// The same for two files if SameRows holds for them. Never 0.
std::uint64_t RowsId(const table::DataFile& file) {
  std::string facts;
  PackText(facts, file.path);
  Pack(facts, file.size);
  PackText(facts, file.DeletesId());
  for (const auto& [column, value] : file.partition_values) {
    PackText(facts, column);
    Pack(facts, value.has_value());
    PackText(facts, value.value_or(""));
  }
  return keys::HashBytes(facts) | 1;
}

// The files of one proof, laid over each other.
class ProofChain {
 public:
  struct Item {
    ProofEntry entry;
    std::size_t file = 0;  // In files().
  };

  explicit ProofChain(std::vector<ProofFilePtr> files) : files_(std::move(files)) {
    for (std::size_t file = 0; file < files_.size(); ++file) {
      for (const std::size_t side : {kOwnSide, kParentSide}) {
        for (const ProofEntry& entry : files_[file]->head.entries[side]) {
          if (entry.rows_id == 0) {
            items_[side].erase(entry.path);
          } else {
            items_[side][entry.path] = {entry, file};
          }
        }
      }
    }
  }

  const std::vector<ProofFilePtr>& files() const { return files_; }
  // By ProofEntry::path.
  const std::unordered_map<std::uint64_t, Item>& items(std::size_t side) const {
    return items_[side];
  }
  const Item* Find(std::size_t side, std::uint64_t path) const {
    const auto found = items_[side].find(path);
    return found == items_[side].end() ? nullptr : &found->second;
  }
  std::string_view NullKeys(const Item& item) const {
    const auto& all = files_[item.file]->head.null_keys;
    const auto found = all.find(item.entry.path);
    return found == all.end() ? std::string_view() : found->second;
  }

  // The data file as the proof recorded it, or null if that record is damaged.
  table::FilePtr ReadRecord(const ProofTables& tables, const Item& item) {
    const ProofFile& file = *files_[item.file];
    if (const auto body = decoded_.insert(item.file).second ? ReadProofBody(file) : std::nullopt) {
      Unpacker in(*body);
      for (const table::Snapshot* table : tables) {
        if (table == nullptr) continue;
        for (const auto& record : table->definition()->codec().Decode(in.Text(), file.stored.path))
          records_.emplace(RowsId(*record), record);
      }
    }
    const auto found = records_.find(item.entry.rows_id);
    return found == records_.end() ? nullptr : found->second;
  }

 private:
  std::vector<ProofFilePtr> files_;
  BySide<std::unordered_map<std::uint64_t, Item>> items_;
  std::set<std::size_t> decoded_;
  std::unordered_map<std::uint64_t, table::FilePtr> records_;  // By RowsId.
};

// The files of the newest whole proof whose signature `accepts`.
template <typename Accepts>
std::vector<ProofFilePtr> NewestChain(const Context& context, const std::vector<CacheFile>& listing,
                                      const Accepts& accepts) {
  for (const CacheFile& stored : listing) {
    const ProofFilePtr file = OpenProofFile(context, stored);
    if (!file || !accepts(file->head.signature)) continue;
    std::vector<ProofFilePtr> chain = WithBases(context, file, listing);
    if (!chain.empty()) return chain;
  }
  return {};
}

// The files of a proof, as it recorded them.
struct ProvenFiles {
  std::vector<table::FilePtr> files;
  std::vector<ProofEntry> entries;

  void Add(table::FilePtr file, const ProofEntry& entry) {
    files.push_back(std::move(file));
    entries.push_back(entry);
  }
};

// A file that has left the table itself says nothing of it, and is left out.
struct StoredProof {
  BySide<ProvenFiles> sides;
  NullKeyRows null_keys;
};

// Records are read only for the files that are no longer live as they were.
StoredProof ReadChain(ProofChain chain, const ProofTables& tables) {
  StoredProof proof;
  for (const table::FilePtr& live : tables[kOwnSide]->files()) {
    const ProofChain::Item* item = chain.Find(kOwnSide, keys::HashBytes(live->path));
    if (item == nullptr) continue;
    const table::FilePtr file =
        item->entry.rows_id == RowsId(*live) ? live : chain.ReadRecord(tables, *item);
    if (!file) throw CorruptCache();
    proof.sides[kOwnSide].Add(file, item->entry);
    if (chain.NullKeys(*item).empty()) continue;
    auto rows = table::RowBitmap::Deserialize(chain.NullKeys(*item));
    if (!rows) throw CorruptCache();
    proof.null_keys.emplace(file->path, *std::move(rows));
  }
  if (tables[kParentSide] == nullptr) return proof;
  auto left = chain.items(kParentSide);
  for (const table::FilePtr& live : tables[kParentSide]->files()) {
    const auto found = left.find(keys::HashBytes(live->path));
    if (found == left.end() || found->second.entry.rows_id != RowsId(*live)) continue;
    proof.sides[kParentSide].Add(live, found->second.entry);
    left.erase(found);
  }
  for (const auto& [path, item] : left) {
    const table::FilePtr file = chain.ReadRecord(tables, item);
    if (!file) throw CorruptCache();
    proof.sides[kParentSide].Add(file, item.entry);
  }
  return proof;
}

// Versions 1 and 2 have one file, without a head.
StoredProof ReadWholeProof(const ProofFile& file, bool has_stamps, const ProofTables& tables) {
  const std::optional<std::string> body = ReadProofBody(file);
  if (!body) throw CorruptCache();
  Unpacker in(*body);
  in.Text();
  BySide<std::vector<table::FilePtr>> files;
  for (const std::size_t side : {kOwnSide, kParentSide}) {
    const std::string_view records = in.Text();
    if (tables[side] != nullptr)
      files[side] = tables[side]->definition()->codec().Decode(records, file.stored.path);
  }
  std::unordered_set<std::string_view> live;
  for (const table::FilePtr& each : tables[kOwnSide]->files()) live.insert(each->path);
  StoredProof proof;
  for (const std::size_t side : {kOwnSide, kParentSide}) {
    for (const table::FilePtr& each : files[side]) {
      ProofEntry entry;
      if (has_stamps)
        entry = {.stamp = in.Next<std::uint64_t>(), .checksum = in.Next<std::uint64_t>()};
      if (side == kParentSide || live.contains(each->path)) proof.sides[side].Add(each, entry);
    }
  }
  while (!in.rest().empty()) {
    const std::string path(in.Text());
    auto rows = table::RowBitmap::Deserialize(in.Text());
    if (!rows) throw CorruptCache();
    proof.null_keys.emplace(path, *std::move(rows));
  }
  return proof;
}

// The files that are as they were when the proof was written. Sets Proof::needs_new_stamps.
std::vector<table::FilePtr> UnchangedFiles(const Context& context, const table::Snapshot& table,
                                           const ProvenFiles& proven, std::int64_t written_ms,
                                           Proof& proof) {
  // The log's time for a file is taken a moment before or after the file's own.
  constexpr std::int64_t kSlackMs = 1000;
  const std::vector<table::FileStamp> stamps = table.stamps().Find(context, proven.files);
  std::vector<table::FilePtr> unchanged;
  for (std::size_t i = 0; i < stamps.size(); ++i) {
    const table::FileStamp& now = stamps[i];
    const ProofEntry& then = proven.entries[i];
    const table::DataFile& file = *proven.files[i];
    if (!now.missing.empty()) continue;
    bool is_same = now.rows == then.stamp;
    proof.needs_new_stamps |= !is_same;
    if (then.stamp == 0) {
      is_same = now.modified_ms <= written_ms && now.modified_ms - kSlackMs <= file.modified_ms;
    } else if (then.checksum != 0 && is_same) {
      table.stamps().RememberChecksum(now, then.checksum);
    } else if (then.checksum != 0) {
      is_same = table.stamps().Checksum(file, now) == then.checksum;
    }
    if (is_same) unchanged.push_back(proven.files[i]);
  }
  return unchanged;
}

// Reading a table of this size whole takes no time to speak of.
bool GetsChecksums(const table::Snapshot& table) {
  constexpr std::int64_t kSmallTableBytes = 4 << 20;
  std::int64_t bytes = 0;
  for (const table::FilePtr& file : table.files())
    bytes += std::min(file->size, kSmallTableBytes + 1);
  return bytes <= kSmallTableBytes && !storage::InObjectStore(table.path());
}

// Makes the file that brings a chain, which may be empty, up to date.
class ProofUpdate {
 public:
  ProofUpdate(const Context& context, const ProofChain& chain, const ProofTables& tables,
              const NullKeyRows& null_keys)
      : tables_(tables), bases_(chain.files()) {
    for (const auto& [path, rows] : null_keys)
      null_keys_.emplace(keys::HashBytes(path), rows.Serialize());
    for (const std::size_t side : {kOwnSide, kParentSide}) {
      if (tables[side] != nullptr) Compare(context, chain, side);
    }
    while (!bases_.empty() && Absorbs(context, *bases_.back())) {
      for (const std::size_t side : {kOwnSide, kParentSide}) {
        for (const ProofEntry& entry : bases_.back()->head.entries[side])
          changed_[side].insert(entry.path);
      }
      bases_.pop_back();
    }
  }

  const std::vector<ProofFilePtr>& bases() const { return bases_; }

  std::string Serialize(std::string signature) const {
    ProofHead head{std::move(signature), Map(bases_, &ProofFile::name)};
    BySide<std::string> records;
    for (const std::size_t side : {kOwnSide, kParentSide}) {
      if (tables_[side] == nullptr) continue;
      std::unordered_set<std::uint64_t> gone = changed_[side];
      std::vector<table::FilePtr> files;
      for (std::size_t i = 0; i < entries_[side].size(); ++i) {
        const ProofEntry& entry = entries_[side][i];
        if (gone.erase(entry.path) == 0) continue;
        head.entries[side].push_back(entry);
        files.push_back(tables_[side]->files()[i]);
        if (side == kOwnSide && !NullKeys(entry).empty())
          head.null_keys.emplace(entry.path, NullKeys(entry));
      }
      if (bases_.empty()) gone.clear();
      for (const std::uint64_t path : gone) head.entries[side].push_back({.path = path});
      records[side] =
          tables_[side]->definition()->codec().Encode(files, table::FileCodec::Detail::kRows);
    }
    return SerializeProof(head, records);
  }

 private:
  std::string_view NullKeys(const ProofEntry& entry) const {
    const auto found = null_keys_.find(entry.path);
    return found == null_keys_.end() ? std::string_view() : found->second;
  }

  void Compare(const Context& context, const ProofChain& chain, std::size_t side) {
    const table::Snapshot& table = *tables_[side];
    const std::vector<table::FileStamp> stamps = table.stamps().Find(context, table.files());
    const bool has_checksums = GetsChecksums(table);
    std::unordered_set<std::uint64_t> live;
    for (std::size_t i = 0; i < stamps.size(); ++i) {
      const table::DataFile& file = *table.files()[i];
      const ProofEntry& entry = entries_[side].emplace_back(
          ProofEntry{keys::HashBytes(file.path), RowsId(file), stamps[i].rows,
                     has_checksums ? table.stamps().Checksum(file, stamps[i]) : 0});
      live.insert(entry.path);
      const ProofChain::Item* old = chain.Find(side, entry.path);
      if (old == nullptr || old->entry != entry ||
          (side == kOwnSide && chain.NullKeys(*old) != NullKeys(entry))) {
        changed_[side].insert(entry.path);
      }
    }
    for (const auto& [path, item] : chain.items(side)) {
      if (!live.contains(path)) changed_[side].insert(path);
    }
  }

  // Each file is over twice as large as the next, so a chain is short and an entry is written
  // again only a few times. A small proof is one file, which an object store serves sooner.
  bool Absorbs(const Context& context, const ProofFile& base) const {
    constexpr std::size_t kFewFiles = 64;
    constexpr std::size_t kForcedBases = 3;
    if (context.stress().Forces("proof-chain")) return bases_.size() > kForcedBases;
    const auto count = [](const auto& sides) {
      return sides[kOwnSide].size() + sides[kParentSide].size();
    };
    return count(entries_) <= kFewFiles || count(base.head.entries) <= 2 * count(changed_);
  }

  ProofTables tables_;
  std::vector<ProofFilePtr> bases_;
  std::map<std::uint64_t, std::string> null_keys_;
  BySide<std::vector<ProofEntry>> entries_;  // One for each live file.
  BySide<std::unordered_set<std::uint64_t>> changed_;
};

bool IsAmong(const CacheFile& file, const std::vector<ProofFilePtr>& chain) {
  return std::ranges::any_of(
      chain, [&](const ProofFilePtr& each) { return each->stored.path == file.path; });
}

}  // namespace

std::optional<Proof> LoadProof(const IndexCacheDir& cache_dir, const table::Snapshot& table,
                               const table::Snapshot* parent) {
  const Context& context = cache_dir.context();
  const auto is_ours = [&](const std::string& signature) {
    return signature == ProofSignature(cache_dir) || signature == cache_dir.signature() ||
           signature == cache_dir.title();
  };
  std::vector<ProofFilePtr> chain;
  Overlap(
      context, table.path(),
      [&] {
        table.stamps().Require(context, table.files());
        if (parent != nullptr) parent->stamps().Require(context, parent->files());
      },
      [&] { chain = NewestChain(context, cache_dir.List(kProofEnding), is_ours); });
  if (chain.empty()) return std::nullopt;
  const ProofFile& newest = *chain.back();
  StoredProof stored;
  try {
    stored = newest.has_head() ? ReadChain(ProofChain(chain), {&table, parent})
                               : ReadWholeProof(newest, newest.head.signature != cache_dir.title(),
                                                {&table, parent});
  } catch (const CorruptCache&) {
    // Otherwise the next proof would be built on the damaged file.
    for (const ProofFilePtr& file : chain) cache_dir.Remove(file->stored.path);
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  Proof proof{.null_keys = std::move(stored.null_keys)};
  const std::int64_t written_ms = newest.stored.modified_ms;
  proof.files = UnchangedFiles(context, table, stored.sides[kOwnSide], written_ms, proof);
  if (parent == nullptr) return proof;
  const ProvenFiles& parents = stored.sides[kParentSide];
  proof.parent_files = UnchangedFiles(context, *parent, parents, written_ms, proof);
  if (proof.parent_files.size() < parents.files.size()) return std::nullopt;
  return proof;
}

std::int64_t SaveProof(const IndexCacheDir& cache_dir, const table::Snapshot& table,
                       const table::Snapshot* parent, const NullKeyRows& null_keys) {
  const Context& context = cache_dir.context();
  const std::string signature = ProofSignature(cache_dir);
  std::string bytes;
  cache_dir.Write([&] {
    const std::vector<CacheFile> listing = cache_dir.List(kProofEnding);
    const ProofChain chain(NewestChain(
        context, listing, [&](const std::string& other) { return other == signature; }));
    const ProofUpdate update(context, chain, {&table, parent}, null_keys);
    bytes = update.Serialize(signature);
    // Listings put the highest number first, and a file must not be hidden by its own base.
    std::int64_t sequence = table.sequence_number();
    if (!update.bases().empty())
      sequence = std::max(sequence, update.bases().back()->stored.sequence + 1);
    const std::string path = cache_dir.NewPath(sequence, kProofEnding);
    storage::For(path).Put(path, bytes, storage::Durability::kCache);
    // Of writers that race, the one that keeps the fewest bases loses none of them.
    for (const CacheFile& other : listing) {
      if (!IsAmong(other, update.bases())) cache_dir.Remove(other.path);
    }
  });
  return std::ssize(bytes);
}

std::vector<CacheFile> FindSurplusProofs(const Context& context, const std::string& folder,
                                         std::string_view title) {
  std::vector<CacheFile> files = ListCacheDir(folder, kProofEnding);
  const std::vector<ProofFilePtr> kept = NewestChain(
      context, files, [&](const std::string& signature) { return signature.starts_with(title); });
  std::erase_if(files, [&](const CacheFile& file) { return IsAmong(file, kept); });
  return files;
}

bool SameRows(const std::vector<table::FilePtr>& a, const std::vector<table::FilePtr>& b) {
  return std::ranges::equal(a, b, [](const table::FilePtr& x, const table::FilePtr& y) {
    return x == y || (IsSameFile(*x, *y) && x->DeletesId() == y->DeletesId());
  });
}

RowSet RowsBeyond(const table::TableSource& table, const std::vector<table::FilePtr>& files) {
  std::unordered_map<std::string_view, const table::DataFile*> others;
  for (const table::FilePtr& file : files) others.emplace(file->path, file.get());
  RowSet beyond(table.size());
  for (std::size_t i = 0; i < table.files().size(); ++i) {
    const table::DataFile& file = *table.data_files()[i];
    const types::SourceFile& range = table.files()[i];
    const auto found = others.find(file.path);
    table::RowBitmap rows = table::RowBitmap::Range(0, range.rows);
    if (found != others.end() && IsSameFile(*found->second, file)) {
      if (found->second->DeletesId() == file.DeletesId()) continue;
      try {
        rows = found->second->ReadDeletedRows(table.name(), range.rows);
      } catch (const Error&) {
        // A vacuum has taken that vector, so any row may have been in it.
        rows = table::RowBitmap::Range(0, range.rows);
      }
    }
    if (rows.empty()) continue;
    rows.RemoveAll(table.DeletedRows(i));
    if (rows.size() == range.rows) {
      beyond.AddRange(range.first, range.first + range.rows);
      continue;
    }
    rows.AddTo(beyond, range.first);
  }
  return beyond;
}

}  // namespace lakekey::index
