#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "base/text.h"
#include "format/parquet/reader.h"
#include "format/parquet/scan_prefetcher.h"
#include "format/parquet/type_notes.h"
#include "format/text/writer.h"
#include "query/table_subset.h"
#include "sql/lexer.h"
#include "storage/names.h"
#include "table/stored.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/type_facts.h"

namespace lakekey::query {
namespace {

using arrow::Type;

// The type in which DuckDB gets a column from lakekey.
TypePtr ExternalType(const TypePtr& type) {
  if (type->id() == Type::DICTIONARY) {
    return static_cast<const arrow::DictionaryType&>(*type).value_type();
  }
  if (type->id() == Type::HALF_FLOAT) return arrow::float32();
  return type->id() == Type::DECIMAL256 ? arrow::utf8() : type;
}

TableScan ExternalScan(Workspace& workspace, const TableSubset& subset) {
  arrow::FieldVector fields;
  std::vector<types::Column> all;
  for (const FieldPtr& field : subset.table().schema()->fields()) {
    const TypePtr type = ExternalType(field->type());
    fields.push_back(arrow::field(Str("c{}", fields.size()), type));
    all.push_back({.name = subset.table().columns()[all.size()],
                   .type = type->Equals(field->type()) ? nullptr : type});
  }
  fields.push_back(arrow::field("id", arrow::int64()));
  const SchemaPtr schema = arrow::schema(std::move(fields));
  const auto source = subset.input().rows;
  const auto open = [=, rows = subset.rows()](const std::vector<int>& wanted) {
    std::vector<types::Column> columns;
    arrow::FieldVector chosen;
    for (const int column : wanted) {
      if (column < std::ssize(all)) columns.push_back(all[column]);
      chosen.push_back(schema->field(column));
    }
    const std::shared_ptr<const types::Scan> scan = source->Prepare(columns);
    return [=, result = arrow::schema(chosen), id = std::ssize(all)](std::size_t index) {
      sql::ExternalTable::Batches batches;
      const types::Part& part = source->parts()[index];
      const std::int64_t count = rows->Count(part.first, part.first + part.rows);
      if (count == 0) return batches;
      const auto add = [&](const BatchPtr& batch, std::span<const RowId> ids) {
        std::vector<ArrayPtr> arrays;
        int next = 0;
        for (const int column : wanted) {
          if (column != id) {
            arrays.push_back(types::Decode(batch->column(next++)));
            continue;
          }
          arrow::Int64Builder builder;
          Ok(builder.AppendValues(ids.data(), std::ssize(ids)));
          arrays.push_back(Ok(builder.Finish()));
        }
        batches.push_back(arrow::RecordBatch::Make(result, std::ssize(ids), std::move(arrays)));
      };
      if (format::IsSparse(count, part.rows)) {
        const std::vector<RowId> ids = rows->Between(part.first, part.first + part.rows);
        add(scan->Take(index, ids), ids);
      } else {
        scan->ReadSome(index, *rows, add);
      }
      return batches;
    };
  };
  const sql::Registration registration = workspace.connection.registry().Register(
      sql::ExternalTable{schema, subset.row_count(), source->parts().size(), open});
  return {"FROM " + registration.sql(), nullptr, registration};
}

// Whether DuckDB makes the same of a column that is stored as `stored` as of one registered as
// `wanted`.
bool ReadsAlike(const arrow::DataType& stored, const arrow::DataType& wanted) {
  if (types::IsText(wanted)) return types::IsText(stored);
  if (wanted.id() != stored.id() || wanted.num_fields() != stored.num_fields()) return false;
  for (int i = 0; i < wanted.num_fields(); ++i) {
    if ((wanted.id() == Type::STRUCT && wanted.field(i)->name() != stored.field(i)->name()) ||
        !ReadsAlike(*stored.field(i)->type(), *wanted.field(i)->type())) {
      return false;
    }
  }
  return wanted.num_fields() > 0 || (wanted.Equals(stored) && wanted.id() != Type::DECIMAL256 &&
                                     wanted.id() != Type::DURATION && wanted.id() != Type::NA);
}

// The file's name for each of the table's columns, or "" for a partition column.
std::optional<std::vector<std::string>> StoredNames(const TableSubset& subset,
                                                    const types::SourceFile& file,
                                                    const std::vector<ArrayPtr>& partitions) {
  const format::ParquetReader reader(file.name);
  const arrow::FieldVector& stored = reader.schema()->fields();
  std::set<std::string> taken = {"file_index", "file_row_number", "filename"};
  for (const FieldPtr& field : stored) {
    if (field->name().empty() || !taken.insert(Lower(field->name())).second) return std::nullopt;
  }
  if (reader.rows() != file.rows || reader.has_legacy_calendar()) return std::nullopt;
  const LakeTable& table = subset.table();
  const table::SnapshotPtr& snapshot = subset.input().snapshot;
  std::vector<std::string> names(partitions.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (partitions[i]) continue;
    int at = reader.schema()->GetFieldIndex(table.columns()[i]);
    if (snapshot) {
      const table::Definition& definition = *snapshot->definition();
      const table::StoredColumns columns(reader, file.name, definition.column_mapping());
      const table::Field& field =
          definition
              .columns()[RequireName(definition.column_names(), table.columns()[i], table.name())];
      at = columns.Find(stored, field).value_or(-1);
      if (at >= 0 && !columns.HasSameMembers(*stored[at]->type(), field)) return std::nullopt;
    }
    // DuckDB cuts INT96 to microseconds.
    if (at < 0 || format::HasInt96Nanoseconds(stored[at]) ||
        !ReadsAlike(*stored[at]->type(), *table.schema()->field(static_cast<int>(i))->type())) {
      return std::nullopt;
    }
    names[i] = stored[at]->name();
  }
  return names;
}

// DuckDB's name for the type of a partition column. Null if lakekey must read the column.
const char* PartitionType(const arrow::DataType& type) {
  static const std::map<Type::type, const char*> kNames = {
      {Type::STRING, "VARCHAR"}, {Type::BOOL, "BOOLEAN"},  {Type::INT8, "TINYINT"},
      {Type::INT16, "SMALLINT"}, {Type::INT32, "INTEGER"}, {Type::INT64, "BIGINT"},
      {Type::DATE32, "DATE"}};
  return kNames.contains(type.id()) ? kNames.at(type.id()) : nullptr;
}

// An expression that has one of `values` in each file.
std::string PerFile(const std::vector<std::string>& values, const char* type) {
  if (values.size() == 1) return Str("{}::{}", values[0], type);
  // DuckDB moves a filter on one column into the scan, whose text it logs for each row group. So a
  // long list also names a second column.
  constexpr std::size_t kMaxLoggedValues = 500;
  return Str("([{}]::{}[])[file_index::BIGINT + 1{}]", Join(values), type,
             values.size() > kMaxLoggedValues ? " + 0 * file_row_number" : "");
}

std::optional<TableScan> NativeScan(Workspace& workspace, const TableSubset& subset) {
  const io::Input& input = subset.input();
  LakeTable& table = subset.table();
  const bool has_files =
      input.snapshot || (input.format == Format::kParquet && !table.path().empty());
  if (!has_files || input.untyped || subset.files().empty()) return std::nullopt;
  const bool is_subset = input.rows->files().size() == subset.files().size();
  const std::string folder = ReadableFolder(workspace.lake);
  std::vector<const types::SourceFile*> files;
  const auto native = std::make_shared<NativeFiles>();
  std::vector<std::string> paths;
  std::vector<std::string> firsts;
  std::int64_t stored_rows = 0;
  for (const std::size_t index : subset.files()) {
    files.push_back(&input.rows->files()[is_subset ? files.size() : index]);
    std::error_code missing;
    const std::string path =
        std::filesystem::canonical(storage::PhysicalPath(files.back()->name), missing).string();
    if (missing || folder.empty() || !path.starts_with(folder) ||
        path.find_first_of("*?[\\") != std::string::npos) {
      return std::nullopt;
    }
    native->paths.insert(path);
    paths.push_back(sql::QuoteText(path));
    firsts.push_back(std::to_string(files.back()->first));
    stored_rows += files.back()->rows;
  }
  // DuckDB's errors can quote a deleted row that a filter meets, and a path with partition values.
  const auto has_partition = [](const std::string& path) { return Contains(path, "="); };
  if (workspace.lake.options().confined &&
      (subset.row_count() < stored_rows ||
       (table.hides_columns() && std::ranges::any_of(paths, has_partition)))) {
    return std::nullopt;
  }

  std::vector<ArrayPtr> partitions;
  for (int i = 0; i < std::ssize(table.columns()); ++i) {
    partitions.push_back(table.PartitionValues(i));
    if (!partitions[i] || PartitionType(*partitions[i]->type()) != nullptr) continue;
    // A column that is merely constant in each file may be in the files too.
    if (!input.snapshot || !input.snapshot->definition()->partition_columns().empty())
      return std::nullopt;
    partitions[i] = nullptr;
  }
  std::vector<std::optional<std::vector<std::string>>> names(files.size());
  ParallelFor(workspace.context, files.size(), [&](std::size_t file, std::size_t /*worker*/) {
    workspace.context.CheckCancelled();
    names[file] = StoredNames(subset, *files[file], partitions);
  });
  const std::optional<std::vector<std::string>>& first = names[0];
  if (!first || std::ranges::count(names, first) != std::ssize(names)) return std::nullopt;
  native->columns = *first;

  std::vector<std::string> items;
  for (std::size_t i = 0; i < partitions.size(); ++i) {
    std::string value = "f." + sql::QuoteName((*first)[i]);
    // DuckDB takes min and max from a column's bounds, which for floats are not exact: they leave
    // out NaN, or allow for one that is not there.
    if (arrow::is_floating(table.schema()->field(static_cast<int>(i))->type()->id()))
      value += " * 1::FLOAT";
    if (partitions[i]) {
      const auto values = Map(subset.files(), [&](std::size_t file) {
        const auto text = format::ValueText(*partitions[i], static_cast<std::int64_t>(file));
        return text ? sql::QuoteText(*text) : "NULL";
      });
      value = PerFile(values, PartitionType(*partitions[i]->type()));
    }
    items.push_back(Str("{} AS c{}", value, i));
  }
  const std::string id = PerFile(firsts, "BIGINT") + " + file_row_number";
  // Most writers leave NaN out of a chunk's bounds, by which DuckDB would then skip its rows.
  std::string sql =
      Str("SELECT {}, {} AS id FROM read_parquet([{}], hive_partitioning = false, can_have_nan = "
          "true) f",
          Join(items), id, Join(paths));
  if (subset.row_count() == stored_rows) return TableScan{std::move(sql), native};
  const sql::Registration live = workspace.connection.registry().Register(subset.rows());
  return TableScan{Str("{} WHERE lakekey_has({}, {})", sql, live.sql(), id), native, live};
}

}  // namespace

std::string ReadableFolder(const Lake& lake) {
  if (!lake.options().confined) return "/";
  std::error_code remote;
  const std::filesystem::path folder = std::filesystem::canonical(lake.options().path, remote);
  return remote ? "" : (folder / "").string();
}

TableScan TableSubset::PlanScan() const {
  const bool is_ours = is_picked_ || workspace_.context.stress().spill;
  auto scan = is_ours ? std::nullopt : NativeScan(workspace_, *this);
  return scan ? std::move(*scan) : ExternalScan(workspace_, *this);
}

}  // namespace lakekey::query
