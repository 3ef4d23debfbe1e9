#include "query/spool.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/decimal.h>

#include <map>
#include <set>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "storage/spill_file.h"
#include "types/batch.h"
#include "types/memory_source.h"

namespace lakekey::query {
namespace {

constexpr std::int64_t kPartRows = 65'536;
constexpr std::int64_t kPartBytes = 8 << 20;
constexpr int kShareOfMemory = 8;

SchemaPtr PlainSchema(const arrow::Schema& schema, const std::vector<std::string>& names) {
  arrow::FieldVector fields;
  for (const FieldPtr& field : schema.fields()) {
    TypePtr type = field->type();
    if (type->id() == arrow::Type::DICTIONARY) {
      type = static_cast<const arrow::DictionaryType&>(*type).value_type();
    }
    fields.push_back(arrow::field(names[fields.size()], type));
  }
  return arrow::schema(std::move(fields));
}

SchemaPtr Narrowed(SchemaPtr schema, const std::vector<bool>& to_int64) {
  for (int i = 0; i < schema->num_fields(); ++i) {
    if (to_int64[i]) schema = Ok(schema->SetField(i, schema->field(i)->WithType(arrow::int64())));
  }
  return schema;
}

std::vector<bool> Hugeints(const sql::Statement& statement) {
  std::vector<bool> found(statement.schema()->num_fields());
  for (std::size_t i = 0; i < found.size(); ++i) found[i] = statement.IsHugeint(i);
  return found;
}

bool FitsInt64(const arrow::Array& array) {
  const auto& values = static_cast<const arrow::Decimal128Array&>(array);
  for (std::int64_t i = 0; i < values.length(); ++i) {
    const arrow::Decimal128 value(values.GetValue(i));
    if (values.IsValid(i) &&
        value != arrow::Decimal128(static_cast<std::int64_t>(value.low_bits())))
      return false;
  }
  return true;
}

class Parts {
 public:
  explicit Parts(const Context& context) : context_(context) {}

  void Add(const BatchPtr& batch) {
    rows_.push_back(batch->num_rows());
    held_bytes_ += types::ByteCount(batch);
    if (held_bytes_ <= context_.memory_limit_bytes() / kShareOfMemory && !context_.stress().spill) {
      parts_.push_back({batch});
      return;
    }
    if (!file_) file_.emplace(context_);
    const auto sink = Ok(arrow::io::BufferOutputStream::Create());
    Ok(arrow::ipc::WriteRecordBatchStream({batch}, arrow::ipc::IpcWriteOptions::Defaults(),
                                          sink.get()));
    const auto bytes = Ok(sink->Finish());
    parts_.push_back({nullptr, file_->Append(std::string_view(*bytes)), bytes->size()});
  }

  BatchPtr Load(std::size_t index) const {
    const Part& part = parts_[index];
    if (!file_ || part.batch) return part.batch;
    const std::shared_ptr<arrow::Buffer> bytes = Ok(arrow::AllocateBuffer(part.bytes));
    file_->ReadAt(part.offset, part.bytes, bytes->mutable_data_as<char>());
    arrow::io::BufferReader stream(bytes);
    return Ok(Ok(arrow::ipc::RecordBatchStreamReader::Open(&stream))->Next());
  }

  const std::vector<std::int64_t>& rows() const { return rows_; }

 private:
  struct Part {
    BatchPtr batch;
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
  };

  const Context& context_;
  std::vector<Part> parts_;
  std::vector<std::int64_t> rows_;
  std::int64_t held_bytes_ = 0;
  std::optional<storage::SpillFile> file_;
};

}  // namespace

std::vector<std::string> DistinctNames(std::vector<std::string> names) {
  std::set<std::string> taken;
  std::map<std::string, int> suffixes;
  for (std::string& name : names) {
    const std::string given = name;
    while (!taken.insert(Lower(name)).second) name = Str("{}_{}", given, ++suffixes[Lower(given)]);
  }
  return names;
}

SchemaPtr ResultSchema(const sql::Statement& statement) {
  const arrow::Schema& schema = *statement.schema();
  return Narrowed(PlainSchema(schema, DistinctNames(schema.field_names())), Hugeints(statement));
}

Spooled Spool(const Context& context, const sql::Statement& statement,
              const std::vector<std::string>& names, std::optional<std::int64_t> max_rows) {
  const SchemaPtr schema = PlainSchema(*statement.schema(), names);
  const auto parts = std::make_shared<Parts>(context);
  std::vector<bool> fits = Hugeints(statement);
  std::vector<BatchPtr> pending;
  std::int64_t pending_rows = 0;
  std::int64_t pending_bytes = 0;
  const auto flush = [&] {
    if (pending_rows > 0) parts->Add(types::Concatenate(schema, pending));
    pending.clear();
    pending_rows = pending_bytes = 0;
  };
  Spooled result;
  std::int64_t room = max_rows.value_or(std::numeric_limits<std::int64_t>::max());
  statement.Run([&](const BatchPtr& whole) {
    result.truncated = whole->num_rows() > room;
    const BatchPtr batch = whole->Slice(0, room);
    room -= batch->num_rows();
    std::vector<ArrayPtr> columns;
    for (const ArrayPtr& column : batch->columns()) {
      if (fits[columns.size()]) fits[columns.size()] = FitsInt64(*column);
      columns.push_back(types::Decode(column));
    }
    pending.push_back(arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns)));
    pending_rows += batch->num_rows();
    pending_bytes += types::ByteCount(batch);
    if (pending_rows >= kPartRows || pending_bytes >= kPartBytes) flush();
    return !result.truncated;
  });
  flush();
  result.input.rows = types::OpenParts("the query's result", Narrowed(schema, fits), parts->rows(),
                                       [parts](std::size_t part) { return parts->Load(part); });
  return result;
}

}  // namespace lakekey::query
