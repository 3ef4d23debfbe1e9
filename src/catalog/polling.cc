#include "catalog/polling.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "delta/snapshot.h"
#include "iceberg/snapshot.h"
#include "keys/hash.h"
#include "types/text/json_object.h"

namespace lakekey::catalog {
namespace {

Head HeadWith(std::int64_t version, const std::string& facts) {
  return {version, Str("{:016x}", keys::HashBytes(facts))};
}

std::optional<Head> ListHead(const std::string& table, std::int64_t from) {
  constexpr std::size_t kDigits = 20;
  const std::vector<storage::Entry> entries =
      storage::For(table).List(storage::JoinPath(table, delta::kLogFolder), Str("{:020}", from));
  std::optional<Head> head;
  for (const storage::Entry& entry : entries) {
    const auto version = ParseInteger(std::string_view(entry.name).substr(0, kDigits));
    if (!version || entry.name.size() <= kDigits) continue;
    const std::string_view rest = std::string_view(entry.name).substr(kDigits);
    // A checkpoint counts only where its commit is gone.
    if (rest != ".json" &&
        (!rest.starts_with(".checkpoint.") || (head && head->version == version)))
      continue;
    head = HeadWith(*version, Str("{} {} {} {} {}", entry.name, entry.size, entry.modified_ms,
                                  entry.changed_ns, entry.tag));
  }
  return head;
}

// The plain members of an object, and those of the objects in it as "outer.inner".
void AddPlainMembers(std::string_view object, const std::string& prefix, table::Properties& facts) {
  for (const types::JsonMember& member : types::JsonMembers(object)) {
    if (member.is_string || ParseInteger(member.text)) {
      facts.emplace(prefix + member.name, member.text);
    } else if (prefix.empty()) {
      AddPlainMembers(member.text, member.name + ".", facts);
    }
  }
}

void AddCommitInfo(std::string_view text, table::Properties& facts) {
  const std::size_t at = text.find(R"("commitInfo")");
  if (at == std::string_view::npos) return;
  const std::size_t begin = text.rfind('\n', at) + 1;
  for (const auto& action : types::JsonMembers(text.substr(begin, text.find('\n', at) - begin))) {
    if (action.name == "commitInfo") AddPlainMembers(action.text, "", facts);
  }
}

}  // namespace

std::optional<Head> ReadHead(const Context& context, const std::string& name, std::int64_t known) {
  if (IsIcebergName(name)) {
    const table::SnapshotPtr empty = OpenTable(context, name, iceberg::kNoSnapshot);
    const iceberg::Snapshot& table = iceberg::AsIceberg(*empty);
    const iceberg::Metadata& metadata = *table.metadata();
    const auto ref = metadata.refs.find(table.home()->ref());
    const std::int64_t id =
        ref == metadata.refs.end() ? iceberg::kNoSnapshot : ref->second.snapshot_id;
    return HeadWith(id,
                    Str("{} {} {} {}", metadata.uuid, metadata.file, metadata.last_updated_ms, id));
  }
  if (!storage::IsName(name)) {
    const std::optional<Head> head = ListHead(name, known);
    return head || known == 0 ? head : ListHead(name, 0);
  }
  // The catalog may hold commits that the log lacks, and has declarations of its own.
  const table::SnapshotPtr table = OpenTable(context, name);
  std::string facts = Str("{} {}", table->definition()->id(), table->version().number());
  for (const Constraint& each : ConstraintsOf(name))
    facts += Str(" {}={}({})", Join(each.columns), each.parent, Join(each.parent_columns));
  return HeadWith(table->version().number(), facts);
}

std::string JobOf(const table::Snapshot& table, const table::Commit& commit) {
  // As Databricks, Spark, Flink and Trino record them.
  static constexpr std::array<std::pair<const char*, const char*>, 11> kLabels = {
      {{"job.jobName", "job"},
       {"job.jobId", "job id"},
       {"job.runId", "run"},
       {"notebook.notebookId", "notebook"},
       {"app-name", "application"},
       {"spark.app.id", "Spark application"},
       {"flink.job-id", "Flink job"},
       {"trino_query_id", "Trino query"},
       {"queryId", "query"},
       {"userName", "user"},
       {"trino_user", "user"}}};
  table::Properties facts = commit.parameters;
  facts.insert(commit.metrics.begin(), commit.metrics.end());
  if (const auto* delta_table = dynamic_cast<const delta::Snapshot*>(&table))
    AddCommitInfo(delta_table->log()->ReadText(commit.version.number()), facts);
  std::vector<std::string> parts;
  for (const auto& [name, label] : kLabels) {
    const auto found = facts.find(name);
    if (found != facts.end() && !found->second.empty())
      parts.push_back(Str("{} {}", label, found->second));
  }
  for (const std::string& app : commit.app_ids) {
    if (!table::IsOwnApp(app)) parts.push_back("transaction " + app);
  }
  return Join(parts);
}

}  // namespace lakekey::catalog
