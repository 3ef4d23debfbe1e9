#include "iceberg/commit_request.h"

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/ranges.h"
#include "iceberg/partitioning.h"

namespace lakekey::iceberg {
namespace {

class RequestBuilder {
 public:
  using Json = nlohmann::ordered_json;

  void Assert(const char* type, Json fields = Json::object()) {
    fields["type"] = type;
    requirements_.push_back(std::move(fields));
  }

  void Update(const char* action, Json fields) {
    fields["action"] = action;
    updates_.push_back(std::move(fields));
  }

  void AssertRef(const Metadata& table, const std::string& name) {
    const auto ref = table.refs.find(name);
    Assert("assert-ref-snapshot-id",
           {{"ref", name},
            {"snapshot-id", ref == table.refs.end() ? Json() : Json(ref->second.snapshot_id)}});
  }

  void Create(const Metadata& table) {
    Assert("assert-create");
    Update("assign-uuid", {{"uuid", table.uuid}});
    Update("upgrade-format-version", {{"format-version", table.format_version}});
    Update("set-location", {{"location", table.location}});
  }

  void ChangeLayout(const Metadata& before, const Metadata& after) {
    // The catalog numbers what is added, and -1 stands for that number.
    constexpr int kLastAdded = -1;
    if (!Contains(before.schemas, after.current_schema_id, &SchemaRecord::id)) {
      Update("add-schema", {{"schema", Json::parse(after.Schema(after.current_schema_id).json)},
                            {"last-column-id", after.last_column_id}});
      Update("set-current-schema", {{"schema-id", kLastAdded}});
    } else if (after.current_schema_id != before.current_schema_id) {
      Update("set-current-schema", {{"schema-id", after.current_schema_id}});
    }
    if (!Contains(before.specs, after.default_spec_id, &PartitionSpec::id)) {
      Update("add-spec", {{"spec", SpecJson(after.Spec(after.default_spec_id))}});
      Update("set-default-spec", {{"spec-id", kLastAdded}});
    } else if (after.default_spec_id != before.default_spec_id) {
      Update("set-default-spec", {{"spec-id", after.default_spec_id}});
    }
    if (!before.schemas.empty()) return;
    Update("add-sort-order", {{"sort-order", {{"order-id", 0}, {"fields", Json::array()}}}});
    Update("set-default-sort-order", {{"sort-order-id", kLastAdded}});
  }

  void ChangeProperties(const table::Properties& before, const table::Properties& after) {
    Json changed = Json::object();
    for (const auto& [key, value] : after) {
      const auto old = before.find(key);
      if (old == before.end() || old->second != value) changed[key] = value;
    }
    Json removed = Json::array();
    for (const auto& [key, value] : before) {
      if (!after.contains(key)) removed.push_back(key);
    }
    if (!changed.empty()) Update("set-properties", {{"updates", std::move(changed)}});
    if (!removed.empty()) Update("remove-properties", {{"removals", std::move(removed)}});
  }

  void AddSnapshot(const SnapshotRecord& record) {
    Json snapshot = {{"snapshot-id", record.id},
                     {"sequence-number", record.sequence_number},
                     {"timestamp-ms", record.time_ms},
                     {"manifest-list", record.manifest_list},
                     {"summary", Json::parse(record.summary)}};
    PutIfSet(snapshot, "parent-snapshot-id", record.parent_id);
    PutIfSet(snapshot, "schema-id", record.schema_id);
    PutIfSet(snapshot, "first-row-id", record.first_row_id);
    PutIfSet(snapshot, "added-rows", record.added_rows);
    Update("add-snapshot", {{"snapshot", std::move(snapshot)}});
  }

  // An update replaces the whole reference, with its rules of retention.
  void SetRef(const std::string& name, const Ref& ref) {
    Json fields = {{"ref-name", name},
                   {"type", ref.is_tag ? "tag" : "branch"},
                   {"snapshot-id", ref.snapshot_id}};
    PutIfSet(fields, "min-snapshots-to-keep", ref.min_snapshots_to_keep);
    PutIfSet(fields, "max-snapshot-age-ms", ref.max_snapshot_age_ms);
    PutIfSet(fields, "max-ref-age-ms", ref.max_ref_age_ms);
    Update("set-snapshot-ref", std::move(fields));
  }

  std::string Text() const {
    return Dump(Json{{"requirements", requirements_}, {"updates", updates_}});
  }

 private:
  static void PutIfSet(Json& object, const char* key, std::optional<std::int64_t> number) {
    if (number) object[key] = *number;
  }

  Json requirements_ = Json::array();
  Json updates_ = Json::array();
};

}  // namespace

std::string CommitRequest(const Metadata& before, const Metadata& after,
                          const SnapshotRecord& snapshot, const std::string& branch, bool creates) {
  RequestBuilder request;
  if (creates) {
    request.Create(after);
  } else {
    request.Assert("assert-table-uuid", {{"uuid", before.uuid}});
    request.AssertRef(before, branch);
    request.Assert("assert-current-schema-id", {{"current-schema-id", before.current_schema_id}});
    request.Assert("assert-default-spec-id", {{"default-spec-id", before.default_spec_id}});
    if (after.schemas.size() != before.schemas.size()) {
      request.Assert("assert-last-assigned-field-id",
                     {{"last-assigned-field-id", before.last_column_id}});
    }
    if (after.specs.size() != before.specs.size()) {
      request.Assert("assert-last-assigned-partition-id",
                     {{"last-assigned-partition-id", before.last_partition_id}});
    }
    if (after.format_version != before.format_version)
      request.Update("upgrade-format-version", {{"format-version", after.format_version}});
  }
  request.ChangeLayout(before, after);
  request.ChangeProperties(creates ? table::Properties() : before.properties, after.properties);
  request.AddSnapshot(snapshot);
  for (const auto& [name, ref] : after.refs) {
    const auto old = before.refs.find(name);
    if (old == before.refs.end() || old->second.snapshot_id != ref.snapshot_id)
      request.SetRef(name, ref);
  }
  return request.Text();
}

std::string ExpiryRequest(const Metadata& table, const std::set<std::string>& refs,
                          const std::set<std::int64_t>& snapshots) {
  RequestBuilder request;
  request.Assert("assert-table-uuid", {{"uuid", table.uuid}});
  for (const auto& [name, ref] : table.refs) request.AssertRef(table, name);
  for (const std::string& name : refs) request.Update("remove-snapshot-ref", {{"ref-name", name}});
  if (!snapshots.empty()) request.Update("remove-snapshots", {{"snapshot-ids", snapshots}});
  return request.Text();
}

}  // namespace lakekey::iceberg
