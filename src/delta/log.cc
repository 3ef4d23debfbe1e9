#include "delta/log.h"

#include <arrow/util/uri.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "delta/commit_series.h"
#include "delta/log_integrity.h"
#include "storage/names.h"
#include "storage/storage.h"
#include "types/text/json_object.h"

namespace lakekey::delta {
namespace {

constexpr std::size_t kVersionDigits = 20;

Commit ParseLines(const std::string& table, Version version, std::string_view text,
                  std::string_view lines) {
  Commit commit{.version = version, .fingerprint = std::hash<std::string_view>()(text)};
  const std::string path = CommitPath(table, version);
  if (Trim(lines).empty()) table::ThrowDamaged(path, "it is empty");
  ParseActions(lines, path, commit.actions);
  return commit;
}
constexpr std::size_t kPartDigits = 10;
constexpr std::size_t kUuidLength = 36;
// Leaves room to count on without overflow.
constexpr Version kMaxVersion = Version{1} << 62;

// The part and the number of parts, given what follows "<version>.checkpoint." in a name.
std::optional<std::pair<std::int64_t, std::int64_t>> CheckpointPart(std::string_view rest) {
  const std::size_t dot = rest.rfind('.');
  const std::string_view format = rest.substr(dot + 1);
  if (rest == "parquet" || (dot == kUuidLength && (format == "parquet" || format == "json"))) {
    return std::pair(1, 1);
  }
  if (dot != (2 * kPartDigits) + 1 || format != "parquet") return std::nullopt;
  const auto part = ParseInteger(rest.substr(0, kPartDigits));
  const auto parts = ParseInteger(rest.substr(kPartDigits + 1, kPartDigits));
  if (!part || !parts || *part < 1 || *part > *parts) return std::nullopt;
  return std::pair(*part, *parts);
}

}  // namespace

bool Log::Exists() const {
  if (Has(0)) return true;
  const LogListing log = List();
  return !log.commits.empty() || !log.checkpoints.empty();
}

std::string LogPath(std::string_view table, std::string_view name) {
  return storage::JoinPath(table, Str("{}/{}", kLogFolder, name));
}

std::string CommitPath(std::string_view table, Version version) {
  return LogPath(table, Str("{:020}.json", version));
}

std::string StagedCommitPath(std::string_view table, std::string_view name) {
  return LogPath(table, Str("_staged_commits/{}", name));
}

LogListing Log::List(Version from, const std::function<void()>& before_listing) const {
  // The catalog forgets a commit once it is in the folder, so it is asked first.
  // The lock keeps one thread's earlier answer from replacing another's later one.
  std::unique_lock lock(mutex_);
  const std::optional<RatifiedCommits> ratified = ratified_ = AskCatalog();
  lock.unlock();
  if (before_listing) before_listing();
  const Version last = ratified ? std::min(ratified->latest, kMaxVersion) : kMaxVersion;

  constexpr std::string_view kCheckpoint = ".checkpoint.";
  LogListing log;
  std::map<std::pair<Version, std::int64_t>, std::vector<std::string>> part_sets;
  for (const storage::Entry& entry :
       storage::For(table_).List(storage::JoinPath(table_, kLogFolder), Str("{:020}", from))) {
    const std::string_view name = entry.name;
    if (entry.is_folder || name.size() <= kVersionDigits) continue;
    const auto version = ParseInteger(name.substr(0, kVersionDigits));
    if (!version || *version < 0 || *version > last) continue;
    const std::string_view rest = name.substr(kVersionDigits);
    if (rest == ".json") log.commits[*version] = entry.modified_ms;
    if (rest == ".crc") log.checksums.insert(*version);
    // Some writers create a checkpoint before they fill it.
    if (!rest.starts_with(kCheckpoint) || entry.size == 0) continue;
    if (const auto part = CheckpointPart(rest.substr(kCheckpoint.size()))) {
      std::vector<std::string>& paths = part_sets[{*version, part->second}];
      paths.push_back(LogPath(table_, name));
      if (std::ssize(paths) == part->second) log.checkpoints.try_emplace(*version, paths);
    }
  }
  if (!ratified) return log;
  for (const auto& [version, file] : ratified->staged) {
    if (version >= from && version <= last) log.commits[version] = file.modified_ms;
  }
  // Without this, a log that lacks its end would pass for an earlier version.
  if (last >= from && !log.commits.contains(last)) {
    throw Error(ErrorKind::kBadInput,
                Str("the catalog has version {} of {}, but its log does not", last, table_),
                "restore " + storage::PhysicalPath(CommitPath(table_, last)));
  }
  return log;
}

Version Log::CheckpointHint() const {
  try {
    const std::string text = storage::For(table_).ReadAll(LogPath(table_, "_last_checkpoint"));
    return types::JsonCount(text, "version").value_or(0);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnsupported) throw;
    return 0;
  }
}

Commit ParseCommit(const std::string& table, Version version, std::string_view text) {
  Commit commit = ParseLines(table, version, text, text);
  RequireWholeCommit(commit.actions, CommitPath(table, version));
  return commit;
}

