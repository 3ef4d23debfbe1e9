#include "index/proof.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/packing.h"
#include "storage/names.h"
#include "table/file_stamps.h"

namespace lakekey::index {
namespace {

// A null table is written as an empty list of files.
void PackFiles(std::string& out, const table::Snapshot* table) {
  PackText(out, table != nullptr ? table->definition()->codec().Encode(
                                       table->files(), table::FileCodec::Detail::kRows)
                                 : "");
}

std::vector<table::FilePtr> UnpackFiles(Unpacker& in, const table::Snapshot* table,
                                        const std::string& path) {
  const std::string_view bytes = in.Text();
  return table != nullptr ? table->definition()->codec().Decode(bytes, path)
                          : std::vector<table::FilePtr>();
}

// Calls `read` on the content of a file, unless that is gone or damaged.
void ReadSealed(const std::string& path, const std::function<void(Unpacker&)>& read) {
  try {
    const std::string bytes = storage::For(path).ReadAll(path);
    Unpacker in(VerifyChecksum(bytes, 0));
    read(in);
  } catch (const CorruptCache&) {
    return;
  } catch (const Error&) {
    return;
  }
}

bool IsSameFile(const table::DataFile& a, const table::DataFile& b) {
  return a.path == b.path && a.size == b.size && a.partition_values == b.partition_values;
}

// What a proof holds beside each file.
struct RecordedStamp {
  std::uint64_t stamp = 0;     // FileStamp::rows. 0 in a proof of version 1.
  std::uint64_t checksum = 0;  // 0 if there is none.
};

// Reading a table of this size whole takes no time to speak of.
bool GetsChecksums(const table::Snapshot& table) {
  constexpr std::int64_t kSmallTableBytes = 4 << 20;
  std::int64_t bytes = 0;
  for (const table::FilePtr& file : table.files())
    bytes += std::min(file->size, kSmallTableBytes + 1);
  return bytes <= kSmallTableBytes && !storage::InObjectStore(table.path());
}

void PackStamps(std::string& out, const Context& context, const table::Snapshot& table) {
  const std::vector<table::FileStamp> stamps = table.stamps().Find(context, table.files());
  const bool has_checksums = GetsChecksums(table);
  for (std::size_t i = 0; i < stamps.size(); ++i) {
    Pack(out,
         RecordedStamp{stamps[i].rows,
                       has_checksums ? table.stamps().Checksum(*table.files()[i], stamps[i]) : 0});
  }
}

// The files of a proof, as it recorded them.
struct ProvenFiles {
  std::vector<table::FilePtr> files;
  std::vector<RecordedStamp> recorded;
};

struct StoredProof {
  ProvenFiles own;
  ProvenFiles parent;
  NullKeyRows null_keys;
  std::int64_t written_ms = 0;
};

std::optional<StoredProof> ReadNewest(const IndexCacheDir& cache_dir, const table::Snapshot& table,
                                      const table::Snapshot* parent) {
  std::optional<StoredProof> newest;
  for (const CacheFile& file : cache_dir.List(kProofEnding)) {
    ReadSealed(file.path, [&](Unpacker& in) {
      const std::string_view signature = in.Text();
      const bool has_stamps = signature == cache_dir.signature();
      if (!has_stamps && signature != cache_dir.title()) return;
      StoredProof proof{{UnpackFiles(in, &table, file.path)},
                        {UnpackFiles(in, parent, file.path)},
                        {},
                        file.modified_ms};
      for (ProvenFiles* side : {&proof.own, &proof.parent}) {
        side->recorded.resize(side->files.size());
        for (RecordedStamp& recorded : side->recorded)
          recorded = has_stamps ? in.Next<RecordedStamp>() : RecordedStamp();
      }
      while (!in.rest().empty()) {
        const std::string path(in.Text());
        auto rows = table::RowBitmap::Deserialize(in.Text());
        if (!rows) return;
        proof.null_keys.emplace(path, *std::move(rows));
      }
      newest = std::move(proof);
    });
    if (newest) break;
  }
  return newest;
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
    const RecordedStamp& then = proven.recorded[i];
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

// A file that has left the table says nothing of it, and need not be looked up.
ProvenFiles OnlyLive(const ProvenFiles& proven, const table::Snapshot& table) {
  if (SameRows(proven.files, table.files())) return proven;
  std::unordered_set<std::string_view> paths;
  for (const table::FilePtr& file : table.files()) paths.insert(file->path);
  ProvenFiles live;
  for (std::size_t i = 0; i < proven.files.size(); ++i) {
    if (!paths.contains(proven.files[i]->path)) continue;
    live.files.push_back(proven.files[i]);
    live.recorded.push_back(proven.recorded[i]);
  }
  return live;
}

}  // namespace

std::optional<Proof> LoadProof(const IndexCacheDir& cache_dir, const table::Snapshot& table,
                               const table::Snapshot* parent) {
  const Context& context = cache_dir.context();
  table.stamps().Require(context, table.files());
  if (parent != nullptr) parent->stamps().Require(context, parent->files());
  std::optional<StoredProof> stored = ReadNewest(cache_dir, table, parent);
  if (!stored) return std::nullopt;
  Proof proof{.null_keys = std::move(stored->null_keys)};
  proof.files =
      UnchangedFiles(context, table, OnlyLive(stored->own, table), stored->written_ms, proof);
  if (parent == nullptr) return proof;
  proof.parent_files = UnchangedFiles(context, *parent, stored->parent, stored->written_ms, proof);
  if (proof.parent_files.size() < stored->parent.files.size()) return std::nullopt;
  return proof;
}

std::int64_t SaveProof(const IndexCacheDir& cache_dir, const table::Snapshot& table,
                       const table::Snapshot* parent, const NullKeyRows& null_keys) {
  std::string bytes;
  cache_dir.Write([&] {
    bytes.clear();
    PackText(bytes, cache_dir.signature());
    PackFiles(bytes, &table);
    PackFiles(bytes, parent);
    PackStamps(bytes, cache_dir.context(), table);
    if (parent != nullptr) PackStamps(bytes, cache_dir.context(), *parent);
    for (const auto& [path, rows] : null_keys) {
      PackText(bytes, path);
      PackText(bytes, rows.Serialize());
    }
    AppendChecksum(bytes, 0);
    const std::vector<CacheFile> others = cache_dir.List(kProofEnding);
    const std::string path = cache_dir.NewPath(table, kProofEnding);
    storage::For(path).Put(path, bytes, storage::Durability::kCache);
    for (const CacheFile& other : others) cache_dir.Remove(other.path);
  });
  return std::ssize(bytes);
}

std::string ReadSignature(const std::string& path) {
  std::string signature;
  ReadSealed(path, [&](Unpacker& in) { signature = in.Text(); });
  return signature;
}

bool SameRows(const std::vector<table::FilePtr>& a, const std::vector<table::FilePtr>& b) {
  return std::ranges::equal(a, b, [](const table::FilePtr& x, const table::FilePtr& y) {
    return IsSameFile(*x, *y) && x->DeletesId() == y->DeletesId();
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
