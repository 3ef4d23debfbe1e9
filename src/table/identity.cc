#include "table/identity.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <limits>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "table/table_source.h"

namespace lakekey::table {
namespace {

constexpr std::int64_t kLeastLong = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kGreatestLong = std::numeric_limits<std::int64_t>::max();

}  // namespace

void RequireGivenAllowed(const Definition& table, const Field& column, const arrow::Array& given) {
  if (column.origin != Field::Origin::kIdentity || given.null_count() == given.length()) return;
  throw Error(ErrorKind::kViolation,
              Str("column {} of {} is GENERATED ALWAYS AS IDENTITY, and a new row gives a value",
                  column.name, table.path()),
              "leave that column out, or make it NULL in new rows");
}

IdentityValues::IdentityValues(const Context& context, const Definition& table, std::size_t column,
                               SnapshotPtr base)
    : context_(context),
      table_(table),
      column_(column),
      field_(table.columns()[column]),
      base_(std::move(base)) {
  if (field_.identity.step == 0 || field_.type->id() != arrow::Type::INT64) {
    ThrowDamaged(table.path(),
                 Str("its identity column {} is no long, or has a step of 0", field_.name));
  }
  next_ = field_.identity.mark ? StepsPast(*field_.identity.mark) : 0;
}

// The steps to the first value of the series that lies beyond `value`.
IdentityValues::Steps IdentityValues::StepsPast(std::int64_t value) const {
  const Steps offset = Steps{value} - field_.identity.start;
  const bool is_before_start = offset != 0 && (offset < 0) != (field_.identity.step < 0);
  return is_before_start ? 0 : (offset / field_.identity.step) + 1;
}

IdentityValues::Steps IdentityValues::ValueAt(Steps steps) const {
  return field_.identity.start + (steps * field_.identity.step);
}

// Spark stores given values without raising the mark.
void IdentityValues::PassStoredValues() {
  if (!base_ || field_.origin != Field::Origin::kIdentityOrGiven) return;
  std::vector<FilePtr> unbounded;
  for (const FilePtr& file : base_->files()) {
    const ColumnBounds bounds = file->Bounds(field_);
    if (const ScalarPtr& bound = field_.identity.step > 0 ? bounds.upper : bounds.lower) {
      next_ = std::max(next_, StepsPast(static_cast<const arrow::Int64Scalar&>(*bound).value));
    } else {
      unbounded.push_back(file);
    }
  }
  const auto stored = FindName(base_->definition()->column_names(), field_.name);
  if (unbounded.empty() || !stored) return;
  // The caller may be one of several threads.
  const Context alone({.threads = 1, .memory_limit_bytes = context_.memory_limit_bytes()});
  const TableSource source(alone, base_->definition(), std::move(unbounded), Parts::kFiles);
  const auto scan = source.Prepare({{.name = source.column_names()[*stored], .type = field_.type}});
  for (std::size_t part = 0; part < source.parts().size(); ++part) {
    context_.CheckCancelled();
    scan->Read(part, [&](const BatchPtr& batch, RowId /*first*/) {
      for (const auto value : arrow::Int64Array(batch->column_data(0))) {
        if (value) next_ = std::max(next_, StepsPast(*value));
      }
    });
  }
}

ArrayPtr IdentityValues::Complete(const ArrayPtr& given) {
  RequireGivenAllowed(table_, field_, *given);
  const arrow::Int64Array values(given->data());
  const std::scoped_lock lock(mutex_);
  for (const auto value : values) {
    if (!value) continue;
    const Steps past = StepsPast(*value);
    if (first_made_ && past > *first_made_ && past <= last_made_ + 1 &&
        ValueAt(past - 1) == *value) {
      throw Error(ErrorKind::kViolation,
                  Str("a row gives {} for the identity column {} of {}, among the values that "
                      "were just generated for other rows",
                      *value, field_.name, table_.path()),
                  "write the rows that have values first, and then the others");
    }
    next_ = std::max(next_, past);
  }
  if (values.null_count() == 0) return given;

  if (!first_made_) PassStoredValues();
  const Steps last = next_ + values.null_count() - 1;
  if (ValueAt(last) > kGreatestLong || ValueAt(last) < kLeastLong) {
    throw Error(ErrorKind::kLimit,
                Str("the identity column {} of {} has no values left", field_.name, table_.path()),
                "copy the rows to a table whose identity starts lower, or has a smaller step");
  }
  first_made_ = first_made_.value_or(next_);
  last_made_ = last;
  arrow::Int64Builder completed;
  Ok(completed.Reserve(values.length()));
  for (const auto value : values)
    completed.UnsafeAppend(value ? *value : static_cast<std::int64_t>(ValueAt(next_++)));
  return Ok(completed.Finish());
}

std::optional<ColumnOrigin> IdentityValues::Advance() const {
  const std::scoped_lock lock(mutex_);
  Identity identity = field_.identity;
  if (next_ == (identity.mark ? StepsPast(*identity.mark) : 0)) return std::nullopt;
  identity.mark = static_cast<std::int64_t>(ValueAt(next_ - 1));
  return ColumnOrigin{.column = column_, .origin = field_.origin, .identity = identity};
}

}  // namespace lakekey::table
