#include "keys/computed_source.h"

#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "types/batch.h"
#include "types/convert.h"

namespace lakekey::keys {
namespace {

class ComputedScan final : public types::Scan {
 public:
  ComputedScan(const Context& context, const types::RowSource& source,
               const std::map<std::string, Computed>& computed,
               const std::vector<types::Column>& columns) {
    std::vector<Term> terms;
    for (const types::Column& column : columns) {
      const auto found = computed.find(column.name);
      makers_.push_back(found != computed.end() && found->second.make ? &found->second : nullptr);
      if (makers_.back() != nullptr) continue;
      terms.push_back(found != computed.end() ? found->second.term
                                              : Term{column.name, column.view});
      if (column.type) terms.back().type = column.type;
    }
    terms_.emplace(context, source, terms);
    arrow::FieldVector fields;
    int next = 0;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      fields.push_back(makers_[i] == nullptr
                           ? terms_->schema()->field(next++)->WithName(columns[i].name)
                           : arrow::field(columns[i].name, columns[i].type
                                                               ? columns[i].type
                                                               : makers_[i]->make({})->type()));
    }
    schema_ = arrow::schema(std::move(fields));
  }

  const SchemaPtr& schema() const override { return schema_; }

  void Read(std::size_t part, const types::BatchVisitor& visit) const override {
    const types::Part& range = terms_->source().parts()[part];
    RowSet all(terms_->source().size());
    all.AddRange(range.first, range.first + range.rows);
    ReadSome(part, all, [&](const BatchPtr& batch, RowIds rows) { visit(batch, rows.front()); });
  }
  void ReadSome(std::size_t part, const RowSet& wanted,
                const types::RowsVisitor& visit) const override {
    terms_->ReadPart(part, wanted, [&](const BatchPtr& batch, RowIds rows) {
      visit(Complete(batch, rows), rows);
    });
  }
  BatchPtr Take(std::size_t /*part*/, RowIds rows) const override {
    return Complete(terms_->Take(rows), rows);
  }

 private:
  BatchPtr Complete(const BatchPtr& batch, RowIds rows) const {
    std::vector<ArrayPtr> columns;
    int next = 0;
    for (const Computed* maker : makers_) {
      const TypePtr& type = schema_->field(static_cast<int>(columns.size()))->type();
      columns.push_back(maker == nullptr ? batch->column(next++)
                                         : types::Convert(maker->make(rows), type));
    }
    return types::MakeBatch(schema_, std::ssize(rows), std::move(columns));
  }

  std::vector<const Computed*> makers_;
  std::optional<Projection> terms_;
  SchemaPtr schema_;
};

class ComputedSource final : public types::RowSource {
 public:
  ComputedSource(const Context& context, std::shared_ptr<const RowSource> source,
                 std::map<std::string, Computed> columns)
      : RowSource(*source),
        context_(context),
        source_(std::move(source)),
        columns_(std::move(columns)) {
    for (const auto& [name, column] : columns_) {
      if (std::ranges::count(column_names_, name) == 0) column_names_.push_back(name);
    }
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return std::make_unique<ComputedScan>(context_, *source_, columns_, columns);
  }
  RowSet LiveRows() const override { return source_->LiveRows(); }
  std::int64_t LineOf(RowId row) const override { return source_->LineOf(row); }

 private:
  const Context& context_;
  std::shared_ptr<const RowSource> source_;
  std::map<std::string, Computed> columns_;
};

}  // namespace

std::shared_ptr<const types::RowSource> WithColumns(const Context& context,
                                                    std::shared_ptr<const types::RowSource> source,
                                                    std::map<std::string, Computed> columns) {
  return std::make_shared<ComputedSource>(context, std::move(source), std::move(columns));
}

Computed Constant(const ArrayPtr& value) {
  return {.make = [scalar = Ok(value->GetScalar(0))](RowIds rows) {
    return Ok(arrow::MakeArrayFromScalar(*scalar, std::ssize(rows)));
  }};
}

Computed Constant(std::int64_t value) {
  return Constant(Ok(arrow::MakeArrayFromScalar(arrow::Int64Scalar(value), 1)));
}

Computed Membership(const RowSet& set) {
  return {.make = [&set](RowIds rows) -> ArrayPtr {
    arrow::BooleanBuilder flags;
    Ok(flags.Reserve(std::ssize(rows)));
    for (const RowId row : rows) flags.UnsafeAppend(set.Contains(row));
    return Ok(flags.Finish());
  }};
}

}  // namespace lakekey::keys
