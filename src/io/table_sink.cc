#include "io/table_sink.h"

#include <arrow/type.h>

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/tasks.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/column_types.h"
#include "format/parquet/type_notes.h"
#include "io/table_folders.h"
#include "storage/storage.h"
#include "table/computed_columns.h"
#include "table/forgotten_keys.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/type_hints.h"

namespace lakekey::io {
namespace {

// A run that was killed before its first commit leaves files like part-00000-000000-UUID.
void RequireOnlyLeftovers(const std::string& table, const std::string& folder) {
  constexpr std::size_t kStemLength = 54;
  const std::vector<storage::Entry> entries = storage::For(folder).List(folder, "");
  if (folder != table && catalog::TableKindOf(folder, entries)) {
    throw Error(ErrorKind::kExists, Str("{} is not a table, but holds the table {}", table, folder),
                "give the new table a folder of its own");
  }
  for (const storage::Entry& entry : entries) {
    const std::string path = storage::JoinPath(folder, entry.name);
    if (entry.name.starts_with('.') || entry.name.starts_with('_')) continue;
    if (entry.is_folder) {
      RequireOnlyLeftovers(table, path);
    } else if (entry.name.find('.') != kStemLength || !entry.name.ends_with(".parquet") ||
               !entry.name.starts_with("part-") || entry.name[10] != '-' || entry.name[17] != '-') {
      if (catalog::IsTable(table)) return;
      throw Error(
          ErrorKind::kExists, Str("{} is not a Delta table, and holds {}", table, path),
          Msg("choose a new folder for the table; for a folder of files add `--format parquet`"));
    }
  }
}

class TableSink final : public Sink {
 public:
  TableSink(const Context& context, Output output, TableRules rules)
      : context_(context),
        output_(std::move(output)),
        rules_(std::move(rules)),
        base_(OpenTableIfPresent(context, output_.path)) {
    catalog::RequireWritable(output_.path);
    RefuseIf(output_.append && output_.overwrite,
             "`--append` and `--overwrite` contradict each other", "use one of them");
    RequirePermission();
  }

  Format format() const override { return Format::kDelta; }

  TypePtr TypeOf(const std::string& column) const override {
    if (!base_ || !output_.append) return nullptr;
    const auto at = FindName(base_->definition()->column_names(), column);
    return at ? base_->definition()->columns()[*at].type : nullptr;
  }

  void Stage(const Feed& feed) override {
    feed_ = feed;
    Begin();
    if (!transaction_) return;
    if (rules_.begin) rules_.begin(base_, *transaction_);
    try {
      WriteFeed(context_, WithoutForgotten(feed), *transaction_);
    } catch (const types::RowError& error) {
      throw types::RowError(error.row(), error.message(),
                            types::NamingTable(error, output_.path).advice());
    }
    table::WarnOfForgotten(context_, output_.path, forgotten_rows_);
    if (rules_.finish) rules_.finish(*transaction_);
  }

  Written Publish() override {
    if (!transaction_) return {.version = base_->version().number()};
    const auto result = table::RetryOnLostRace(context_, base_, [&](const auto& latest) {
      if (latest != base_) {
        // The rows may have been read from this very table, before the concurrent commit.
        if (output_.overwrite) {
          throw Error(ErrorKind::kConflict,
                      Str("another writer changed {} while it was being replaced", output_.path),
                      "run the command again");
        }
        base_ = latest;
        RequirePermission();
        Stage(Feed(feed_));
      }
      const bool is_blind = !Validate(base_);
      return transaction_->Commit({.name = "WRITE",
                                   .parameters = {{"mode", Mode()}},
                                   .metrics = {{"numOutputRows", feed_.rows() - forgotten_rows_}},
                                   .blind_append = is_blind && !output_.overwrite},
                                  [&](const table::SnapshotPtr& newer, auto /*winners*/) {
                                    Validate(newer);
                                    return true;
                                  });
    });
    return {transaction_->bytes_written(), result.snapshot->version().number()};
  }

 private:
  Feed WithoutForgotten(Feed feed) {
    forgotten_rows_ = 0;
    table::ForgottenKeys forgotten(*transaction_->definition());
    if (forgotten.empty()) return feed;
    feed.read = [this, forgotten = std::move(forgotten)](std::size_t part, const auto& visit) {
      feed_.read(part, [&](const BatchPtr& batch) {
        const BatchPtr kept = forgotten.RemoveFrom(batch);
        forgotten_rows_ += types::RowCount(batch) - types::RowCount(kept);
        visit(kept);
      });
    };
    return feed;
  }

  void RequirePermission() const {
    if (!base_ || output_.append || output_.overwrite) return;
    throw Error(ErrorKind::kExists, Str("{} already exists", output_.path),
                Msg("add `--append` or `--overwrite`, or choose another output"));
  }

  const char* Mode() const {
    if (output_.overwrite) return "Overwrite";
    return output_.append ? "Append" : "ErrorIfExists";
  }

