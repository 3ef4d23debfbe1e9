#include "index/cache_dir.h"

#include <arrow/type.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "keys/hash.h"
#include "storage/names.h"
#include "storage/remote.h"
#include "storage/storage.h"

namespace lakekey::index {
namespace {

constexpr std::size_t kSequenceDigits = 20;

bool IsReadOnly(const std::string& folder) {
  return access(folder.c_str(), W_OK) != 0 && errno != ENOENT;
}

bool IsStorageError(const Error& error) {
  return error.kind() == ErrorKind::kIo || error.kind() == ErrorKind::kNotFound;
}

}  // namespace

IndexCacheDir::IndexCacheDir(const Context& context, const table::Definition& table,
                             const std::string& subject)
    : context_(context),
      title_(Str("lakekey 1 table {} {}", Quote(table.id(), '"'), subject)),
      signature_(Str("{} format {}", title_, kCacheVersion)),
      name_(Str("{:016x}", keys::HashBytes(title_))) {
  const std::string root = storage::JoinPath(table.path(), kCacheFolder);
  folders_.push_back(storage::JoinPath(root, name_));
  // Whether a store may be written to shows only when that is tried.
  const bool is_remote = storage::IsRemote(root);
  if ((is_remote || IsReadOnly(table.path()) || IsReadOnly(root) || IsReadOnly(folders_.front())) &&
      !UserCache().empty()) {
    folders_.push_back(storage::JoinPath(UserCache(), name_));
    const bool is_metadata_file = !storage::IsName(root) && catalog::IsIcebergName(table.path());
    written_ = is_remote && !is_metadata_file ? 0 : 1;
  }
}

void Overlap(const Context& context, const std::string& table, const std::function<void()>& first,
             const std::function<void()>& second) {
  if (storage::IsRemote(table)) {
    return storage::ParallelRequests(context, table, 2,
                                     [&](std::size_t i) { i == 0 ? first() : second(); });
  }
  first();
  second();
}

std::vector<std::string> ListCacheDirs(const std::string& table) {
  const std::string root = storage::JoinPath(table, kCacheFolder);
  std::vector<std::string> folders;
  for (const storage::Entry& entry : storage::For(root).List(root, "")) {
    const std::string folder = storage::JoinPath(root, entry.name);
    if (entry.is_folder && !storage::IsLink(folder)) folders.push_back(folder);
  }
  return folders;
}

std::vector<CacheFile> ListCacheDir(const std::string& folder, std::string_view ending) {
  std::vector<CacheFile> files;
  for (const storage::Entry& entry : storage::For(folder).List(folder, "")) {
    if (entry.is_folder || !entry.name.ends_with(ending)) continue;
    files.push_back({storage::JoinPath(folder, entry.name),
                     ParseInteger(entry.name.substr(0, kSequenceDigits)).value_or(-1), entry.size,
                     entry.modified_ms});
  }
  std::ranges::reverse(files);
  return files;
}

std::vector<CacheFile> IndexCacheDir::List(std::string_view ending) const {
  std::vector<CacheFile> files;
  for (const std::string& folder : folders_) {
    Try([&] { std::ranges::move(ListCacheDir(folder, ending), std::back_inserter(files)); });
  }
  std::ranges::stable_sort(files, std::greater(), [](const CacheFile& file) {
    return std::pair(file.sequence, file.modified_ms);
  });
  return files;
}

std::string IndexCacheDir::NewPath(const table::Snapshot& snapshot, std::string_view ending) const {
  return NewPath(snapshot.sequence_number(), ending);
}

std::string IndexCacheDir::NewPath(std::int64_t sequence, std::string_view ending) const {
  return storage::JoinPath(folders_[written_],
                           Str("{:0{}}-{}{}", sequence, kSequenceDigits, NewUuid(), ending));
}

void IndexCacheDir::Remove(const std::string& path) const {
  if (path.starts_with(folders_[written_]) || path.starts_with(folders_.back()))
    Try([&] { storage::For(path).Delete(path); });
}

void IndexCacheDir::Write(const std::function<void()>& step) const {
  if (written_ + 1 < folders_.size()) {
    try {
      return step();
    } catch (const Error& error) {
      if (!IsStorageError(error)) throw;
      ++written_;
    }
  }
  Try(step);
}

void IndexCacheDir::Try(const std::function<void()>& step) const {
  try {
    step();
  } catch (const Error& error) {
    if (!IsStorageError(error)) throw;
    context_.Warn(
        Msg("the key index is not up to date, which only costs time: {}", error.message()));
  }
}

std::string DescribeColumns(const table::Definition& table, const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) {
    const std::size_t column = RequireName(table.column_names(), name, table.path());
    table.columns()[column].Any([&](const table::Field& field) {
      text += Str("{} {};", Quote(field.physical_name, '"'),
                  field.children.empty() ? field.type->ToString()
                                         : Str("{}/{}", field.type->name(), field.children.size()));
      return false;
    });
    // Files from before a change of partitioning may not hold the column at all.
    if (std::ranges::count(table.partition_columns(), column) > 0) text += "partition;";
  }
  return text;
}

std::string UserCache() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return storage::JoinPath(cache, "lakekey");
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? storage::JoinPath(home, ".cache/lakekey") : "";
}

}  // namespace lakekey::index
