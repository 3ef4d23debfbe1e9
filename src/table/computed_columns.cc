#include "table/computed_columns.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "keys/encoding.h"
#include "sql/duckdb/expressions.h"
#include "sql/spark/translate.h"
#include "table/stored.h"
#include "types/batch.h"
#include "types/convert.h"

namespace lakekey::table {
namespace {

std::string DescribeComputed(const Field& column) {
  return Str("{} {} ({})",
             column.origin == Field::Origin::kDefault ? "the default of" : "the generated column",
             column.name, column.expression);
}

std::string TranslateComputed(const Definition& table, const Field& column) {
  std::vector<sql::spark::NamedColumns> scope;
  if (column.origin == Field::Origin::kGenerated) scope.push_back({"", table.schema()});
  try {
    return sql::spark::TranslateExpression(column.expression, scope, column.type).sql;
  } catch (const sql::spark::DialectError& error) {
    RefuseRows(table, Str("cannot evaluate {} as Spark does: {}", DescribeComputed(column),
                          error.reason()));
  }
}

ArrayPtr AsStored(const ArrayPtr& values, const Field& column) {
  return types::Decode(types::Convert(values, column.type));
}

BatchPtr RowsWithoutColumns(std::int64_t rows) {
  return arrow::RecordBatch::Make(arrow::schema(arrow::FieldVector()), rows,
                                  std::vector<ArrayPtr>());
}

void RequireAgreement(const Definition& table, const Field& column, const ArrayPtr& given,
                      const ArrayPtr& computed) {
  if (given->null_count() == given->length()) return;
  const keys::EncodedRows ours({&computed, 1}, computed->length());
  const keys::EncodedRows theirs({&given, 1}, given->length());
  for (std::int64_t row = 0; row < given->length(); ++row) {
    if (given->IsNull(row) || ours[row] == theirs[row]) continue;
    throw Error(ErrorKind::kViolation,
                Str("a row has {}={}, and {} of {} gives {}", column.name,
                    Ok(given->GetScalar(row))->ToString(), DescribeComputed(column), table.path(),
                    Ok(computed->GetScalar(row))->ToString()),
                "fix that row, or leave that column out");
  }
}

}  // namespace

bool LacksOnlyComputed(const Definition& table, const std::vector<std::string>& names) {
  const auto is_given = [](const Field& column) { return column.origin == Field::Origin::kGiven; };
  return !std::ranges::all_of(table.columns(), is_given) && HasNames(table.column_names(), names) &&
         std::ranges::all_of(table.columns(), [&](const Field& column) {
           return !is_given(column) || FindName(names, column.name);
         });
}

void RefuseRows(const Definition& table, std::string_view reason) {
  throw Error(ErrorKind::kUnsupported, Str("cannot add rows to {}: {}", table.path(), reason),
              "add the rows with Spark; lakekey can still check and deduplicate the table");
}

ComputedColumns::ComputedColumns(const Context& context, const Definition& table,
                                 const SnapshotPtr& base)
    : context_(context), table_(table) {
  for (std::size_t i = 0; i < table.columns().size(); ++i) {
    if (table.columns()[i].origin == Field::Origin::kGenerated) generated_.push_back(i);
    if (IsIdentity(table.columns()[i]))
      identities_[i] = std::make_unique<IdentityValues>(context, table, i, base);
  }
  if (generated_.empty()) return;
  generations_ = Compile(generated_);
  for (const std::size_t i : generated_) {
    if (!Contains(generations_->inputs(), table.column_names()[i])) continue;
    RefuseRows(table, Str("a generated column uses {}", DescribeComputed(table.columns()[i])));
  }
}

ComputedColumns::~ComputedColumns() = default;

std::unique_ptr<sql::Expressions> ComputedColumns::Compile(
    const std::vector<std::size_t>& columns) const {
  std::vector<std::string> texts;
  std::vector<std::string> names;
  for (const std::size_t i : columns) {
    texts.push_back(TranslateComputed(table_, table_.columns()[i]));
    names.push_back(DescribeComputed(table_.columns()[i]));
  }
  try {
    auto compiled = std::make_unique<sql::Expressions>(context_, std::move(texts),
                                                       table_.column_names(), Join(names));
    compiled->Evaluate(*Ok(arrow::RecordBatch::MakeEmpty(table_.schema())));
    return compiled;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUsage && error.kind() != ErrorKind::kBadInput &&
        error.kind() != ErrorKind::kUnsupported)
      throw;
    RefuseRows(table_, Str("cannot evaluate {}: {}", Join(names), error.what()));
  }
}

// Any but a random one is evaluated once, so that all rows have the same current_timestamp().
const ComputedColumns::DefaultValue& ComputedColumns::DefaultOf(std::size_t column) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = defaults_.find(column); found != defaults_.end()) return found->second;
  const Field& field = table_.columns()[column];
  DefaultValue value{.constant = field.write_default};
  if (!value.constant) {
    const std::string sql = TranslateComputed(table_, field);
    value.random = Compile({column});
    if (!Contains(sql, "random()") && !Contains(sql, "uuid()")) {
      const ArrayPtr once =
          std::exchange(value.random, nullptr)->Evaluate(*RowsWithoutColumns(1))[0];
      value.constant = Ok(AsStored(once, field)->GetScalar(0));
    }
  }
  return defaults_[column] = std::move(value);
}

ArrayPtr ComputedColumns::Default(std::size_t column, std::int64_t rows) const {
  const Field& field = table_.columns()[column];
  const bool has_default =
      field.origin == Field::Origin::kDefault &&
      (field.write_default ||
       !(field.expression.empty() || EqualsIgnoreCase(Trim(field.expression), "null")));
  if (!has_default) return Ok(arrow::MakeArrayOfNull(field.type, rows));
  const DefaultValue& value = DefaultOf(column);
  return AsStored(value.random ? value.random->Evaluate(*RowsWithoutColumns(rows))[0]
                               : Repeat(*value.constant, rows),
                  field);
}

void ComputedColumns::Identify(std::vector<ArrayPtr>& columns, Change change) const {
  if (change == Change::kUpdate) return;
  for (const auto& [i, values] : identities_) columns[i] = values->Complete(columns[i]);
}

void ComputedColumns::Generate(std::vector<ArrayPtr>& columns) const {
  if (!generations_) return;
  std::vector<ArrayPtr> results;
  try {
    results =
        generations_->Evaluate(*types::MakeBatch(table_.schema(), columns[0]->length(), columns));
  } catch (const sql::EvaluationError& error) {
    const auto describe = [&](std::size_t i) { return DescribeComputed(table_.columns()[i]); };
    throw Error(ErrorKind::kViolation,
                Str("{} of {} fails for a row: {}", Join(Map(generated_, describe), " or "),
                    table_.path(), error.reason()),
                "fix or leave out that row");
  }
  for (std::size_t i = 0; i < generated_.size(); ++i) {
    const Field& field = table_.columns()[generated_[i]];
    const ArrayPtr computed = AsStored(results[i], field);
    RequireAgreement(table_, field, std::exchange(columns[generated_[i]], computed), computed);
  }
}

std::vector<std::string> ComputedColumns::Inputs() const {
  return generations_ ? generations_->inputs() : std::vector<std::string>();
}

std::vector<ColumnOrigin> ComputedColumns::Advances() const {
  std::vector<ColumnOrigin> advances;
  for (const auto& [i, values] : identities_) {
    if (auto advance = values->Advance()) advances.push_back(*std::move(advance));
  }
  return advances;
}

}  // namespace lakekey::table
