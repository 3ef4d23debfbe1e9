#include "delta/change_feed.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <map>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "delta/commit_series.h"
#include "delta/deletion_vector.h"
#include "delta/table_source.h"
#include "storage/storage.h"
#include "types/batch.h"
#include "types/convert.h"

namespace lakekey::delta {
namespace {

// Files whose rows all belong to one commit and, unless they are change files, to one type.
struct Piece {
  std::shared_ptr<const TableSource> files;
  const char* type = nullptr;
  Version version = 0;
  std::int64_t time_ms = 0;
  std::map<std::string, Positions> only;  // By path: the rows, where they are not the live ones.
  RowId first = 0;
  std::size_t first_part = 0;
};

class ChangeSource final : public types::RowSource {
 public:
  ChangeSource(const Context& context, DefinitionPtr table)
      : context_(context), table_(std::move(table)) {
    name_ = table_->path();
    column_names_ = table_->column_names();
    for (const char* name : {kFeedTypeColumn, kFeedVersionColumn, kFeedTimeColumn}) {
      if (FindName(column_names_, name)) {
        throw Error(ErrorKind::kUnsupported,
                    Str("{} has a column {}, which a change feed needs for itself", name_, name),
                    "rename that column");
      }
      column_names_.emplace_back(name);
    }
  }

  void Add(std::vector<FilePtr> files, Piece piece) {
    if (files.empty()) return;
    for (const FilePtr& file : files) {
      const std::string path = ResolvePath(name_, file->path);
      if (storage::For(path).Stat(path)) continue;
      throw Error(ErrorKind::kNotFound,
                  Str("the changes of version {} of {} have been vacuumed: {} is gone",
                      piece.version, name_, path),
                  "start from a later version");
    }
    piece.files = std::make_shared<TableSource>(context_, table_, std::move(files));
    piece.first = size();
    piece.first_part = parts_.size();
    std::vector<std::vector<std::int64_t>> part_rows(piece.files->files().size());
    for (const types::Part& part : piece.files->parts()) part_rows[part.file].push_back(part.rows);
    for (std::size_t i = 0; i < part_rows.size(); ++i)
      AddFile(piece.files->files()[i].name, part_rows[i]);
    if (parts_.size() > piece.first_part) pieces_.push_back(std::move(piece));
  }

  RowSet LiveRows() const override {
    RowSet live(size());
    for (const Piece& piece : pieces_) {
      for (std::size_t i = 0; i < piece.files->files().size(); ++i) {
        const types::SourceFile& file = piece.files->files()[i];
        const auto only = piece.only.find(piece.files->add_files()[i]->path);
        Positions rows = only == piece.only.end() ? Positions::Range(0, file.rows) : only->second;
        rows.RemoveAll(piece.files->DeletedRows(i));
        rows.ForEachBlock([&](std::span<const std::int64_t> positions) {
          for (const std::int64_t position : positions)
            live.AddAlone(piece.first + file.first + position);
        });
      }
    }
    return live;
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return std::make_unique<ChangeScan>(*this, columns);
  }

 private:
  class ChangeScan final : public types::Scan {
   public:
    ChangeScan(const ChangeSource& source, std::vector<types::Column> columns)
        : source_(source), columns_(std::move(columns)) {
      arrow::FieldVector fields;
      for (const types::Column& column : columns_) {
        const ScalarPtr constant = Constant({.type = ""}, column.name);
        const FieldPtr field = constant ? arrow::field(column.name, constant->type)
                                        : source.table_->schema()->GetFieldByName(column.name);
        fields.push_back(column.type ? field->WithType(column.type) : field);
      }
      schema_ = arrow::schema(std::move(fields));
    }

    const SchemaPtr& schema() const override { return schema_; }

    void Read(std::size_t part, const types::BatchVisitor& visit) const override {
      const Piece& piece =
          *(std::ranges::upper_bound(source_.pieces_, part, {}, &Piece::first_part) - 1);
      std::vector<types::Column> stored;
      for (types::Column column : columns_) {
        if (Constant(piece, column.name)) continue;
        if (column.name == kFeedTypeColumn) column.name = kChangeTypeColumn;
        stored.push_back(std::move(column));
      }
      piece.files->Prepare(stored)->Read(part - piece.first_part, [&](const BatchPtr& batch,
                                                                      RowId first) {
        std::vector<ArrayPtr> arrays;
        int next = 0;
        for (const FieldPtr& field : schema_->fields()) {
          const ScalarPtr constant = Constant(piece, field->name());
          arrays.push_back(constant ? types::Convert(Ok(arrow::MakeArrayFromScalar(
                                                         *constant, batch->num_rows())),
                                                     field->type())
                                    : batch->column(next++));
        }
        visit(types::MakeBatch(schema_, batch->num_rows(), std::move(arrays)), piece.first + first);
      });
    }

   private:
    using ScalarPtr = std::shared_ptr<arrow::Scalar>;

    static ScalarPtr Constant(const Piece& piece, const std::string& column) {
      if (column == kFeedVersionColumn) return std::make_shared<arrow::Int64Scalar>(piece.version);
      if (column == kFeedTimeColumn) {
        return std::make_shared<arrow::TimestampScalar>(
            std::clamp<std::int64_t>(piece.time_ms, 0, INT64_MAX / 1000) * 1000,
            arrow::TimeUnit::MICRO, "UTC");
      }
      if (column != kFeedTypeColumn || piece.type == nullptr) return nullptr;
      return std::make_shared<arrow::StringScalar>(piece.type);
    }

