#include "index/cache_erasure.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/packing.h"
#include "base/text.h"
#include "index/declarations.h"
#include "index/open_run.h"
#include "index/proof.h"
#include "index/proof_file.h"
#include "storage/storage.h"

namespace lakekey::index {
namespace {

constexpr const char* kAuditFolder = "audit";

std::optional<RunLabel> ReadLabel(const Context& context, const CacheFile& file) try {
  if (!file.path.ends_with(kRunEnding)) return std::nullopt;
  return Run(context, file).label();
} catch (const CorruptCache&) {
  return std::nullopt;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kCancelled) throw;
  return std::nullopt;
}

// The name of a folder in the user's cache is a hash, so only its files say whose it is.
bool IsOfOtherTable(const Context& context, const std::vector<CacheFile>& files,
                    const std::string& title) {
  for (const CacheFile& file : files) {
    if (const auto label = ReadLabel(context, file)) return !label->signature.starts_with(title);
    const auto proof = file.path.ends_with(kProofEnding) ? OpenProofFile(context, file) : nullptr;
    if (proof) return !proof->head.signature.starts_with(title);
  }
  return false;
}

bool IsPartitionedByKey(const table::Definition& table) {
  const auto key = ReadOwnDeclarations(table, true).key;
  return key && std::ranges::any_of(key->columns, [&](const std::string& column) {
           return MayMention(Join(table.partition_by()), column);
         });
}

}  // namespace

std::vector<CacheFile> ListAllCacheFiles(const Context& context, const table::Definition& table) {
  std::vector<CacheFile> all;
  for (const std::string& folder : ListCacheDirs(table.path()))
    std::ranges::move(ListCacheDir(folder, ""), std::back_inserter(all));
  const std::string root = UserCache();
  if (root.empty()) return all;
  const std::string title = IndexCacheDir(context, table, "").title();
  for (const storage::Entry& entry : storage::Local().List(root, "")) {
    // Only a hash names a cache folder.
    if (!entry.is_folder || entry.name.find_first_not_of("0123456789abcdef") != std::string::npos)
      continue;
    std::vector<CacheFile> files = ListCacheDir(storage::JoinPath(root, entry.name), "");
    if (!IsOfOtherTable(context, files, title)) std::ranges::move(files, std::back_inserter(all));
  }
  return all;
}

std::vector<CacheFile> FindCopiesOfRemovedFiles(const Context& context,
                                                const table::Snapshot& table, bool deletes_data) {
  std::unordered_set<std::string_view> live;
  for (const table::FilePtr& file : table.files()) live.insert(file->path);
  const auto is_removed = [&](const CoveredFile& file) { return !live.contains(file.path); };
  const bool takes_proofs = deletes_data && IsPartitionedByKey(*table.definition());
  std::vector<CacheFile> files = ListAllCacheFiles(context, *table.definition());
  std::erase_if(files, [&](const CacheFile& file) {
    if (file.sequence > table.sequence_number()) return true;
    if (file.path.ends_with(kProofEnding)) return !takes_proofs;
    const auto label = ReadLabel(context, file);
    return !label || std::ranges::none_of(label->files, is_removed);
  });
  return files;
}

std::vector<CacheFile> ListAuditCache() {
  if (UserCache().empty()) return {};
  return ListCacheDir(storage::JoinPath(UserCache(), kAuditFolder), "");
}

}  // namespace lakekey::index
