#include "io/file_names.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/name.h"
#include "format/registry.h"
#include "io/pipes.h"
#include "io/table_folders.h"
#include "storage/remote.h"

namespace lakekey::io {
namespace {

// A link that leads back to its own folder would otherwise never end.
constexpr int kMaxFolderDepth = 32;
constexpr std::string_view kWildcards = "*?[";

std::vector<storage::Entry> Entries(const std::string& folder, int depth) {
  if (depth > kMaxFolderDepth) {
    throw Error(ErrorKind::kLimit, Str("{} is more than {} folders deep", folder, kMaxFolderDepth),
                "look for a link that leads back to its own folder");
  }
  return storage::For(folder).List(folder.empty() ? "." : folder, "");
}

using Files = std::map<std::string, storage::Entry>;

void RefuseTable(const std::string& folder, std::span<const storage::Entry> entries) {
  if (const auto kind = catalog::TableKindOf(folder, entries)) {
    ThrowNotPlainFiles({*kind, folder.empty() ? "." : folder});
  }
}

// A link can lead into a table. Unlike a listing's entries, the folder itself tells which are
// links.
void RefuseLinksIntoTables(const std::string& root, const Files& files) {
  std::set<std::string> folders;
  for (const auto& [path, entry] : files) {
    for (std::size_t end = path.rfind('/') + 1; end >= root.size();
         end = path.rfind('/', end - 2) + 1) {
      if (!folders.insert(path.substr(0, end)).second || end < 2) break;
    }
  }
  for (const std::string& folder : folders) {
    for (const auto& item : std::filesystem::directory_iterator(folder.empty() ? "." : folder)) {
      std::error_code vanished;
      if (!item.is_symlink(vanished)) continue;
      const std::string path = folder + item.path().filename().string();
      if (files.contains(path) || folders.contains(path + "/")) RequirePlainFiles(path);
    }
  }
}

// A pipe among listed files is refused, since no program may ever write to it.
void RefusePipes(const Files& files) {
  for (const auto& [path, entry] : files) {
    if (entry.size > 0 || path == "-" || !IsPipe(path)) continue;
    throw Error(ErrorKind::kUsage, Str("{} is a named pipe or a device, not a file", path),
                "give it as a source of its own, or choose the files with a glob");
  }
}

// Level by level, so that a store is asked for many folders at once.
void Walk(const Context& context, std::vector<std::string> folders, int depth, Files& files) {
  for (; !folders.empty(); ++depth) {
    const std::vector<std::string> level = std::exchange(folders, {});
    std::vector<std::vector<storage::Entry>> entries(level.size());
    storage::ParallelRequests(context, level.front(), level.size(),
                              [&](std::size_t i) { entries[i] = Entries(level[i], depth); });
    for (std::size_t i = 0; i < level.size(); ++i) {
      RefuseTable(level[i], entries[i]);
      for (const storage::Entry& entry : entries[i]) {
        if (IsHidden(entry.name)) continue;
        if (entry.is_folder) {
          folders.push_back(storage::JoinPath(level[i], entry.name));
        } else {
          files.emplace(storage::JoinPath(level[i], entry.name), entry);
        }
      }
    }
  }
}

void Match(const Context& context, const std::string& folder, std::span<const std::string> pattern,
           int depth, Files& files) {
  const std::string& step = pattern.front();
  const std::span<const std::string> rest = pattern.subspan(1);
  const std::vector<storage::Entry> entries = Entries(folder, depth);
  if (depth == 0) RefuseTable(folder, entries);
  const std::size_t files_before = files.size();
  if (step == "**" && !rest.empty()) Match(context, folder, rest, depth, files);
  for (const storage::Entry& entry : entries) {
    if (IsHidden(entry.name) && !IsHidden(step)) continue;
    if (fnmatch(step.c_str(), entry.name.c_str(), 0) != 0) continue;
    const std::string path = storage::JoinPath(folder, entry.name);
    if (!entry.is_folder) {
      if (rest.empty()) files.emplace(path, entry);
    } else if (rest.empty()) {
      Walk(context, {path}, depth + 1, files);
    } else {
      Match(context, path, step == "**" ? pattern : rest, depth + 1, files);
    }
  }
  if (files.size() > files_before) RefuseTable(folder, entries);
}

// Returns the folder before the first wildcard.
std::string Glob(const Context& context, const std::string& glob, Files& files) {
  std::string root = glob.substr(0, glob.rfind('/', glob.find_first_of(kWildcards)) + 1);
  std::vector<std::string> pattern;
  for (std::size_t begin = root.size(); begin < glob.size();) {
    const std::size_t end = std::min(glob.find('/', begin), glob.size());
    if (end > begin) pattern.push_back(glob.substr(begin, end - begin));
    begin = end + 1;
  }
  Match(context, root, pattern, 0, files);
  if (files.empty()) {
    throw Error(ErrorKind::kNotFound, Str("no file matches {}", glob), "check the pattern");
  }
  return root;
}

[[noreturn]] void ThrowMissing(const std::string& path) {
  if (catalog::IsBareName(path)) {
    throw Error(
        ErrorKind::kNotFound,
        Str("{} is registered at {}, where there is nothing", path, storage::PhysicalPath(path)),
        "write the table first, or correct its location in the catalog");
  }
  const std::size_t slash = path.rfind('/') + 1;
  const auto siblings = Map(Entries(path.substr(0, slash), 0), &storage::Entry::name);
  const auto nearest = NearestName(siblings, path.substr(slash));
  throw Error(
      ErrorKind::kNotFound, Str("{} does not exist", path),
      nearest ? Str("did you mean {}{}?", path.substr(0, slash), *nearest) : "check the path");
}

// Leaving out such a file would leave out rows. Hadoop and Hive write their parts without endings.
void RefuseUnreadData(const Listing& listing, const std::string& file) {
  RequireReadableEnding(file);
  const std::string name = file.substr(file.rfind('/') + 1);
  const bool is_part =
      name.find('.') == std::string::npos && (name.starts_with("part-") || name.starts_with("000"));
  if (!is_part || listing.Stat(file).value_or(storage::Entry()).size == 0) return;
  throw Error(ErrorKind::kUsage,
              Str("{} looks like data, but lacks the ending of the files beside it", file),
              Msg("rename it, or give a glob with `--input-format`"));
}

// Leaves the files of one format. Others, such as a README, are skipped with a warning.
void KeepDataFiles(const Context& context, const std::string& path, bool is_glob,
                   Listing& listing) {
  const auto is_alike = [&](Format a, Format b) {
    return a == b || (format::IsDelimited(a) && format::IsDelimited(b));
  };
  const bool is_given = listing.format.has_value();
  for (const std::string& file : listing.paths) {
    const auto format = FormatOf(file);
    if (is_given || !format) continue;
    if (listing.format && !is_alike(*listing.format, *format)) {
      throw Error(ErrorKind::kUsage,
                  Str("{} holds both {} and {} files", path, format::NameOf(*listing.format),
                      format::NameOf(*format)),
                  Msg("choose one kind with a glob or with `--input-format`"));
    }
    listing.format = listing.format && *listing.format != *format ? Format::kCsv : *format;
  }
  const auto is_data = [&](const std::string& file) {
    const auto format = FormatOf(file);
    return format && listing.format && is_alike(*format, *listing.format);
  };
  if ((is_glob && is_given) || std::ranges::none_of(listing.paths, is_data)) return;
  const auto others = std::ranges::stable_partition(listing.paths, is_data);
  if (others.empty()) return;
  for (const std::string& file : others) {
    if (!is_given) RefuseUnreadData(listing, file);
  }
  context.Warn(Str("skipped {} in {} without a .{} ending, such as {}",
                   Counted(std::ssize(others), "file"), path, format::NameOf(*listing.format),
                   others.front()));
  listing.paths.erase(others.begin(), others.end());
}

}  // namespace

bool HasWildcard(std::string_view path) {
  return path.find_first_of(kWildcards) != std::string_view::npos;
}

bool IsHidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string::npos);
}

