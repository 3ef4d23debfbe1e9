#include "apply/erasure/table_folder.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "apply/cdc_declaration.h"
#include "base/error.h"
#include "base/ranges.h"
#include "catalog/folders.h"
#include "index/cache_dir.h"
#include "storage/names.h"
#include "storage/remote.h"
#include "storage/storage.h"
#include "table/cursor/segments.h"

namespace lakekey::apply {
namespace {

using FileKind = FolderFile::Kind;

bool IsChecksum(const storage::Entry& entry) {
  return !entry.is_folder && entry.name.starts_with('.') && entry.name.ends_with(".crc");
}

// As delta-rs, Flink and lakekey name a file that is not complete.
bool IsStagedName(const std::string& name) {
  return Contains(name, ".parquet#") || Contains(name, ".inprogress") ||
         (name.starts_with('.') && name.ends_with(".tmp"));
}

struct Subfolder {
  std::string path;
  FileKind kind = FileKind::kData;  // Of the files that it may have.
};

}  // namespace

TableFolder ListTableFolder(const Context& context, const table::Definition& table,
                            const std::vector<std::string>& data_folders) {
  using enum table::EntryKind;
  const std::string& root = table.path();
  const auto cdc = ReadCdcDeclaration(table);
  const std::string state = cdc ? cdc->StatePath(root) : "";
  const auto is_in_data_folder = [&](const std::string& path) {
    return std::ranges::any_of(data_folders, [&](const std::string& folder) {
      return storage::JoinPath(path, "").starts_with(storage::JoinPath(folder, ""));
    });
  };

  const auto kind_in = [&](const Subfolder& folder, const storage::Entry& entry) {
    if (folder.kind != FileKind::kData) return folder.kind;
    const table::EntryKind kind = table.codec().Classify(entry);
    if (folder.path == root) {
      if (entry.name == kStateFolder) return FileKind::kOldState;
      if (kind == kMetadata || entry.name == table::kProgressFolder) return FileKind::kMetadata;
    }
    const bool is_data = kind == kFolder || kind == kDataFile || kind == kDeleteFile ||
                         entry.name == "_temporary" || IsStagedName(entry.name);
    return is_data && is_in_data_folder(storage::JoinPath(folder.path, entry.name))
               ? FileKind::kData
               : FileKind::kForeign;
  };

  TableFolder found;
  std::mutex mutex;
  for (std::vector<Subfolder> next = {{root}}; !next.empty();) {
    const std::vector<Subfolder> level = std::exchange(next, {});
    storage::ParallelRequests(context, root, level.size(), [&](std::size_t i) {
      context.CheckCancelled();
      const Subfolder& folder = level[i];
      const bool is_link = folder.path != root && storage::IsLink(folder.path);
      const auto entries =
          is_link ? std::vector<storage::Entry>() : storage::For(root).List(folder.path, "");
      const bool is_table = folder.path != root && folder.kind != FileKind::kOldState &&
                            catalog::TableKindOf(folder.path, entries);
      const std::scoped_lock lock(mutex);
      if (is_link || is_table) return found.skipped.push_back(folder.path);
      for (const storage::Entry& entry : entries) {
        const std::string path = storage::JoinPath(folder.path, entry.name);
        if (IsChecksum(entry) || path == state ||
            (folder.path == root && entry.name == index::kCacheFolder))
          continue;
        const FileKind kind = kind_in(folder, entry);
        if (!entry.is_folder) {
          found.files.push_back({path, kind, entry.size, entry.modified_ms});
          continue;
        }
        next.push_back({path, kind});
        if (kind == FileKind::kData && Contains(entry.name, "=")) found.partitions.push_back(path);
      }
    });
  }
  std::ranges::sort(found.files, {}, &FolderFile::path);
  std::ranges::sort(found.partitions, std::greater());
  std::ranges::sort(found.skipped);
  return found;
}

void DeleteWithChecksum(const std::string& path) {
  storage::Storage& storage = storage::For(path);
  const std::size_t name = path.rfind('/') + 1;
  if (!storage::InObjectStore(path))
    storage.Delete(Str("{}.{}.crc", path.substr(0, name), path.substr(name)));
  storage.Delete(path);
}

void DeleteEmptyPartitions(const TableFolder& folder, const std::vector<std::string>& deleted) {
  std::set<std::string> occupied;
  for (const FolderFile& file : folder.files) {
    if (std::ranges::binary_search(deleted, file.path)) continue;
    for (std::size_t end = file.path.rfind('/');
         end != std::string::npos && end > 0 && occupied.insert(file.path.substr(0, end)).second;)
      end = file.path.rfind('/', end - 1);
  }
  for (const std::string& path : folder.partitions) {
    if (occupied.contains(path) || Contains(folder.skipped, path)) continue;
    storage::Storage& storage = storage::For(path);
    const std::vector<storage::Entry> entries = storage.List(path, "");
    if (!std::ranges::all_of(entries, IsChecksum)) continue;
    for (const storage::Entry& entry : entries) storage.Delete(storage::JoinPath(path, entry.name));
    try {
      storage.Delete(path);
    } catch (const Error&) {
      // A writer has put a file there since.
      if (storage.List(path, "").empty()) throw;
    }
  }
}

}  // namespace lakekey::apply
