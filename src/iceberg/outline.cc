#include "iceberg/outline.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/numbers.h"
#include "iceberg/schema.h"
#include "iceberg/summary.h"

namespace lakekey::iceberg {
namespace {

// Otherwise the list may be cut short, which opening the whole snapshot finds out.
bool CountsItsAdditions(const std::vector<ManifestFile>& list, const SnapshotRecord& snapshot) {
  const auto stated = [&](const char* key) {
    return ParseInteger(FindInSummary(snapshot, key).value_or("")).value_or(0);
  };
  std::int64_t data = 0;
  std::int64_t deletes = 0;
  for (const ManifestFile& file : list) {
    if (!file.added_files || !file.existing_files) return false;
    if (file.added_snapshot_id == snapshot.id)
      (file.has_deletes ? deletes : data) += *file.added_files;
  }
  return data >= stated("added-data-files") && deletes >= stated("added-delete-files");
}

// A field that has one value in the whole manifest joins the entry's partition. Any other gives
// bounds on its source.
void AddSummary(const PartitionField& field, const PartitionSummary& summary, const TypePtr& type,
                PartitionSpec& spec, Entry& entry) {
  const TypePtr result = field.transform.ResultType(type);
  const Value least = summary.lower ? DecodeBound(*summary.lower, *result) : Value();
  const Value greatest = summary.upper ? DecodeBound(*summary.upper, *result) : Value();
  const auto fits = [](const Value& value, const TypePtr& as) {
    return !IsNull(value) && ToScalar(value, as) != nullptr;
  };
  if (summary.contains_null ? !summary.lower && !summary.upper
                            : least == greatest && fits(least, result)) {
    spec.fields.push_back(field);
    entry.partition.push_back(least);
    return;
  }
  if (!summary.contains_null) entry.null_counts.Add(field.source_id, 0);
  if (!fits(least, result) || !fits(greatest, result)) return;
  const Value lower = field.transform.Range(least, *type).first;
  const auto [last_start, upper] = field.transform.Range(greatest, *type);
  // The least values of a type may have wrapped around into the last partition.
  if (IsNull(last_start)) return;
  if (fits(lower, type)) entry.lower_bounds.Add(field.source_id, EncodeBound(lower, *type));
  if (fits(upper, type)) entry.upper_bounds.Add(field.source_id, EncodeBound(upper, *type));
}

// An entry that stands for all of a manifest's. Its spec is added to `specs`.
EntryPtr StandInFor(const ManifestFile& file, const Definition& table,
                    std::vector<PartitionSpec>& specs) {
  auto entry = std::make_shared<Entry>(Entry{.path = file.path, .records = 1, .size = 1});
  PartitionSpec constants;
  const std::vector<PartitionField>& fields = table.metadata().Spec(file.spec_id).fields;
  const bool is_summed_up = file.partitions && file.partitions->size() == fields.size();
  for (std::size_t i = 0; is_summed_up && i < fields.size(); ++i) {
    const auto path = FindField(table.columns(), fields[i].source_id);
    if (path.size() != 1 || path[0]->kind != table::Field::Kind::kPrimitive) continue;
    const TypePtr& type = path[0]->type;
    // Summaries leave out NaN, and writers disagree on how UUIDs sort.
    if (fields[i].transform.kind != Transform::Kind::kVoid && fields[i].transform.Accepts(*type) &&
        !arrow::is_floating(type->id()) && type->id() != arrow::Type::EXTENSION) {
      AddSummary(fields[i], (*file.partitions)[i], type, constants, *entry);
    }
  }
  auto spec = std::ranges::find(specs, constants.fields, &PartitionSpec::fields);
  if (spec == specs.end()) {
    while (std::ranges::count(specs, constants.id, &PartitionSpec::id) > 0) ++constants.id;
    spec = specs.insert(spec, std::move(constants));
  }
  entry->spec_id = spec->id;
  return entry;
}

}  // namespace

table::Outline OutlineOf(const Snapshot& table) {
  const HomePtr& home = table.home();
  const MetadataPtr& metadata = table.metadata();
  table::Outline outline{.open_whole = [home, metadata] { return Snapshot::Open(home, metadata); }};
  const auto ref = metadata->refs.find(home->ref());
  if (ref == metadata->refs.end() ||
      std::ranges::all_of(metadata->specs, &PartitionSpec::IsUnpartitioned)) {
    return outline;
  }
  const SnapshotRecord& snapshot = *metadata->FindSnapshot(ref->second.snapshot_id);
  const std::vector<ManifestFile> list = home->ReadManifestList(snapshot);
  const auto has_spec = [&](const ManifestFile& file) {
    return std::ranges::count(metadata->specs, file.spec_id, &PartitionSpec::id) > 0;
  };
  if (std::ranges::count(list, false, &ManifestFile::has_deletes) < 2 ||
      !CountsItsAdditions(list, snapshot) || !std::ranges::all_of(list, has_spec)) {
    return outline;
  }

  const auto widened = std::make_shared<Metadata>(*metadata);
  const auto stand_ins = std::make_shared<Manifest>();
  for (const ManifestFile& file : list) {
    if (file.has_deletes) continue;
    outline.files += *file.added_files + *file.existing_files;
    stand_ins->entries.push_back(StandInFor(file, AsIceberg(*table.definition()), widened->specs));
  }
  outline.lists = Snapshot::After(home, nullptr, widened, std::vector<ManifestPtr>{stand_ins});
  outline.open_part = [home, metadata, list](std::span<const table::FilePtr> chosen) {
    std::unordered_set<std::string_view> paths;
    for (const table::FilePtr& file : chosen) paths.insert(file->path);
    std::vector<ManifestFile> wanted = list;
    std::erase_if(wanted, [&](const ManifestFile& file) {
      return !file.has_deletes && !paths.contains(file.path);
    });
    return Snapshot::After(home, nullptr, metadata,
                           home->ReadManifests(*metadata, std::move(wanted), {}));
  };
  return outline;
}

}  // namespace lakekey::iceberg
