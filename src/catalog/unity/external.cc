#include "catalog/unity/external.h"

#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/unity/changes.h"
#include "storage/storage.h"

namespace lakekey::catalog::unity {
namespace {

// Engines spell a nested type's metadata differently, so only its kind is compared.
bool HasColumnsOf(const Table& table, const delta::Metadata& metadata) {
  const Json schema = Json::parse(metadata.schema_json);
  return std::ranges::equal(table.columns, schema.at("fields"),
                            [](const Column& column, const Json& field) {
                              return EqualsIgnoreCase(column.name, Text(field, "name")) &&
                                     column.kind == KindOfType(field.at("type"));
                            });
}

class ExternalCommitter final : public table::Committer {
 public:
  ExternalCommitter(const Context& context, std::shared_ptr<const Table> table,
                    std::unique_ptr<table::Committer> by_put)
      : context_(context), table_(std::move(table)), by_put_(std::move(by_put)) {}

  void AwaitChecks() override { by_put_->AwaitChecks(); }

  table::SnapshotPtr Preview(const table::SnapshotPtr& base,
                             const table::Proposal& proposal) const override {
    return by_put_->Preview(base, proposal);
  }

  table::NewCommits Reload(const table::SnapshotPtr& base) override {
    return by_put_->Reload(base);
  }

  table::CommitOutcome TryCommit(const table::SnapshotPtr& base,
                                 const table::Proposal& proposal) override {
    table::CommitOutcome outcome = by_put_->TryCommit(base, proposal);
    if (const auto* committed = std::get_if<table::Committed>(&outcome)) {
      const delta::Snapshot& snapshot = delta::AsDelta(*committed->snapshot);
      TryAfterCommit(context_, snapshot.number(), "the catalog has other columns",
                     [&] { UpdateColumns(base, snapshot); });
    }
    return outcome;
  }

 private:
  void UpdateColumns(const table::SnapshotPtr& base, const delta::Snapshot& snapshot) const {
    const table::Definition& now = *snapshot.definition();
    const delta::Metadata& metadata = delta::AsDelta(now).metadata();
    const bool is_unchanged = base && base->definition()->schema()->Equals(now.schema()) &&
                              base->definition()->partition_columns() == now.partition_columns();
    // The comparison also makes up for a writer that was killed here, or that went by the path.
    if (is_unchanged && HasColumnsOf(*table_, metadata)) return;
    Json updates = ColumnUpdates(metadata);
    updates.push_back({{"action", "update-metadata-snapshot-version"},
                       {"last-commit-version", snapshot.number()},
                       {"last-commit-timestamp-ms", snapshot.time_ms().value_or(NowMs())}});
    const Answer answer = ProposeUpdates("update " + table_->name.url(), *table_, updates);
    if (answer.error) throw Error(*answer.error);
  }

  const Context& context_;
  std::shared_ptr<const Table> table_;
  std::unique_ptr<table::Committer> by_put_;
};

}  // namespace

bool RegisterExternal(const Name& name, const delta::Snapshot& snapshot) {
  const std::string place = storage::Canonical(snapshot.path());
  const auto is_registered = [&] {
    const std::optional<Table> table = GetTable(name);
    if (table && (table->location.empty() || !storage::IsSamePlace(table->location, place))) {
      throw Error(ErrorKind::kExists, Str("{} is the name of another table", name.url()),
                  "choose another name");
    }
    return table.has_value();
  };
  if (is_registered()) return false;
  const Answer answer = ProposeTable(name, UriOf(place), snapshot);
  // A repeated request is refused, although the first has registered the table.
  if (answer.error && !is_registered()) throw Error(*answer.error);
  return true;
}

std::unique_ptr<table::Committer> NewExternalCommitter(const Context& context,
                                                       std::shared_ptr<const Table> table,
                                                       std::unique_ptr<table::Committer> by_put) {
  return std::make_unique<ExternalCommitter>(context, std::move(table), std::move(by_put));
}

}  // namespace lakekey::catalog::unity