    const ChangeSource& source_;
    std::vector<types::Column> columns_;
    SchemaPtr schema_;
  };

  const Context& context_;
  DefinitionPtr table_;
  std::vector<Piece> pieces_;
};

// Spark may rewrite files in a merge that changes nothing, and then writes no change files.
bool IsIdleMerge(const Actions& actions) {
  return actions.info && actions.info->operation == "MERGE" &&
         std::ranges::all_of(
             std::array{"numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"},
             [&](const char* name) {
               const auto found = actions.info->metrics.find(name);
               return found != actions.info->metrics.end() && found->second == "0";
             });
}

// The files as the version before held them, since a remove need not repeat their partition.
std::vector<FilePtr> RemovedFiles(const Definition& table, const Commit& commit) {
  std::vector<FilePtr> files;
  std::map<std::string, FilePtr> before;
  for (const RemoveFile& remove : commit.actions.removes) {
    if (!remove.data_change) continue;
    files.push_back(remove.file);
    if (remove.file->partition_values.size() >= table.partition_columns().size()) continue;
    if (before.empty()) {
      const SnapshotPtr earlier = Snapshot::Open(table.path(), commit.version - 1);
      for (const FilePtr& file : earlier->files()) before[file->path] = file;
    }
    if (before.contains(remove.file->path)) files.back() = before[remove.file->path];
  }
  return files;
}

void AddDerived(ChangeSource& source, const Definition& table, const Commit& commit,
                const Piece& stamp) {
  std::vector<FilePtr> added;
  std::ranges::copy_if(commit.actions.adds, std::back_inserter(added), &AddFile::data_change);
  const std::vector<FilePtr> removed = RemovedFiles(table, commit);
  std::map<std::string_view, const AddFile*> by_path;
  for (const FilePtr& file : added) by_path[file->path] = file.get();
  Piece deletes = stamp;
  Piece inserts = stamp;
  deletes.type = "delete";
  inserts.type = "insert";
  for (const FilePtr& file : removed) {
    const auto again = by_path.find(file->path);
    if (again == by_path.end()) continue;
    // Only the deletion vector changed: what one side deletes and the other does not.
    const std::int64_t rows = CountRows(table.path(), *again->second);
    deletes.only[file->path] = ReadDeletedRows(table.path(), *again->second, rows);
    inserts.only[file->path] = ReadDeletedRows(table.path(), *file, rows);
  }
  source.Add(removed, std::move(deletes));
  source.Add(added, std::move(inserts));
}

void RequireSameLayout(const Definition& table, const Commit& commit) {
  const auto& metadata = commit.actions.metadata;
  if (!metadata || commit.version == 0) return;
  const Definition then(table.path(), table.protocol(), *metadata,
                        CommitPath(table.path(), commit.version));
  const auto partitions = [](const Definition& definition) {
    std::vector<std::string> names;
    for (const std::size_t i : definition.partition_columns())
      names.push_back(definition.columns()[i].physical_name);
    return names;
  };
  if (partitions(then) == partitions(table)) return;
  throw Error(ErrorKind::kUnsupported,
              Str("{} has been partitioned anew since version {}", table.path(), commit.version),
              "start from a later version");
}

std::int64_t TimeOf(const Definition& table, const Commit& commit, std::int64_t modified_ms) {
  const auto& info = commit.actions.info;
  return table.HasInCommitTimestamps() && info ? info->in_commit_timestamp_ms.value_or(modified_ms)
                                               : modified_ms;
}

}  // namespace

std::unique_ptr<types::RowSource> OpenChanges(const Context& context, const Snapshot& last,
                                              Version first) {
  const Definition& table = *last.definition();
  auto source = std::make_unique<ChangeSource>(context, last.definition());
  const LogListing log = ListLog(table.path(), first);
  CommitSeries commits(table.path(), first, last.version());
  for (Version version = first; version <= last.version(); ++version) {
    context.CheckCancelled();
    if (!log.commits.contains(version)) {
      throw Error(ErrorKind::kNotFound,
                  Str("version {} of {} has been cleaned out of its log", version, table.path()),
                  "start from a later version");
    }
    const Commit commit = commits.Next();
    RequireSameLayout(table, commit);
    const Piece stamp{.version = version,
                      .time_ms = TimeOf(table, commit, log.commits.at(version))};
    if (!commit.actions.change_files.empty()) {
      source->Add(commit.actions.change_files, stamp);
    } else if (!IsIdleMerge(commit.actions)) {
      AddDerived(*source, table, commit, stamp);
    }
  }
  return source;
}

std::unique_ptr<types::RowSource> OpenAsChanges(const Context& context, const Snapshot& snapshot) {
  auto source = std::make_unique<ChangeSource>(context, snapshot.definition());
  const auto commit =
      storage::For(snapshot.path()).Stat(CommitPath(snapshot.path(), snapshot.version()));
  source->Add(
      snapshot.files(),
      {.type = "insert",
       .version = snapshot.version(),
       .time_ms = snapshot.in_commit_timestamp_ms().value_or(commit ? commit->modified_ms : 0)});
  return source;
}

}  // namespace lakekey::delta
