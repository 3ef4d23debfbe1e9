#include "delta/tables.h"

#include <arrow/array.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <cstdlib>

#include "base/arrow_status.h"
#include "base/text.h"
#include "storage/storage.h"
#include "types/batch.h"

namespace lakekey::delta {

namespace fs = std::filesystem;

std::string PublicTables() {
  const char* chosen = std::getenv("LAKEKEY_DELTA_TABLES");
  return chosen != nullptr ? chosen : LAKEKEY_SOURCE_DIR "/../shared/delta-tables";
}

bool LacksPublicTables() {
  return std::getenv("LAKEKEY_DELTA_TABLES") == nullptr && !fs::exists(PublicTables());
}

BatchPtr MakeRows(const SchemaPtr& schema, const std::string& json) {
  return Ok(arrow::RecordBatch::FromStructArray(
      Ok(arrow::json::ArrayFromJSONString(arrow::struct_(schema->fields()), json))));
}

Rows Show(const BatchPtr& batch) {
  Rows rows;
  for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
    std::vector<std::string> values;
    values.reserve(batch->num_columns());
    for (const ArrayPtr& column : batch->columns()) {
      values.push_back(Ok(types::Decode(column->Slice(row, 1))->GetScalar(0))->ToString());
    }
    rows.push_back(Join(values, " "));
  }
  return rows;
}

Rows ReadRows(const table::TableSource& source, std::vector<std::string> columns) {
  if (columns.empty()) columns = source.column_names();
  std::vector<types::Column> wanted;
  wanted.reserve(columns.size());
  for (const std::string& name : columns) wanted.push_back({.name = name});
  const auto scan = source.Prepare(wanted);
  const RowSet live = source.LiveRows();
  Rows rows;
  for (std::size_t part = 0; part < source.parts().size(); ++part) {
    scan->ReadSome(part, live, [&](const BatchPtr& batch, auto /*rows*/) {
      Ok(batch->ValidateFull(), source.files()[source.parts()[part].file].name);
      std::ranges::move(Show(batch), std::back_inserter(rows));
    });
  }
  std::ranges::sort(rows);
  return rows;
}

std::string Failure(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return Str("{}: {}", ToString(error.kind()), error.what());
  }
  return "no error";
}

TableTest::TableTest() : folder(fs::temp_directory_path() / ("lakekey-" + NewUuid())) {
  fs::create_directory(folder);
}

TableTest::~TableTest() { fs::remove_all(folder); }

SchemaPtr TableTest::Schema() {
  return arrow::schema({arrow::field("id", arrow::int64()), arrow::field("zone", arrow::utf8())});
}

void TableTest::Create(const std::string& rows, const table::Properties& properties,
                       const std::vector<std::string>& partition_by) {
  table::Transaction transaction(context,
                                 catalog::DefineTable(path, {Schema(), partition_by, properties}));
  Write(transaction, rows);
  ASSERT_EQ(transaction.Commit({.name = "WRITE"}).outcome, Outcome::kCommitted);
}

void TableTest::Write(table::Transaction& transaction, const std::string& rows) {
  const auto writer = transaction.NewWriter();
  writer->Write(MakeRows(Schema(), rows));
  writer->Close();
}

void TableTest::Append(const std::string& rows) {
  table::Transaction transaction(context, Latest());
  Write(transaction, rows);
  ASSERT_EQ(transaction.Commit({.name = "WRITE", .blind_append = true}).outcome,
            Outcome::kCommitted);
}

void TableTest::Delete(table::Transaction& transaction, const table::Snapshot& snapshot,
                       const table::RowBitmap& ids, table::Change change) const {
  const table::TableSource source(context, snapshot);
  const auto scan = source.Prepare({{.name = "id"}});
  RowSet doomed(source.size());
  for (std::size_t part = 0; part < source.parts().size(); ++part) {
    scan->Read(part, [&](const BatchPtr& batch, RowId first) {
      const auto& values = static_cast<const arrow::Int64Array&>(*batch->column(0));
      for (std::int64_t row = 0; row < values.length(); ++row) {
        if (ids.Contains(values.Value(row))) doomed.Add(first + row);
      }
    });
  }
  transaction.Delete(source, doomed, change);
}

table::CommitResult TableTest::Delete(const table::RowBitmap& ids) {
  return table::RetryOnLostRace(context, Latest(), [&](const table::SnapshotPtr& snapshot) {
    table::Transaction transaction(context, snapshot);
    Delete(transaction, *snapshot, ids);
    return transaction.Commit({.name = "DELETE"});
  });
}

void TableTest::CommitText(const std::string& lines) const {
  const Version version = Log(path).List().commits.rbegin()->first + 1;
  ASSERT_TRUE(storage::Local().PutIfAbsent(CommitPath(path, version), lines));
}

void TableTest::Redefine(const std::function<void(Protocol&, Metadata&)>& change) const {
  const table::SnapshotPtr latest = Latest();
  const Definition& table = AsDelta(*latest->definition());
  Actions actions{.protocol = table.protocol(), .metadata = table.metadata()};
  change(*actions.protocol, *actions.metadata);
  CommitText(FormatCommit(actions));
}

Rows TableTest::Read(std::vector<std::string> columns) const {
  return ReadRows(table::TableSource(context, *Latest()), std::move(columns));
}

Rows TableTest::Changes() const {
  const table::SnapshotPtr latest = Latest();
  return ReadRows(table::TableSource(context, latest->definition(),
                                     latest->ReadCommit(latest->version()).files.change_files),
                  {"id", "zone", table::kChangeTypeColumn});
}

std::vector<std::string> TableTest::Files() const {
  std::vector<std::string> names;
  if (!fs::exists(path)) return names;
  for (const auto& entry : fs::recursive_directory_iterator(path)) {
    if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(path));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace lakekey::delta
