#include "iceberg/summary.h"

#include <cstring>
#include <optional>
#include <utility>

#include "base/numbers.h"
#include "base/text.h"
#include "iceberg/json_fields.h"
#include "types/text/json_object.h"

namespace lakekey::iceberg {
namespace {

struct RecordedApps {
  AppVersions apps;
  std::int64_t sequence_number = 0;
};

RecordedApps DecodeApps(std::string_view text, const Metadata& metadata) {
  simdjson::dom::parser parser;
  const JsonField json(parser, text, kAppsKey, metadata.file);
  RecordedApps recorded{.sequence_number = json["sequence-number"].As<std::int64_t>()};
  for (const JsonField& app : json["versions"].Members()) {
    const std::string id(app.name());
    recorded.apps[id] = {id, app.As<std::int64_t>()};
  }
  return recorded;
}

RecordedApps AppsInProperty(const Metadata& metadata) {
  const auto found = metadata.properties.find(kAppsKey);
  return found == metadata.properties.end() ? RecordedApps() : DecodeApps(found->second, metadata);
}

// The application versions in the nearest summary that has any. Otherwise the oldest ancestor.
struct AppSearch {
  std::optional<AppVersions> found;
  const SnapshotRecord* oldest = nullptr;
};

AppSearch SearchApps(const Metadata& metadata, const SnapshotRecord* snapshot) {
  AppSearch search;
  // Damaged metadata may have a cycle.
  for (std::size_t left = metadata.snapshots.size(); snapshot != nullptr && left > 0; --left) {
    if (const auto text = FindInSummary(*snapshot, kAppsKey))
      return {DecodeApps(*text, metadata).apps};
    search.oldest = snapshot;
    snapshot = snapshot->parent_id ? metadata.FindSnapshot(*snapshot->parent_id) : nullptr;
  }
  return search;
}

void DescribeApps(const Metadata& metadata, const SnapshotRecord& snapshot, table::Commit& commit) {
  const auto earlier = PredecessorOf(metadata, snapshot);
  const AppVersions before =
      SearchApps(metadata, earlier ? metadata.FindSnapshot(*earlier) : nullptr)
          .found.value_or(AppVersions());
  const AppVersions after = AppVersionsAt(metadata, &snapshot);
  const auto note = [&](const std::string& id, std::int64_t version) {
    commit.app_ids.push_back(id);
    commit.app_versions.push_back(version);
  };
  for (const auto& [id, app] : after) {
    const auto then = before.find(id);
    if (then == before.end() || then->second.version != app.version) note(id, app.version);
  }
  for (const auto& [id, app] : before) {
    if (!after.contains(id)) note(id, -1);
  }
}

}  // namespace

std::optional<std::string> FindInSummary(const SnapshotRecord& snapshot, std::string_view key) {
  // Every version that is opened looks through all summaries, and find stops at each first letter.
  const std::string& text = snapshot.summary;
  if (memmem(text.data(), text.size(), key.data(), key.size()) == nullptr) return std::nullopt;
  table::Properties summary = ParseSummary(snapshot);
  const auto found = summary.find(key);
  return found == summary.end() ? std::nullopt : std::optional(std::move(found->second));
}

std::optional<std::int64_t> PredecessorOf(const Metadata& metadata,
                                          const SnapshotRecord& snapshot) {
  const auto replaced = ParseInteger(FindInSummary(snapshot, kFollowsKey).value_or(""));
  return replaced && metadata.snapshots.contains(*replaced) ? replaced : snapshot.parent_id;
}

std::string EncodeAppVersions(const AppVersions& apps, std::int64_t sequence_number) {
  std::string versions;
  for (const auto& [id, app] : apps)
    types::AddJsonMember(versions, id, std::to_string(app.version));
  return Str(R"({{"sequence-number":{},"versions":{}}})", sequence_number,
             versions.empty() ? "{}" : versions);
}

AppVersions AppVersionsInProperty(const Metadata& metadata) {
  return AppsInProperty(metadata).apps;
}

AppVersions AppVersionsAt(const Metadata& metadata, const SnapshotRecord* snapshot) {
  auto [found, oldest] = SearchApps(metadata, snapshot);
  if (found) return *std::move(found);
  // Having no parent does not make a snapshot the first: pyiceberg's expiry erases parents' ids.
  if (oldest == nullptr || (!oldest->parent_id && oldest->sequence_number <= 1)) return {};
  auto [apps, sequence_number] = AppsInProperty(metadata);
  if (sequence_number < oldest->sequence_number) return apps;
  // They are from a commit that is no ancestor. lakekey's own jobs verify theirs against the files.
  std::erase_if(apps, [](const auto& app) { return !table::IsOwnApp(app.first); });
  return apps;
}

table::Commit Describe(const Metadata& metadata, const SnapshotRecord& snapshot) {
  table::Commit commit{.version = table::SnapshotId(snapshot.id), .time_ms = snapshot.time_ms};
  table::Properties summary = ParseSummary(snapshot);
  const auto take = [&](const char* key) {
    auto node = summary.extract(key);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  };
  const std::string operation = take("operation").value_or("");
  commit.operation = take(kOperationKey).value_or(operation);
  commit.writer = take(kEngineKey).value_or("");
  if (const auto version = take("engine-version"); version && commit.writer != table::kWriterName)
    commit.writer += "/" + *version;
  commit.transaction_id = take(kTransactionKey).value_or("");
  commit.changes_definition = take(kRedefinesKey).has_value();
  if (const auto restored = ParseInteger(take(kRestoredKey).value_or(""))) {
    commit.is_restore = true;
    commit.restored.emplace(*restored);
  }
  if (take(kAppsKey)) DescribeApps(metadata, snapshot, commit);
  take(kFollowsKey);
  for (const auto& [key, value] : summary) {
    if (key.starts_with(kParameterPrefix)) {
      commit.parameters[key.substr(kParameterPrefix.size())] = value;
    } else if (key.starts_with(kMetricPrefix)) {
      commit.metrics[key.substr(kMetricPrefix.size())] = value;
    } else {
      const bool is_count = !key.ends_with("-id") && ParseInteger(value);
      (is_count ? commit.metrics : commit.parameters).emplace(key, value);
    }
  }
  return commit;
}

}  // namespace lakekey::iceberg
