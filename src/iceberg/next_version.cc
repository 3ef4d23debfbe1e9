#include "iceberg/next_version.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "iceberg/partitioning.h"
#include "iceberg/schema_writer.h"
#include "iceberg/summary.h"
#include "iceberg/untyped.h"

namespace lakekey::iceberg {
namespace {

// Returns their earlier values.
SchemaJson ChangeProperties(const table::Properties& before, const table::Properties& after,
                            table::Properties& stored) {
  SchemaJson earlier = SchemaJson::object();
  for (const auto& [key, value] : before) {
    if (after.contains(key)) continue;
    earlier[key] = value;
    stored.erase(key);
  }
  for (const auto& [key, value] : after) {
    const auto old = before.find(key);
    if (old != before.end() && old->second == value) continue;
    earlier[key] = old == before.end() ? SchemaJson() : SchemaJson(old->second);
    stored[key] = value;
  }
  return earlier;
}

bool RemovesEveryFile(const table::FileChanges& files, const Snapshot* base) {
  return base == nullptr || files.removed.size() == base->files().size();
}

void ChangeLayout(const Definition& table, bool files_are_rewritten, Metadata& next) {
  const Metadata& wanted = table.metadata();
  next.format_version = std::max(next.format_version, wanted.format_version);
  next.last_column_id = std::max(next.last_column_id, wanted.last_column_id);
  next.last_partition_id = std::max(next.last_partition_id, wanted.last_partition_id);
  if (std::ranges::count(next.schemas, table.schema_record()) > 0 &&
      PendingIds(table.schema_record()).empty()) {
    next.current_schema_id = wanted.current_schema_id;
  } else {
    SchemaWriter(next).SetCurrent(SettledSchema(table.schema_record(), files_are_rewritten));
  }
  for (const PartitionSpec& spec : wanted.specs) {
    const auto known = std::ranges::find(next.specs, spec.id, &PartitionSpec::id);
    if (known == next.specs.end()) {
      next.specs.push_back(spec);
    } else if (!IsSamePartitioning(known->fields, spec.fields)) {
      throw Error(ErrorKind::kUnsupported,
                  Str("the catalog gave {} another partitioning than was asked for", table.path()),
                  "run the command again, now that the table exists");
    }
  }
  next.default_spec_id = wanted.default_spec_id;
}

const char* OperationOf(const table::FileChanges& files, const EntryChanges& changes) {
  const auto is_data = [](const EntryPtr& entry) { return entry->content == Content::kData; };
  if (changes.removed.empty() && std::ranges::all_of(changes.added, is_data)) return "append";
  // Other engines look for new deletes only in a "delete" or an "overwrite". A compaction of theirs
  // that counts on the equality deletes which these replace would bring the rows back.
  if (!files.AddsRows() && !files.RemovesRows() && std::ranges::all_of(changes.added, is_data))
    return "replace";
  return std::ranges::any_of(changes.added, is_data) ? "overwrite" : "delete";
}

// The counts that a summary has, of added, removed or live files.
struct Tally {
  std::int64_t data_files = 0;
  std::int64_t records = 0;
  std::int64_t bytes = 0;
  std::int64_t vectors = 0;
  std::int64_t position_files = 0;
  std::int64_t equality_files = 0;
  std::int64_t positions = 0;
  std::int64_t equalities = 0;

  void Add(const Entry& entry) {
    bytes += entry.content_size.value_or(entry.size);
    if (entry.content == Content::kData) {
      ++data_files;
      records += entry.records;
    } else if (entry.content == Content::kEqualityDeletes) {
      ++equality_files;
      equalities += entry.records;
    } else {
      ++(entry.IsVector() ? vectors : position_files);
      positions += entry.records;
    }
  }

