#include "apply/kept_segments.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <filesystem>
#include <set>

#include "apply/maintenance.h"
#include "apply/side_tables.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "keys/projection.h"
#include "storage/storage.h"
#include "table/table_source.h"
#include "table/transaction.h"
#include "types/batch.h"

namespace lakekey::apply {
namespace {

constexpr const char* kSegmentNumberColumn = "number";
constexpr const char* kSegmentBytesColumn = "bytes";

RowSet RowsOfSegments(const Context& context, const table::TableSource& rows,
                      const std::set<std::int64_t>& numbers) {
  RowSet found(rows.size());
  keys::Projection(context, rows, {{kSegmentNumberColumn}})
      .ForEach(rows.LiveRows(), "reading the record of files",
               [&](const BatchPtr& batch, RowIds ids) {
                 const auto& values = static_cast<const arrow::Int64Array&>(*batch->column(0));
                 for (std::int64_t i = 0; i < values.length(); ++i) {
                   if (numbers.contains(values.Value(i))) found.Add(ids[i]);
                 }
               });
  return found;
}

void PutSegmentsBack(const Context& context, const std::string& table,
                     const table::TableSource& rows, const std::set<std::int64_t>& numbers) {
  keys::Projection(context, rows, {{kSegmentNumberColumn}, {kSegmentBytesColumn}})
      .ForEach(RowsOfSegments(context, rows, numbers), "restoring the record of files",
               [&](const BatchPtr& batch, RowIds /*ids*/) {
                 const auto& values = static_cast<const arrow::Int64Array&>(*batch->column(0));
                 const ArrayPtr bytes = types::Decode(batch->column(1));
                 for (std::int64_t i = 0; i < values.length(); ++i) {
                   storage::For(table).Put(
                       table::Segments::PathOf(table, values.Value(i)),
                       static_cast<const arrow::BinaryArray&>(*bytes).GetView(i),
                       storage::Durability::kDurable);
                 }
               });
}

// Nothing if the newest cannot be read.
std::optional<std::set<std::int64_t>> SegmentsBelow(const std::string& table, std::int64_t number) {
  try {
    std::set<std::int64_t> numbers;
    for (const std::string& name : table::Segments(table, number, {}).FileNames())
      numbers.insert(*table::Segments::NumberOf(name));
    return numbers;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConflict) throw;
    return std::nullopt;
  }
}

void KeepSegment(const Context& context, const std::string& name, std::int64_t number,
                 std::string content) {
  const SchemaPtr schema = arrow::schema(
      {{kSegmentNumberColumn, arrow::int64()}, {kSegmentBytesColumn, arrow::binary()}});
  const arrow::BinaryScalar bytes(std::move(content));
  const BatchPtr row =
      types::MakeBatch(schema, 1,
                       {Ok(arrow::MakeArrayFromScalar(arrow::Int64Scalar(number), 1)),
                        Ok(arrow::MakeArrayFromScalar(bytes, 1))});
  const auto append = [&](const table::SnapshotPtr& base) {
    std::optional<table::Transaction> transaction;
    if (base) {
      transaction.emplace(context, base);
    } else {
      transaction.emplace(
          context, catalog::DefineTable(name, {.schema = schema,
                                               .properties = {{"lakekey.files.version", "1"}},
                                               .keeps_statistics = false}));
    }
    const auto writer = transaction->NewWriter();
    writer->Write(row);
    writer->Close();
    return transaction->Commit({.name = "WRITE", .blind_append = true});
  };
  const table::SnapshotPtr kept =
      table::RetryOnLostRace(context, catalog::FindTable(context, name), append).snapshot;
  const auto groups = PlanCompaction(*kept, kept->definition()->TargetFileBytes(), false);
  if (groups.empty()) return;
  table::Transaction compaction(context, kept);
  for (const auto& group : groups) compaction.Compact(group);
  compaction.Commit({.name = "OPTIMIZE"});
}

}  // namespace

std::int64_t WriteSegment(const Context& context, const table::Segments& segments,
                          const std::string& table, const table::KeyValues& changes) {
  const auto name = SegmentTableOf(table);
  if (!name) return segments.Write(table, changes);
  // A table has no folder before its catalog knows of it. The next run copies the segment there.
  const bool has_folder = catalog::IsTable(table);
  const std::string folder =
      has_folder ? table : storage::JoinPath(context.temp_dir(), "lakekey-" + NewUuid());
  const std::int64_t number = segments.Write(folder, changes);
  std::string content = storage::For(folder).ReadAll(table::Segments::PathOf(folder, number));
  if (std::error_code ignored; !has_folder) std::filesystem::remove_all(folder, ignored);
  KeepSegment(context, *name, number, std::move(content));
  return number;
}

void RecoverSegments(const Context& context, const std::string& table, std::int64_t number) {
  const auto name = SegmentTableOf(table);
  if (!name) return;
  const auto is_there = [&](std::int64_t each) {
    return storage::For(table).Stat(table::Segments::PathOf(table, each)).has_value();
  };
  auto numbers = SegmentsBelow(table, number);
  if (numbers && std::ranges::all_of(*numbers, is_there)) return;
  const table::SnapshotPtr kept = catalog::FindTable(context, *name);
  if (!kept) return;
  const table::TableSource rows(context, *kept);
  PutSegmentsBack(context, table, rows, {number});
  numbers = SegmentsBelow(table, number);
  if (numbers) PutSegmentsBack(context, table, rows, *numbers);
}

void ForgetSegments(const Context& context, const std::string& table,
                    const std::vector<std::int64_t>& numbers) {
  const auto name = SegmentTableOf(table);
  const table::SnapshotPtr kept =
      name && !numbers.empty() ? catalog::FindTable(context, *name) : nullptr;
  if (!kept) return;
  table::RetryOnLostRace(context, kept, [&](const table::SnapshotPtr& base) {
    const table::TableSource rows(context, *base);
    table::Transaction transaction(context, base);
    transaction.Delete(rows, RowsOfSegments(context, rows, {numbers.begin(), numbers.end()}));
    return transaction.Commit({.name = "DELETE"});
  });
}

}  // namespace lakekey::apply
