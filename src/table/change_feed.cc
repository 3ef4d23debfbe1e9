#include "table/change_feed.h"

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <map>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "storage/storage.h"
#include "table/row_places.h"
#include "table/table_source.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/rejects.h"

namespace lakekey::table {
namespace {

// Files whose rows all belong to one commit and, unless they are change files, to one type.
struct Piece {
  std::shared_ptr<const TableSource> files;
  const char* type = nullptr;
  std::int64_t version = 0;
  std::int64_t sequence_number = 0;
  std::int64_t time_ms = 0;
  std::map<std::string, RowBitmap> only;  // By path: the rows, where they are not the live ones.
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
      const std::string path = file->Locate(name_);
      if (storage::For(path).Stat(path)) continue;
      throw Error(ErrorKind::kNotFound,
                  Str("the changes of version {} of {} have been vacuumed: {} is gone",
                      piece.version, name_, path),
                  "start from a later version");
    }
    piece.files = std::make_shared<TableSource>(context_, table_, Sorted(std::move(files)));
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
        const auto only = piece.only.find(piece.files->data_files()[i]->path);
        const RowBitmap rows =
            only == piece.only.end() ? RowBitmap::Range(0, file.rows) : only->second;
        rows.Without(piece.files->DeletedRows(i)).AddTo(live, piece.first + file.first);
      }
    }
    return rejects().WithoutExcluded(std::move(live));
  }

  /// For a source of just these files.
  void KeepOrderOf(std::span<const FilePtr> files) {
    input_order_ = InputOrderOf(name_, files, files_);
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
        // A bad value must be reported under the number that its row has here.
        column.type = nullptr;
        stored.push_back(std::move(column));
      }
      piece.files->Prepare(stored)->Read(part - piece.first_part, [&](const BatchPtr& batch,
                                                                      RowId first) {
        std::vector<ArrayPtr> arrays;
        int next = 0;
        for (const FieldPtr& field : schema_->fields()) {
          const ScalarPtr constant = Constant(piece, field->name());
          const ArrayPtr values = constant
                                      ? Ok(arrow::MakeArrayFromScalar(*constant, batch->num_rows()))
                                      : batch->column(next++);
          arrays.push_back(Converted(values, *field, part, piece.first + first));
        }
        visit(types::MakeBatch(schema_, batch->num_rows(), std::move(arrays)), piece.first + first);
      });
    }

   private:
    ArrayPtr Converted(const ArrayPtr& values, const arrow::Field& field, std::size_t part,
                       RowId first) const {
      try {
        return source_.rejects().Convert(values, field.type(), field.name(),
                                         [&](std::int64_t i) { return first + i; });
      } catch (const types::ConversionError& error) {
        types::ThrowAtRow(source_.files_[source_.parts_[part].file], first + error.position(),
                          field.name(), error);
      }
    }

    static ScalarPtr Constant(const Piece& piece, const std::string& column) {
      if (column == kFeedVersionColumn)
        return std::make_shared<arrow::Int64Scalar>(piece.sequence_number);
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

void AddDerived(ChangeSource& source, const FileChanges& changes, const Piece& stamp) {
  const std::vector<FilePtr> added = WithChangedRows(changes.added);
  const std::vector<FilePtr> removed = WithChangedRows(changes.removed);
  std::map<std::string_view, const DataFile*> by_path;
  for (const FilePtr& file : added) by_path[file->path] = file.get();
  Piece deletes = stamp;
  Piece inserts = stamp;
  deletes.type = "delete";
  inserts.type = "insert";
  for (const FilePtr& file : removed) {
    const auto again = by_path.find(file->path);
    if (again == by_path.end()) continue;
    // Only the deletion vector changed: what one side deletes and the other does not.
    const std::int64_t rows = again->second->CountRows(source.name());
    deletes.only[file->path] = again->second->ReadDeletedRows(source.name(), rows);
    inserts.only[file->path] = file->ReadDeletedRows(source.name(), rows);
  }
  source.Add(removed, std::move(deletes));
  source.Add(added, std::move(inserts));
}

}  // namespace

std::unique_ptr<types::RowSource> OpenChanges(const Context& context, const Snapshot& last,
                                              Snapshot::Since since) {
  auto source = std::make_unique<ChangeSource>(context, last.definition());
  for (const Commit& commit : last.ReadFeed(context, since)) {
    context.CheckCancelled();
    const Piece stamp{.version = commit.version.number(),
                      .sequence_number = SequenceNumberOf(commit),
                      .time_ms = commit.time_ms.value_or(0)};
    if (commit.files.change_files.empty()) {
      AddDerived(*source, commit.files, stamp);
    } else {
      source->Add(commit.files.change_files, stamp);
    }
  }
  return source;
}

std::unique_ptr<types::RowSource> OpenAsChanges(const Context& context, const Snapshot& snapshot) {
  auto source = std::make_unique<ChangeSource>(context, snapshot.definition());
  source->Add(snapshot.files(),
              {.type = "insert",
               .version = snapshot.version().number(),
               .sequence_number = snapshot.sequence_number(),
               .time_ms = snapshot.time_ms() ? *snapshot.time_ms() : snapshot.ReadStoredTime()});
  source->KeepOrderOf(snapshot.files());
  return source;
}

std::unique_ptr<types::RowSource> OpenRowChanges(const Context& context, const DefinitionPtr& table,
                                                 const std::vector<RowChanges>& changes) {
  auto source = std::make_unique<ChangeSource>(context, table);
  for (const RowChanges& some : changes) {
    source->Add({some.file}, {.type = some.type,
                              .version = some.version.number(),
                              .sequence_number = some.sequence_number,
                              .time_ms = some.time_ms,
                              .only = {{some.file->path, some.rows}}});
  }
  return source;
}

}  // namespace lakekey::table