std::optional<storage::Entry> Listing::Stat(const std::string& path) const {
  const auto found = objects.find(path);
  return found != objects.end() ? found->second : storage::For(path).Stat(path);
}

Listing ListFiles(const Context& context, const std::string& path, std::optional<Format> format) {
  const auto entry = storage::For(path).Stat(path);
  if (!entry && !HasWildcard(path)) ThrowMissing(path);
  const bool is_file = entry && !entry->is_folder;
  Listing listing{.root = path, .format = format || !is_file ? format : FormatOf(path)};
  Files files;
  if (is_file) {
    files.emplace(path, *entry);
  } else if (entry) {
    Walk(context, {path}, 0, files);
  } else {
    listing.root = Glob(context, path, files);
  }
  for (const auto& [name, file] : files) listing.paths.push_back(name);
  if (storage::InObjectStore(path)) listing.objects.swap(files);
  if (!is_file) KeepDataFiles(context, path, !entry, listing);
  if (!listing.format) std::ranges::for_each(listing.paths, RequireReadableEnding);
  if (is_file || storage::IsRemote(path)) return listing;
  Files taken;
  for (const std::string& file : listing.paths) taken.insert(files.extract(file));
  RefusePipes(taken);
  RefuseLinksIntoTables(listing.root, taken);
  return listing;
}

}  // namespace lakekey::io
