#include "apps/server/pgwire/rows.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/error.h"
#include "io/postgres_copy.h"
#include "types/memory_source.h"

namespace lakekey::serve {
namespace {

// One column's values in binary, one after another.
class BinaryValues {
 public:
  BinaryValues(const Column& column, const FieldPtr& field, const ArrayPtr& array)
      : column_(column), array_(array) {
    const ArrayPtr plain = column.is_array ? Ok(lists().Flatten()) : array;
    const FieldPtr& of = column.is_array ? field->type()->field(0) : field;
    try {
      bytes_ = io::EncodeCopyRows(
          *arrow::RecordBatch::Make(arrow::schema({of}), plain->length(), {plain}), {false});
    } catch (const io::UnfitValue& unfit) {
      throw PgError(PgError::kBadValue, Str("a value of {} {}", column.name, unfit.problem),
                    "cast or replace it in the query");
    }
  }

  void AppendNext(bool is_binary, std::string& out) {
    const auto value = column_.is_array ? NextArray() : NextPlain();
    if (!value || is_binary || (column_.type->layout == Layout::kText && !column_.is_array)) {
      return AppendValue(out, value);
    }
    AppendValue(out, column_.is_array ? ArrayText(ElementsOf(*column_.type, *value))
                                      : ToText(*column_.type, *value));
  }

 private:
  const arrow::ListArray& lists() const { return static_cast<const arrow::ListArray&>(*array_); }

  // COPY puts the number of fields before each row.
  std::optional<std::string_view> NextPlain() {
    MessageReader fields(std::string_view(bytes_).substr(used_ + 2));
    const auto value = fields.Value();
    used_ = bytes_.size() - fields.rest().size();
    return value;
  }

  std::optional<std::string_view> NextArray() {
    const std::int64_t row = row_++;
    if (array_->IsNull(row)) return std::nullopt;
    const std::int32_t length = lists().value_length(row);
    Message elements;
    bool has_nulls = false;
    for (std::int32_t i = 0; i < length; ++i) {
      const auto value = NextPlain();
      has_nulls |= !value;
      AppendValue(elements.body, value);
    }
    Message head;
    head.Int32(length > 0 ? 1 : 0).Int32(has_nulls ? 1 : 0).Int32(column_.type->oid);
    if (length > 0) head.Int32(length).Int32(1);
    return made_ = head.body + elements.body;
  }

  const Column& column_;
  ArrayPtr array_;
  std::string bytes_;
  std::size_t used_ = 0;
  std::int64_t row_ = 0;
  std::string made_;
};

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
    message.Text(column.name).Int32(0).Int16(0).Int32(column.oid());
    message.Int16(column.is_array ? -1 : column.type->bytes).Int32(column.modifier);
    message.Int16(formats.IsBinary(i) ? 1 : 0);
  }
  return message;
}

Rows::Rows(std::shared_ptr<const types::RowSource> source) : source_(std::move(source)) {
  std::vector<types::Column> all;
  for (const std::string& name : source_->column_names()) all.push_back({name});
  scan_ = source_->Prepare(all);
  columns_ = ColumnsOf(*scan_->schema());
}

std::shared_ptr<Rows> Rows::Of(const std::vector<std::string>& names,
                               const std::vector<std::vector<std::string>>& rows) {
  arrow::FieldVector fields;
  std::vector<ArrayPtr> arrays;
  for (const std::string& name : names) {
    arrow::StringBuilder texts;
    for (const auto& row : rows) Ok(texts.Append(row[fields.size()]));
    fields.push_back(arrow::field(name, arrow::utf8()));
    arrays.push_back(Ok(texts.Finish()));
  }
  const SchemaPtr schema = arrow::schema(fields);
  return std::make_shared<Rows>(types::OpenBatches(
      "the result", schema, {arrow::RecordBatch::Make(schema, std::ssize(rows), arrays)}));
}

BatchPtr Rows::Next(std::int64_t most) {
  constexpr std::int64_t kRowsAtOnce = 4096;
  while (batches_.empty()) {
    scan_->Read(next_part_++, [&](const BatchPtr& batch, RowId) { batches_.push_back(batch); });
  }
  BatchPtr some = batches_.front()->Slice(0, std::min(most, kRowsAtOnce));
  batches_.front() = batches_.front()->Slice(some->num_rows());
  if (batches_.front()->num_rows() == 0) batches_.pop_front();
  done_ += some->num_rows();
  return some;
}

void Rows::Send(std::int64_t count, const Formats& formats, Channel& channel) {
  formats.RequireFit(columns_.size());
  Message row{'D'};
  while (count > 0) {
    const BatchPtr batch = Next(count);
    count -= batch->num_rows();
    std::vector<BinaryValues> values;
    for (int i = 0; i < batch->num_columns(); ++i) {
      values.emplace_back(columns_[i], batch->schema()->field(i), batch->column(i));
    }
    for (std::int64_t done = 0; done < batch->num_rows(); ++done) {
      row.body.clear();
      row.Int16(static_cast<std::int16_t>(values.size()));
      for (std::size_t i = 0; i < values.size(); ++i) {
        values[i].AppendNext(formats.IsBinary(i), row.body);
      }
      channel.Send(row);
    }
  }
}

void Rows::Skip(std::int64_t count) {
  while (count > 0) count -= Next(count)->num_rows();
}

}  // namespace lakekey::serve
