#include "iceberg/file_deletes.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "base/ranges.h"
#include "iceberg/column_facts.h"
#include "iceberg/schema.h"
#include "keys/hash.h"

namespace lakekey::iceberg {
namespace {

using PositionsPtr = std::shared_ptr<const PositionDeletes>;

std::uint64_t HashOfDelete(const Entry& entry) { return keys::HashBytes(entry.Identity()); }

void AddPositions(const PositionsPtr& file, FileDeletes::Sources& sources) {
  sources.entries.push_back(file->entry());
  sources.positions.push_back(file);
  sources.hash += HashOfDelete(*file->entry());
}

// The equality delete files of one partition that have the same columns.
class EqualityGroup {
 public:
  EqualityGroup(const DefinitionPtr& definition, const Entry& first)
      : metadata_(definition->metadata()),
        merged_(std::make_shared<EqualityDeletes>(definition, first)) {}

  void Add(const EntryPtr& entry) {
    members_.push_back({entry, HashOfDelete(*entry), FactsOf(*entry)});
  }

  void Match(const EntryPtr& file, FileDeletes::Sources& sources) {
    const Entry& data = *file;
    const std::vector<ColumnFacts> facts = FactsOf(data);
    const std::size_t before = sources.entries.size();
    for (Member& member : members_) {
      bool applies = member.entry->sequence_number > data.sequence_number;
      for (std::size_t i = 0; applies && i < facts.size(); ++i)
        applies = facts[i].MayOverlap(member.facts[i], *LeafOf(merged_->columns()[i]).type);
      if (!applies) continue;
      sources.entries.push_back(member.entry);
      sources.hash += member.hash;
      if (!std::exchange(member.is_used, true)) merged_->Add(member.entry);
    }
    if (sources.entries.size() == before) return;
    merged_->ApplyTo(file, data.sequence_number);
    sources.equalities.push_back(merged_);
  }

 private:
  struct Member {
    EntryPtr entry;
    std::uint64_t hash = 0;
    std::vector<ColumnFacts> facts;
    bool is_used = false;
  };

  std::vector<ColumnFacts> FactsOf(const Entry& entry) const {
    return Map(merged_->columns(), [&](const table::Field& column) {
      // Nothing is known of a nested field: writers differ on whether a NULL above it counts.
      return ColumnFacts::Of(entry, metadata_.Spec(entry.spec_id), column);
    });
  }

  const Metadata& metadata_;
  std::shared_ptr<EqualityDeletes> merged_;
  std::vector<Member> members_;
};

class DeleteMatcher {
 public:
  DeleteMatcher(const DefinitionPtr& definition, std::span<const EntryPtr> deletes)
      : definition_(definition) {
    for (const EntryPtr& entry : deletes) {
      if (entry->content == Content::kEqualityDeletes) {
        const bool is_global = definition->metadata().Spec(entry->spec_id).IsUnpartitioned();
        equalities_[is_global ? "" : entry->PartitionKey()]
            .try_emplace(entry->equality_ids, definition, *entry)
            .first->second.Add(entry);
      } else {
        const auto only = entry->OnlyDataFile();
        (only ? by_path_[*only] : by_partition_[entry->PartitionKey()])
            .push_back(std::make_shared<PositionDeletes>(entry));
      }
    }
  }

  DeletesPtr Match(const EntryPtr& data) {
    FileDeletes::Sources sources;
    const std::string partition = data->PartitionKey();
    MatchPositions(*data, partition, sources);
    for (const std::string& scope : {std::string(), partition}) {
      const auto groups = equalities_.find(scope);
      if (groups == equalities_.end()) continue;
      for (auto& [ids, group] : groups->second) group.Match(data, sources);
    }
    return sources.entries.empty() ? nullptr : std::make_shared<FileDeletes>(std::move(sources));
  }

