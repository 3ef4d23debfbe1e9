#include "catalog/folders.h"

#include <unistd.h>
#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "catalog/catalog.h"
#include "catalog/path/metadata_file.h"
#include "delta/log.h"
#include "storage/remote.h"

namespace lakekey::catalog {
namespace {

namespace fs = std::filesystem;

// In the order of TableKind. Delta is first, since its tables can carry the others' metadata too.
constexpr std::array<TableFormat, 4> kTableFormats = {
    {{TableKind::kDelta, delta::kLogFolder, "a Delta table", "lakekey"},
     {TableKind::kIceberg, "metadata", "an Iceberg table", "lakekey"},
     {TableKind::kHudi, ".hoodie", "a Hudi table", "a Hudi reader"},
     {TableKind::kSparkSink, "_spark_metadata", "a Spark file sink (_spark_metadata)", "Spark"}}};

std::optional<std::int64_t> NumberOfEntry(const storage::Entry& entry) {
  return MetadataNumber(entry.name);
}

// The one with the highest number, or "". Only the catalog knows whether that was committed.
std::string LastMetadataFile(const std::string& table) {
  const std::string folder = storage::JoinPath(table, "metadata");
  const std::vector<storage::Entry> entries = storage::For(folder).List(folder, "");
  const auto last = std::ranges::max_element(entries, {}, NumberOfEntry);
  return last != entries.end() && NumberOfEntry(*last) ? storage::JoinPath(folder, last->name) : "";
}

// Given that the format's metadata folder is there.
bool IsTableOf(const TableFormat& format, const std::string& folder) {
  if (format.kind == TableKind::kDelta) return IsTable(folder);
  if (format.kind != TableKind::kIceberg) return true;
  return !LastMetadataFile(folder).empty();
}

std::optional<TableKind> ProbeTableKind(const std::string& folder) {
  std::optional<storage::Subfolders> listed;
  if (storage::IsRemote(folder) && !storage::IsName(folder)) {
    listed = storage::FirstSubfolders(folder);
    if (!listed) return std::nullopt;
  }
  for (const TableFormat& format : kTableFormats) {
    const std::string metadata = storage::JoinPath(folder, format.metadata_folder);
    bool is_there = false;
    if (!storage::IsRemote(folder)) {
      is_there = access(metadata.c_str(), R_OK) == 0;
    } else if (listed && listed->is_complete) {
      is_there = std::ranges::count(listed->names, format.metadata_folder) > 0;
    } else {
      is_there = !storage::For(folder).List(metadata, "").empty();
    }
    if (is_there && IsTableOf(format, folder)) return format.kind;
  }
  return std::nullopt;
}

// Adds `path` and each folder above it, down to a length of `top` characters.
void AddLevels(const std::string& path, std::size_t top, std::vector<TableFolder>& levels) {
  for (std::size_t end = path.size(); end != std::string::npos && end >= top;
       end = path.rfind('/', end - 1)) {
    levels.push_back(
        {.path = path.substr(0, end), .below = path.substr(std::min(end + 1, path.size()))});
  }
}

std::string WithoutEndSlash(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

// Where the system would arrive, also by a link to a file that is yet to be made.
std::string Resolved(const std::string& path) {
  constexpr int kMaxLinks = 40;
  // The first pass takes out "missing/..", which hides the links after it.
  fs::path resolved = storage::Canonical(storage::Canonical(path));
  for (int i = 0; i < kMaxLinks && fs::is_symlink(resolved); ++i) {
    resolved = storage::Canonical(resolved.parent_path() / fs::read_symlink(resolved));
  }
  return WithoutEndSlash(resolved);
}

std::vector<TableFolder> LevelsOf(const std::string& path) {
  std::vector<TableFolder> levels;
  if (path.empty()) return levels;
  if (storage::IsRemote(path)) {
    const std::string url =
        WithoutEndSlash(storage::IsName(path) ? path : storage::Canonical(path));
    AddLevels(url, url.find("://") + 3, levels);
    return levels;
  }
  // The user's own spelling comes first, for messages, and since a partition may be a link.
  const std::string given = WithoutEndSlash(path);
  if (std::ranges::count(fs::path(given), "..") == 0) AddLevels(given, 1, levels);
  AddLevels(Resolved(path), 1, levels);
  return levels;
}

}  // namespace

std::optional<TableKind> TableKindOf(const std::string& folder,
                                     std::span<const storage::Entry> entries) {
  for (const TableFormat& format : kTableFormats) {
    const auto entry = std::ranges::find(entries, format.metadata_folder, &storage::Entry::name);
    if (entry == entries.end() || !entry->is_folder) continue;
    // Even a log without a commit shows that the files beside it were not meant to be read alone.
    if (format.kind == TableKind::kDelta || IsTableOf(format, folder)) return format.kind;
  }
  return std::nullopt;
}

std::optional<TableFolder> FindEnclosingTable(const std::string& path) {
  std::vector<TableFolder> levels = LevelsOf(path);
  std::vector<std::optional<TableKind>> kinds(levels.size());
  const auto probe = [&](std::size_t i) { kinds[i] = ProbeTableKind(levels[i].path); };
  if (storage::IsRemote(path)) storage::ParallelRequests(Context(), path, levels.size(), probe);
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (!storage::IsRemote(path)) probe(i);
    if (const auto kind = kinds[i]) {
      levels[i].kind = *kind;
      return std::move(levels[i]);
    }
  }
  return std::nullopt;
}

Message IcebergFolderHint(const std::string& folder) {
  if (storage::IsName(folder)) return Str("give the table itself, {}", folder);
  return Msg(
      "name it as iceberg://CATALOG.NAMESPACE.TABLE, or read one version of it, as in: "
      "`lakekey cat {}`",
      LastMetadataFile(folder));
}

void RefuseIcebergFolder(const std::string& folder) {
  if (ProbeTableKind(folder) != TableKind::kIceberg) return;
  throw Error(ErrorKind::kUsage, Str("{} is an Iceberg table, which goes by its catalog", folder),
              IcebergFolderHint(folder));
}

const TableFormat& FormatOfTable(const TableFolder& table) {
  return kTableFormats.at(static_cast<std::size_t>(table.kind));
}

bool IsReservedFolder(std::string_view name) {
  return name == "_change_data" || name == "_delta_index" || name.starts_with("_lakekey") ||
         std::ranges::count(kTableFormats, name, &TableFormat::metadata_folder) > 0;
}

}  // namespace lakekey::catalog
