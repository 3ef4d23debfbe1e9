#include "apps/server/pgwire/rows.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "types/batch.h"
#include "types/memory_source.h"

namespace lakekey::serve {
namespace {

constexpr const char* kResultName = "the result";

std::unique_ptr<types::Scan> ScanOfAll(const types::RowSource& source) {
  return source.Prepare(
      Map(source.column_names(), [](const auto& name) { return types::Column{name}; }));
}

}  // namespace

void Formats::RequireFit(std::size_t count) const {
  if (codes.size() > 1 && codes.size() != count) {
    throw PgError(PgError::kProtocol,
                  Str("there are {} formats for {} values", codes.size(), count));
  }
}

Message RowDescription(const std::vector<Column>& columns, const Formats& formats) {
  constexpr std::size_t kMaxColumns = 32'767;
  if (columns.size() > kMaxColumns) {
    throw PgError(PgError::kLimit, Str("the result has over {} columns", kMaxColumns),
                  "choose fewer");
  }
  formats.RequireFit(columns.size());
  Message message{'T'};
  message.Int16(static_cast<std::int16_t>(columns.size()));
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    const sql::postgres::Type& type = column.type;
    message.Text(column.name).Int32(0).Int16(0).Int32(type.oid());
    message.Int16(type.is_array ? -1 : type.info().bytes).Int32(type.modifier);
    message.Int16(formats.IsBinary(i) ? 1 : 0);
  }
  return message;
}

void RowBlock::AppendMessages(char type, std::string& out, std::string_view prefix) const {
  // The type, room for the length, and the number of fields.
  std::string head = {type, 0, 0, 0, 0};
  AppendInteger(head, static_cast<std::int16_t>(columns.size()));
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::size_t length_at = out.size() + 1;
    out += head;
    if (row == 0) out.insert(length_at + 4, prefix);
    for (const ValueWriter& column : columns) column.AppendField(row, out);
    StoreLength(out, length_at, out.size() - length_at);
  }
}

Rows::Rows(std::shared_ptr<const types::RowSource> source, std::vector<Column> columns)
    : source_(std::move(source)), scan_(ScanOfAll(*source_)), columns_(std::move(columns)) {
  Require(scan_->schema()->num_fields() >= std::ssize(columns_), "DuckDB gives every column");
}

std::shared_ptr<Rows> Rows::Of(std::vector<Column> columns,
                               const std::vector<std::vector<std::string>>& rows) {
  arrow::FieldVector fields;
  std::vector<ArrayPtr> arrays;
  for (const Column& column : columns) {
    arrow::StringBuilder texts;
    for (const auto& row : rows) Ok(texts.Append(row[fields.size()]));
    fields.push_back(arrow::field(column.name, arrow::utf8()));
    arrays.push_back(Ok(texts.Finish()));
  }
  const SchemaPtr schema = arrow::schema(fields);
  return std::make_shared<Rows>(
      types::OpenBatches(kResultName, schema,
                         {arrow::RecordBatch::Make(schema, std::ssize(rows), arrays)}),
      std::move(columns));
}

BatchPtr Rows::Next(std::int64_t most) {
  constexpr std::int64_t kRowsAtOnce = 2048;
  while (batches_.empty()) {
    scan_->Read(next_part_++, [&](const BatchPtr& batch, RowId) { batches_.push_back(batch); });
  }
  BatchPtr some = batches_.front()->Slice(0, std::min(most, kRowsAtOnce));
  batches_.front() = batches_.front()->Slice(some->num_rows());
  if (batches_.front()->num_rows() == 0) batches_.pop_front();
  done_ += some->num_rows();
  return some;
}

RowBlock Rows::Take(std::int64_t most, const Formats& formats, const Zone& zone) {
  formats.RequireFit(columns_.size());
  const BatchPtr batch = Next(most);
  RowBlock block{batch->num_rows()};
  for (int i = 0; i < std::ssize(columns_); ++i) {
    block.columns.emplace_back(columns_[i], batch->column(i), formats.IsBinary(i), zone);
  }
  return block;
}

void Rows::Skip(std::int64_t count) {
  while (count > 0) count -= Next(count)->num_rows();
}

std::optional<std::string> PackRows(const types::RowSource& rows, std::size_t max_bytes) {
  // Few values take less than four bytes.
  if (4 * rows.size() * rows.column_names().size() > max_bytes) return std::nullopt;
  const std::unique_ptr<types::Scan> scan = ScanOfAll(rows);
  const auto sink = Ok(arrow::io::BufferOutputStream::Create());
  const auto writer = Ok(arrow::ipc::MakeStreamWriter(sink, scan->schema()));
  for (std::size_t part = 0; part < rows.parts().size(); ++part) {
    scan->Read(part, [&](const BatchPtr& batch, RowId) {
      Ok(writer->WriteRecordBatch(*types::Concatenate(scan->schema(), {&batch, 1})));
    });
    if (std::cmp_greater(Ok(sink->Tell()), max_bytes)) return std::nullopt;
  }
  Ok(writer->Close());
  return Ok(sink->Finish())->ToString();
}

std::shared_ptr<const types::RowSource> UnpackRows(std::string bytes) {
  arrow::io::BufferReader stream(arrow::Buffer::FromString(std::move(bytes)));
  arrow::ipc::IpcReadOptions options;
  options.use_threads = false;
  const auto reader = Ok(arrow::ipc::RecordBatchStreamReader::Open(&stream, options));
  return types::OpenBatches(kResultName, reader->schema(), Ok(reader->ToRecordBatches()));
}

}  // namespace lakekey::serve