 private:
  void MatchPositions(const Entry& data, const std::string& partition,
                      FileDeletes::Sources& sources) const {
    std::vector<PositionsPtr> files;
    if (const auto own = by_path_.find(data.path); own != by_path_.end()) files = own->second;
    if (const auto shared = by_partition_.find(partition); shared != by_partition_.end()) {
      for (const PositionsPtr& file : shared->second) {
        const Entry& entry = *file->entry();
        if (entry.lower_bounds.Find(kDeletePathId).value_or(data.path) <= data.path &&
            entry.upper_bounds.Find(kDeletePathId).value_or(data.path) >= data.path) {
          files.push_back(file);
        }
      }
    }
    std::erase_if(files, [&](const PositionsPtr& file) {
      return file->entry()->sequence_number < data.sequence_number;
    });
    const auto is_vector = [](const PositionsPtr& file) { return file->entry()->IsVector(); };
    const auto vectors = std::ranges::count_if(files, is_vector);
    if (vectors > 1) {
      table::ThrowDamaged(definition_->metadata().file,
                          Str("{} has {} deletion vectors", data.path, vectors));
    }
    for (const PositionsPtr& file : files) {
      if (vectors == 0 || is_vector(file)) AddPositions(file, sources);
    }
  }

  const DefinitionPtr& definition_;
  std::unordered_map<std::string_view, std::vector<PositionsPtr>> by_path_;
  std::unordered_map<std::string, std::vector<PositionsPtr>> by_partition_;
  // By partition, or "" for all, and by columns.
  std::unordered_map<std::string, std::map<std::vector<std::int32_t>, EqualityGroup>> equalities_;
};

}  // namespace

std::string FileDeletes::Id() const { return Str("{:016x}", sources_.hash); }

const table::RowBitmap& FileDeletes::Rows(const Definition& table, const EntryPtr& data) const {
  const std::scoped_lock lock(mutex_);
  if (rows_) return *rows_;
  table::RowBitmap rows;
  for (const auto& file : sources_.positions) rows.AddAll(file->RowsOf(table, *data));
  for (const auto& files : sources_.equalities) rows.AddAll(files->RowsOf(data));
  return rows_.emplace(std::move(rows));
}

std::vector<DeletesPtr> MatchDeletes(const DefinitionPtr& definition,
                                     std::span<const EntryPtr> data,
                                     std::span<const EntryPtr> deletes) {
  if (deletes.empty()) return std::vector<DeletesPtr>(data.size());
  DeleteMatcher matcher(definition, deletes);
  return Map(data, [&](const EntryPtr& entry) { return matcher.Match(entry); });
}

DeletesPtr KnownDeletes::Make(const EntryPtr& data, std::vector<EntryPtr> entries) {
  if (entries.empty()) return nullptr;
  FileDeletes::Sources sources;
  std::map<std::vector<std::int32_t>, std::vector<EntryPtr>> by_columns;
  for (EntryPtr& entry : entries) {
    if (entry->content == Content::kEqualityDeletes) {
      by_columns[entry->equality_ids].push_back(std::move(entry));
      continue;
    }
    PositionsPtr& file = positions_[entry->Identity()];
    if (!file) file = std::make_shared<PositionDeletes>(entry);
    AddPositions(file, sources);
  }
  for (const auto& [ids, files] : by_columns) {
    std::uint64_t hash = 0;
    for (const EntryPtr& file : files) hash += HashOfDelete(*file);
    auto& merged = equalities_[hash];
    if (!merged) {
      merged = std::make_shared<EqualityDeletes>(definition_, *files.front());
      for (const EntryPtr& file : files) merged->Add(file);
    }
    merged->ApplyTo(data, INT64_MIN);
    sources.entries.insert(sources.entries.end(), files.begin(), files.end());
    sources.equalities.push_back(merged);
    sources.hash += hash;
  }
  return std::make_shared<FileDeletes>(std::move(sources));
}

}  // namespace lakekey::iceberg