Commit ParseCommitHead(const std::string& table, Version version, std::string_view text) {
  const std::size_t first_action = text.find('{');
  return ParseLines(table, version, text, text.substr(0, text.find('\n', first_action)));
}

std::string Log::FileOf(Version version) const {
  const std::scoped_lock lock(mutex_);
  if (!ratified_ || !ratified_->staged.contains(version)) return CommitPath(table_, version);
  return StagedCommitPath(table_, ratified_->staged.at(version).name);
}

void Log::NoteRatified(Version version, const RatifiedCommits::File& file) const {
  const std::scoped_lock lock(mutex_);
  if (!ratified_ || ratified_->latest >= version) return;
  ratified_->latest = version;
  if (!file.name.empty()) ratified_->staged[version] = file;
}

bool Log::Allows(table::Maintenance work) const {
  if (!IsCatalogManaged()) return true;
  const std::scoped_lock lock(mutex_);
  if (!ratified_) ratified_ = AskCatalog();
  return !ratified_ || ratified_->allowed.contains(work);
}

bool Log::IsUnratified(Version version) const {
  const std::scoped_lock lock(mutex_);
  return ratified_ && version > ratified_->latest;
}

bool Log::Has(Version version) const {
  return !IsUnratified(version) && storage::For(table_).Stat(FileOf(version));
}

std::string Log::ReadText(Version version) const {
  if (!IsUnratified(version)) return storage::For(table_).ReadAll(FileOf(version));
  throw Error(ErrorKind::kNotFound, Str("the catalog has not ratified {}", FileOf(version)),
              "read an earlier version");
}

Commit Log::Read(Version version) const { return ParseCommit(table_, version, ReadText(version)); }

table::Commit Describe(const Commit& commit) {
  const Actions& actions = commit.actions;
  const CommitInfo info = actions.info.value_or(CommitInfo());
  table::Commit described{
      .version = table::SnapshotId(commit.version),
      .changes_definition =
          actions.protocol || actions.metadata ||
          std::ranges::count(actions.domains, kClusteringDomain, &Domain::name) > 0,
      .transaction_id = info.id,
      .operation = info.operation,
      .writer = info.engine,
      .time_ms = info.in_commit_timestamp_ms ? info.in_commit_timestamp_ms : info.timestamp_ms,
      .parameters = info.parameters,
      .metrics = info.metrics};
  table::FileChanges& files = described.files;
  for (const AddFilePtr& file : actions.adds) files.added.push_back({file, file->data_change});
  for (const RemoveFile& remove : actions.removes)
    files.removed.push_back({remove.file, remove.data_change});
  files.change_files.assign(actions.change_files.begin(), actions.change_files.end());
  for (const table::AppVersion& app : actions.app_versions) {
    described.app_ids.push_back(app.app_id);
    described.app_versions.push_back(app.version);
  }
  const auto version_in = [&](const char* parameter) -> std::optional<table::SnapshotId> {
    const auto found = info.parameters.find(parameter);
    const auto number = found == info.parameters.end() ? std::nullopt : ParseInteger(found->second);
    return number ? std::optional(table::SnapshotId(*number)) : std::nullopt;
  };
  described.is_restore = info.operation == "RESTORE";
  if (described.is_restore) described.restored = version_in("version");
  if (info.operation == "CLONE") described.cloned = version_in("sourceVersion");
  return described;
}

std::string ResolvePath(std::string_view folder, std::string_view uri) {
  std::string path = arrow::util::UriUnescape(uri);
  if (path.empty() || path.find('\0') != std::string::npos) {
    table::ThrowDamaged(folder, Str("its log names the impossible file {}", Quote(uri, '\'')));
  }
  if (storage::IsName(folder) &&
      (storage::IsRemote(uri) || uri.starts_with('/') || uri.starts_with("file:/"))) {
    // Only the name brings the catalog's credentials.
    const std::string place = storage::JoinPath(storage::PhysicalPath(std::string(folder)), "");
    path = ResolvePath(place, uri);
    return path.starts_with(place) ? storage::JoinPath(folder, path.substr(place.size())) : path;
  }
  if (storage::IsRemote(folder) && uri.starts_with("file:/")) {
    throw Error(
        ErrorKind::kUnsupported,
        Str("the log of {} names the local file {}", folder, Quote(uri, '\'')),
        Msg("copy the table with a tool that rewrites such paths, as `lakekey cat -o` does"));
  }
  if (storage::IsRemote(folder) && uri.starts_with('/'))
    return std::string(folder.substr(0, folder.find('/', folder.find("://") + 3))) + path;
  if (uri.starts_with("file:///")) return path.substr(std::string_view("file://").size());
  if (uri.starts_with("file:/") && !uri.starts_with("file://")) {
    return path.substr(std::string_view("file:").size());
  }
  return storage::IsRemote(uri) || uri.starts_with('/') ? path : storage::JoinPath(folder, path);
}

}  // namespace lakekey::delta