  void Begin() {
    transaction_.reset();
    const table::NewTable table = DescribeNewTable(feed_.schema, output_);
    const bool is_blank = table.schema->num_fields() == 0;
    if (!base_) {
      if (is_blank) {
        throw Error(ErrorKind::kBadInput,
                    Str("the input is empty, so {} would have no columns", output_.path),
                    "give an input with a header or a schema");
      }
      transaction_.emplace(context_, catalog::DefineTable(output_.path, table));
      return;
    }
    if (is_blank && output_.append) return;
    transaction_.emplace(context_, base_);
    if (output_.overwrite &&
        (is_blank ||
         (output_.partition_by.empty() &&
          table::LacksOnlyComputed(*base_->definition(), table.schema->field_names())))) {
      transaction_->Overwrite();
    } else if (output_.overwrite) {
      transaction_->Overwrite(table.schema, table.partition_by.empty()
                                                ? base_->definition()->partition_by()
                                                : table.partition_by);
    } else if (rules_.add_columns) {
      for (const FieldPtr& field : table.schema->fields()) {
        if (!TypeOf(field->name())) transaction_->AddColumn(field);
      }
    }
    ApplySettings(output_, *transaction_);
  }

  // Shows the rules the version that a commit on top of `base` would make.
  bool Validate(const table::SnapshotPtr& base) {
    if (!rules_.validate) return false;
    transaction_->Stage();
    return rules_.validate(transaction_->Preview(base));
  }

  const Context& context_;
  Output output_;
  TableRules rules_;
  table::SnapshotPtr base_;
  Feed feed_;
  std::atomic<std::int64_t> forgotten_rows_ = 0;
  std::optional<table::Transaction> transaction_;
};

}  // namespace

void WriteFeed(const Context& context, const Feed& feed, table::Transaction& transaction,
               table::Change change) {
  const std::vector<std::size_t> boundaries = feed.FileBoundaries();
  std::vector<std::unique_ptr<table::RowWriter>> writers(feed.rows() > 0 ? boundaries.size() - 1
                                                                         : 0);
  for (auto& writer : writers) writer = transaction.NewWriter();

  Progress progress(context, "writing", feed.rows());
  ParallelFor(context, writers.size(), [&](std::size_t run, std::size_t /*worker*/) {
    for (std::size_t part = boundaries[run]; part < boundaries[run + 1]; ++part) {
      feed.read(part, [&](const BatchPtr& batch) {
        writers[run]->Write(batch, change);
        progress.Add(types::RowCount(batch));
      });
    }
    std::exchange(writers[run], nullptr)->Close();
  });
}

table::SnapshotPtr OpenTableIfPresent(const Context& context, const std::string& path) {
  if (table::SnapshotPtr found = catalog::FindTable(context, path)) return found;
  catalog::RequireWritable(path);
  // Its catalog chooses the folder, where a dropped table may have left files.
  if (catalog::IsIcebergName(path)) return nullptr;
  const auto entry = storage::For(path).Stat(path);
  if (entry && !entry->is_folder) {
    throw Error(ErrorKind::kExists, Str("{} is a file, not a Delta table", path),
                "give the table's folder");
  }
  RequirePlaceForTable(path);
  RequireOnlyLeftovers(path, path);
  return catalog::FindTable(context, path);
}

table::NewTable DescribeNewTable(const SchemaPtr& schema, const Output& output) {
  arrow::FieldVector fields;
  for (const FieldPtr& field : schema->fields()) {
    // A file that happens to hold no NULL says nothing of the rows to come.
    fields.push_back(format::Int96AsInstants(field)->WithNullable(true));
  }
  table::NewTable table{arrow::schema(std::move(fields))};
  for (const std::string& name : output.partition_by) table.partition_by.push_back(Unquote(name));
  for (const auto& [key, value] : output.properties) table.properties[key] = value;
  table.deletion_vectors = output.deletion_vectors;
  return table;
}

FieldPtr AsTableField(const FieldPtr& field, const std::string& table) {
  return catalog::AsColumnOf(table, DescribeNewTable(arrow::schema({field}), {}).schema->field(0));
}

void ApplySettings(const Output& output, table::Transaction& transaction) {
  const table::DefinitionPtr table = transaction.definition();
  if (!output.partition_by.empty() && !table->IsPartitionedBy(output.partition_by)) {
    throw Error(ErrorKind::kUsage,
                Str("{} is partitioned by ({}), not by ({})", table->path(),
                    Join(table->partition_by()), Join(output.partition_by)),
                Msg("leave out `--partition-by`"));
  }
  for (const auto& [key, value] : output.properties) transaction.SetProperty(key, value);
  if (output.deletion_vectors && *output.deletion_vectors != table->WritesDeletionVectors())
    transaction.SetDeletionVectors(*output.deletion_vectors);
}

std::unique_ptr<Sink> OpenTableSink(const Context& context, const Output& output,
                                    TableRules rules) {
  return std::make_unique<TableSink>(context, output, std::move(rules));
}

}  // namespace lakekey::io
