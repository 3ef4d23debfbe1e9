#include "catalog/unity/changes.h"

#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "delta/committer.h"
#include "storage/object/client.h"

namespace lakekey::catalog::unity {
namespace {

// The log spells the members of a nested type in camel case, and the API with hyphens.
Json TypeInApi(Json type) {
  if (!type.is_object()) return type;
  for (const auto& [in_log, in_api] : {std::pair{"elementType", "element-type"},
                                       {"containsNull", "contains-null"},
                                       {"keyType", "key-type"},
                                       {"valueType", "value-type"},
                                       {"valueContainsNull", "value-contains-null"}}) {
    if (!type.contains(in_log)) continue;
    type[in_api] = TypeInApi(std::move(type[in_log]));
    type.erase(in_log);
  }
  if (!type.contains("fields")) return type;
  for (Json& field : type["fields"]) {
    field["type"] = TypeInApi(std::move(field["type"]));
    if (!field["metadata"].is_object()) field["metadata"] = Json::object();
  }
  return type;
}

Json ColumnsInApi(const delta::Metadata& metadata) {
  return TypeInApi(Json::parse(metadata.schema_json));
}

Json ProtocolInApi(const delta::Protocol& protocol) {
  return {{"min-reader-version", protocol.reader_version},
          {"min-writer-version", protocol.writer_version},
          {"reader-features", protocol.reader_features},
          {"writer-features", protocol.writer_features}};
}

// The catalog knows two domains, and one member of each.
Json DomainsInApi(const table::Properties& domains) {
  Json known = Json::object();
  for (const auto& [name, member] : {std::pair{delta::kClusteringDomain, "clusteringColumns"},
                                     {delta::kRowTrackingDomain, "rowIdHighWaterMark"}}) {
    const auto found = domains.find(name);
    if (found == domains.end()) continue;
    const Json configuration = Json::parse(found->second, nullptr, false);
    if (configuration.contains(member)) known[name][member] = configuration[member];
  }
  return known;
}

void AddMetadataUpdates(Json& updates, const delta::Metadata& before,
                        const delta::Metadata& after) {
  const Json columns = ColumnUpdates(after);
  if (after.schema_json != before.schema_json) updates.push_back(columns[0]);
  if (after.partition_columns != before.partition_columns) updates.push_back(columns[1]);
  Json changed = Json::object();
  Json removed = Json::array();
  for (const auto& [key, value] : after.properties) {
    const auto old = before.properties.find(key);
    if (old == before.properties.end() || old->second != value) changed[key] = value;
  }
  for (const auto& [key, value] : before.properties) {
    if (!after.properties.contains(key)) removed.push_back(key);
  }
  if (!changed.empty()) updates.push_back({{"action", "set-properties"}, {"updates", changed}});
  if (!removed.empty()) updates.push_back({{"action", "remove-properties"}, {"removals", removed}});
  if (after.description != before.description) {
    updates.push_back(
        {{"action", "set-table-comment"}, {"comment", after.description.value_or("")}});
  }
}

}  // namespace

Answer Propose(const std::string& action, const std::string& path, const Json& body,
               const std::function<void()>& when_throttled) {
  using storage::RequestFailure;
  constexpr int kThrottled = 429;
  const std::string text = Dump(body);
  Answer answer;
  try {
    storage::RetryPolicy().Retry([&] {
      if (answer.status == kThrottled && when_throttled) when_throttled();
      try {
        std::optional<Json> reply = Send(path, text);
        if (!reply) {
          throw RequestFailure{RequestFailure::kMissing,
                               "the catalog knows no such table, schema or request"};
        }
        answer.reply = std::move(*reply);
      } catch (const RequestFailure& failure) {
        answer.status = failure.status;
        answer.may_have_landed |=
            storage::IsTransient(failure.status) && failure.status != kThrottled;
        throw;
      }
    });
    if (answer.reply.is_object()) return answer;
    answer.may_have_landed = true;
    ThrowMalformed(action);
  } catch (const RequestFailure& failure) {
    answer.error = RefusalToError(action, failure);
  } catch (const Error& error) {
    answer.error = error;
  }
  return answer;
}

Answer ProposeUpdates(const std::string& action, const Table& table, const Json& updates,
                      const std::function<void()>& when_throttled) {
  const Json same_table = {{"type", "assert-table-uuid"}, {"uuid", table.id}};
  return Propose(action, DeltaApiPath(table.name),
                 {{"requirements", Json::array({same_table})}, {"updates", updates}},
                 when_throttled);
}

Answer ProposeTable(const Name& name, const std::string& uri, const delta::Snapshot& snapshot) {
  const delta::Definition& definition = delta::AsDelta(*snapshot.definition());
  const delta::Metadata& metadata = definition.metadata();
  const bool is_managed = definition.log()->IsCatalogManaged();
  Json properties = Json::object();
  for (const auto& [key, value] : metadata.properties) {
    // Of an external table, nothing would keep them current.
    if (is_managed || !key.starts_with("lakekey.")) properties[key] = value;
  }
  Json table = {{"name", name.table},
                {"location", uri},
                {"table-type", is_managed ? "MANAGED" : "EXTERNAL"},
                {"columns", ColumnsInApi(metadata)},
                {"partition-columns", metadata.partition_columns},
                {"protocol", ProtocolInApi(definition.protocol())},
                {"properties", properties},
                {"last-commit-timestamp-ms", snapshot.time_ms().value_or(NowMs())}};
  if (metadata.description) table["comment"] = *metadata.description;
  if (Json domains = DomainsInApi(snapshot.domains()); !domains.empty())
    table["domain-metadata"] = std::move(domains);
  return Propose(Str("{} {}", is_managed ? "create" : "register", name.url()),
                 DeltaApiPath(name.Sibling("")) + "/tables", table);
}

Json ColumnUpdates(const delta::Metadata& metadata) {
  return Json::array(
      {{{"action", "set-columns"}, {"columns", ColumnsInApi(metadata)}},
       {{"action", "set-partition-columns"}, {"partition-columns", metadata.partition_columns}}});
}

Json UpdatesFor(const delta::Metadata& before, const delta::Actions& actions) {
  Json updates = Json::array();
  if (actions.protocol)
    updates.push_back({{"action", "set-protocol"}, {"protocol", ProtocolInApi(*actions.protocol)}});
  if (actions.metadata) AddMetadataUpdates(updates, before, *actions.metadata);
  table::Properties domains;
  for (const delta::Domain& domain : actions.domains) domains[domain.name] = domain.configuration;
  if (const Json known = DomainsInApi(domains); !known.empty())
    updates.push_back({{"action", "set-domain-metadata"}, {"updates", known}});
  return updates;
}

bool TryAfterCommit(const Context& context, delta::Version version, const char* lack,
                    const std::function<void()>& step) noexcept {
  try {
    try {
      step();
      return true;
    } catch (const std::exception& error) {
      context.Warn(Str("version {} is committed, but {}: {}", version, lack, error.what()));
      return false;
    }
  } catch (...) {
    return false;  // From the caller's handler of warnings.
  }
}

}  // namespace lakekey::catalog::unity
