#include "table/upkeep.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "iceberg/data_file.h"
#include "iceberg/expiry.h"
#include "iceberg/next_version.h"

namespace lakekey::iceberg {
namespace {

bool IsLiveEqualityDelete(const EntryPtr& entry) {
  return entry->IsLive() && entry->content == Content::kEqualityDeletes;
}

std::vector<std::string> WholeColumns(const Definition& table,
                                      const std::vector<std::int32_t>& ids) {
  std::vector<std::string> names;
  for (const std::int32_t id : ids) {
    const auto column =
        std::ranges::find(table.columns(), std::optional<std::int64_t>(id), &table::Field::id);
    if (column == table.columns().end()) return {};
    names.push_back(column->name);
  }
  return names;
}

class SnapshotUpkeep final : public table::Upkeep {
 public:
  SnapshotUpkeep(const Context& context, SnapshotPtr table)
      : context_(context), table_(std::move(table)) {}

  table::Expiry Expire(std::int64_t cutoff_ms, bool dry_run) const override {
    return ExpireSnapshots(context_, *table_, cutoff_ms, dry_run);
  }

  table::Properties PropertiesAt(const table::Snapshot& earlier) const override {
    std::map<std::int64_t, const SnapshotRecord*, std::greater<>> later;
    for (const auto& [id, snapshot] : table_->metadata()->snapshots) {
      if (snapshot.sequence_number > earlier.sequence_number())
        later[snapshot.sequence_number] = &snapshot;
    }
    table::Properties properties = table_->definition()->properties();
    for (const auto& [sequence_number, snapshot] : later) {
      const auto changes =
          nlohmann::json::parse(ParseSummary(*snapshot)[kEarlierPropertiesKey], nullptr, false);
      if (!changes.is_object()) continue;
      for (const auto& [key, value] : changes.items()) {
        properties.erase(key);
        if (value.is_string()) properties[key] = value;
      }
    }
    return properties;
  }

  std::vector<table::EqualityDeletes> ListEqualityDeletes() const override {
    const DefinitionPtr definition = AsIceberg(*table_->definition()).shared_from_this();
    const std::vector<table::FilePtr>& data = table_->files();
    std::vector<table::EqualityDeletes> groups;
    std::map<std::vector<std::int32_t>, std::size_t> group_of;
    std::unordered_map<std::string_view, std::pair<std::size_t, std::size_t>> place_of;
    std::vector<EntryPtr> entries;
    for (const ManifestPtr& manifest : table_->manifests())
      std::ranges::copy_if(manifest->entries, std::back_inserter(entries), IsLiveEqualityDelete);
    std::ranges::sort(entries, {}, &Entry::sequence_number);
    for (const EntryPtr& entry : entries) {
      const auto [known, is_new] = group_of.try_emplace(entry->equality_ids, groups.size());
      if (is_new) {
        groups.push_back({WholeColumns(*definition, entry->equality_ids)});
        groups.back().applied.resize(data.size());
      }
      table::EqualityDeletes& group = groups[known->second];
      place_of[entry->path] = {known->second, group.files.size()};
      group.files.push_back(MakeDataFile(definition, entry));
    }
    for (std::size_t i = 0; !groups.empty() && i < data.size(); ++i) {
      for (const EntryPtr& entry : AsIceberg(*data[i]).deletes()) {
        if (const auto place = place_of.find(entry->path); place != place_of.end())
          groups[place->second.first].applied[i].push_back(place->second.second);
      }
      for (table::EqualityDeletes& group : groups) std::ranges::sort(group.applied[i]);
    }
    return groups;
  }

  table::SnapshotPtr WithoutEqualityDeletes() const override {
    std::vector<ManifestPtr> manifests = table_->manifests();
    for (ManifestPtr& manifest : manifests) {
      if (!manifest->file.has_deletes) continue;
      auto copy = std::make_shared<Manifest>(*manifest);
      std::erase_if(copy->entries, IsLiveEqualityDelete);
      manifest = std::move(copy);
    }
    return Snapshot::After(table_->home(), table_.get(), table_->metadata(), std::move(manifests));
  }

 private:
  const Context& context_;
  SnapshotPtr table_;
};

}  // namespace

std::shared_ptr<table::Upkeep> Snapshot::NewUpkeep(const Context& context) const {
  return std::make_shared<SnapshotUpkeep>(
      context, std::static_pointer_cast<const Snapshot>(shared_from_this()));
}

}  // namespace lakekey::iceberg