  // The specification's word for removed data is another than that for the rest.
  void Write(std::string_view verb, std::string_view data_verb, SchemaJson& summary) const {
    const bool is_total = verb == "total";
    const auto put = [&](std::string_view prefix, std::string_view name, std::int64_t count) {
      if (count > 0 || is_total) summary[Str("{}-{}", prefix, name)] = std::to_string(count);
    };
    put(data_verb, "data-files", data_files);
    put(data_verb, "records", records);
    put(verb, "files-size", bytes);
    put(verb, "delete-files", vectors + position_files + equality_files);
    put(verb, "position-deletes", positions);
    put(verb, "equality-deletes", equalities);
    if (is_total) return;
    put(verb, "dvs", vectors);
    put(verb, "position-delete-files", position_files);
    put(verb, "equality-delete-files", equality_files);
  }
};

SchemaJson SummaryOf(const table::Proposal& proposal, const EntryChanges& changes,
                     const NextManifests& manifests) {
  SchemaJson summary = {{"operation", OperationOf(proposal.files, changes)}};
  Tally added;
  Tally removed;
  Tally total;
  for (const EntryPtr& entry : changes.added) added.Add(*entry);
  for (const EntryPtr& entry : changes.removed) removed.Add(*entry);
  for (const ManifestPtr& manifest : manifests.All()) {
    for (const EntryPtr& entry : manifest->entries) {
      if (entry->IsLive()) total.Add(*entry);
    }
  }
  added.Write("added", "added", summary);
  removed.Write("removed", "deleted", summary);
  total.Write("total", "total", summary);
  summary[kEngineKey] = table::kWriterName;
  summary[kTransactionKey] = proposal.transaction_id;
  summary[kOperationKey] = proposal.operation.name;
  for (const auto& [name, value] : proposal.operation.parameters)
    summary[Str("{}{}", kParameterPrefix, name)] = value;
  for (const auto& [name, value] : proposal.operation.metrics)
    summary[Str("{}{}", kMetricPrefix, name)] = std::to_string(value);
  if (proposal.drops_equality_deletes) summary[kSameRowsKey] = "true";
  if (proposal.restored)
    summary[kRestoredKey] = std::to_string(proposal.restored->version().number());
  return summary;
}

// After a rollback the property is ahead of the rows, and is put right.
void RecordApps(const table::Proposal& proposal, const Snapshot* parent, Metadata& next,
                SchemaJson& summary) {
  AppVersions apps = parent != nullptr ? parent->app_versions() : AppVersions();
  for (const auto& [app_id, version] : proposal.app_versions) apps[app_id] = {app_id, version};
  std::erase_if(apps, [](const auto& app) { return app.second.version < 0; });
  const auto is_same = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.version == b.second.version;
  };
  if (proposal.app_versions.empty() &&
      std::ranges::equal(apps, AppVersionsInProperty(next), is_same))
    return;
  summary[kAppsKey] = next.properties[kAppsKey] =
      EncodeAppVersions(apps, next.last_sequence_number);
}

}  // namespace

NextVersion PlanVersion(const CommitBase& base, const table::Proposal& proposal,
                        std::int64_t snapshot_id, const std::string& prefix,
                        bool merges_manifests) {
  const Definition& table = AsIceberg(*proposal.definition);
  NextVersion next{std::make_shared<Metadata>(*base.metadata)};
  Metadata& metadata = *next.metadata;
  const bool files_are_rewritten = RemovesEveryFile(proposal.files, base.snapshot);
  table::Properties properties = table.properties();
  if (files_are_rewritten) MoveUntyped(PendingIds(table.schema_record()), properties);
  const table::Properties none;
  const SchemaJson earlier_properties =
      ChangeProperties(base.snapshot != nullptr ? base.snapshot->definition()->properties() : none,
                       properties, metadata.properties);
  ChangeLayout(table, files_are_rewritten, metadata);

  // A restore goes on from the earlier snapshot. Adding a file again is not safe, since the expiry
  // of the snapshot that removed it may delete it.
  const Snapshot* parent = proposal.restored ? &AsIceberg(*proposal.restored) : base.snapshot;
  Require(
      parent == nullptr || parent->record() != nullptr || parent->version().number() == kNoSnapshot,
      "a commit follows a snapshot that has not expired");
  metadata.last_updated_ms = std::max(NowMs(), metadata.last_updated_ms);
  SnapshotRecord record{.id = snapshot_id,
                        .sequence_number = ++metadata.last_sequence_number,
                        .time_ms = metadata.last_updated_ms,
                        .manifest_list = prefix + "-list.avro",
                        .schema_id = metadata.current_schema_id};
  if (parent != nullptr && parent->version().number() != kNoSnapshot)
    record.parent_id = parent->version().number();
  if (metadata.format_version >= 3) record.first_row_id = metadata.next_row_id;

  const EntryChanges changes =
      proposal.restored ? EntryChanges() : ChangesOf(proposal, base.snapshot, base.read);
  const std::vector<ManifestPtr> no_manifests;
  next.manifests = PlanManifests(parent != nullptr ? parent->manifests() : no_manifests, changes,
                                 record, merges_manifests);
  for (std::size_t i = 0; i < next.manifests.made.size(); ++i)
    next.manifests.made[i]->file.path = Str("{}-m{}.avro", prefix, i);
  if (record.first_row_id) {
    record.added_rows = next.manifests.assigned_row_ids;
    metadata.next_row_id += next.manifests.assigned_row_ids;
  }

  SchemaJson summary = SummaryOf(proposal, changes, next.manifests);
  if (proposal.restored) summary[kFollowsKey] = std::to_string(base.snapshot->version().number());
  RecordApps(proposal, parent, metadata, summary);
  if (base.snapshot == nullptr || !table.Equals(*base.snapshot->definition()))
    summary[kRedefinesKey] = "true";
  if (base.snapshot != nullptr && !earlier_properties.empty())
    summary[kEarlierPropertiesKey] = Dump(earlier_properties);
  record.summary = Dump(summary);
  next.record = &(metadata.snapshots[snapshot_id] = std::move(record));
  metadata.refs[table.home()->ref()].snapshot_id = snapshot_id;
  return next;
}

}  // namespace lakekey::iceberg
