#include "table/constraints.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <numeric>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sql/duckdb/expressions.h"
#include "sql/spark/translate.h"
#include "table/computed_columns.h"
#include "table/table_source.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/type_hints.h"

namespace lakekey::table {
namespace {

bool HasValueRules(const Field& field) {
  return field.Any([](const Field& inner) {
    return !inner.nullable || inner.max_length || inner.kind == Field::Kind::kVariant;
  });
}

}  // namespace

Constraints::Constraints(const Context& context, DefinitionPtr table, const SnapshotPtr& base)
    : table_(std::move(table)),
      computed_(std::make_unique<ComputedColumns>(context, *table_, base)) {
  std::vector<std::string> conditions;
  const auto add_condition = [&](const std::string& name, const std::string& sql) {
    condition_names_.push_back(Str("{} ({})", name, sql));
    try {
      conditions.push_back(sql::spark::TranslateExpression(sql, {{"", table_->schema()}}).sql);
    } catch (const sql::spark::DialectError& error) {
      RefuseRows(*table_, Str("cannot evaluate {} as Spark does: {}", condition_names_.back(),
                              error.reason()));
    }
  };
  for (const Field& column : table_->columns()) {
    column.Any([&](const Field& field) {
      if (!field.invariant.empty())
        add_condition("the invariant of " + field.name, field.invariant);
      return false;
    });
  }
  for (const auto& [key, sql] : table_->properties()) {
    if (!Lower(key).starts_with(table_->CheckPrefix())) continue;
    add_condition("the CHECK constraint " + key.substr(table_->CheckPrefix().size()), sql);
  }
  if (conditions.empty()) return;
  try {
    conditions_ = std::make_unique<sql::Expressions>(context, std::move(conditions),
                                                     table_->column_names(), "its constraints");
    conditions_->Evaluate(*Ok(arrow::RecordBatch::MakeEmpty(table_->schema())));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUsage && error.kind() != ErrorKind::kBadInput &&
        error.kind() != ErrorKind::kUnsupported)
      throw;
    RefuseRows(*table_, Str("cannot evaluate {}: {}", Join(condition_names_), error.what()));
  }
}

Constraints::~Constraints() = default;

std::vector<ArrayPtr> Constraints::Admit(const arrow::RecordBatch& batch, Change change) const {
  std::vector<ArrayPtr> columns(table_->columns().size());
  for (int i = 0; i < batch.num_columns(); ++i) {
    const std::string& name = batch.column_name(i);
    if (name == kRowIdColumn && !FindName(table_->column_names(), name)) continue;
    ArrayPtr& column = columns[RequireName(table_->column_names(), name, table_->path())];
    if (column) {
      throw Error(ErrorKind::kUsage, Str("the rows have two columns named {}", name),
                  "rename one of them");
    }
    column = batch.column(i);
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Field& field = table_->columns()[i];
    try {
      columns[i] = columns[i] ? types::Decode(types::Convert(columns[i], field.type))
                              : computed_->Default(i, batch.num_rows());
    } catch (const types::ConversionError& error) {
      throw types::ConversionError(
          error.position(), Str("column {} of {}: {}", field.name, table_->path(), error.what()),
          types::NamingColumn(error.advice(), field.name));
    }
  }
  computed_->Identify(columns, change);
  computed_->Generate(columns);
  for (std::size_t i = 0; i < columns.size(); ++i)
    CheckValues(columns[i], table_->columns()[i], table_->column_names()[i], 0);
  if (conditions_) CheckConditions(types::MakeBatch(table_->schema(), batch.num_rows(), columns));
  return columns;
}

std::vector<ColumnOrigin> Constraints::IdentityAdvances() const { return computed_->Advances(); }

void Constraints::CheckKnown(const arrow::RecordBatch& batch, Nulls nulls) const {
  const std::vector<Field>& fields = table_->columns();
  std::vector<ArrayPtr> columns;
  std::vector<bool> is_partial;
  for (const Field& field : fields) {
    const ArrayPtr given = batch.GetColumnByName(field.name);
    columns.push_back(given ? types::Decode(given)
                            : Ok(arrow::MakeArrayOfNull(field.type, batch.num_rows())));
    is_partial.push_back(!given || nulls == Nulls::kUnknown || IsIdentity(field) ||
                         field.origin == Field::Origin::kGenerated);
  }
  // The rows in which all of these columns are known. A NULL in a struct may be unknown too.
  const auto decided_in = [&](const std::vector<std::string>& names) {
    std::vector<std::int32_t> decided(batch.num_rows());
    std::iota(decided.begin(), decided.end(), 0);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (!is_partial[i] || !Contains(names, fields[i].name)) continue;
      std::erase_if(decided, [&](std::int32_t row) {
        return fields[i].kind == Field::Kind::kStruct || columns[i]->IsNull(row);
      });
    }
    const BatchPtr rows = types::MakeBatch(table_->schema(), batch.num_rows(), columns);
    return std::ssize(decided) == batch.num_rows() ? rows : types::TakeRows(rows, decided);
  };
  if (const BatchPtr rows = decided_in(computed_->Inputs()); rows->num_rows() == batch.num_rows()) {
    computed_->Generate(columns);
    for (std::size_t i = 0; i < fields.size(); ++i)
      is_partial[i] = is_partial[i] && fields[i].origin != Field::Origin::kGenerated;
  } else if (rows->num_rows() > 0) {
    std::vector<ArrayPtr> some = rows->columns();
    computed_->Generate(some);
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (is_partial[i] && fields[i].kind == Field::Kind::kStruct) continue;
    CheckValues(columns[i], fields[i], fields[i].name,
                is_partial[i] ? columns[i]->null_count() : 0);
  }
  if (!conditions_) return;
  if (const BatchPtr rows = decided_in(conditions_->inputs()); rows->num_rows() > 0)
    CheckConditions(rows);
}

std::vector<std::string> Constraints::CheckedColumns(std::span<const std::string> not_null) const {
  const std::vector<std::string> inputs = computed_->Inputs();
  std::vector<std::string> names;
  for (const Field& field : table_->columns()) {
    const bool is_checked_elsewhere = field.kind == Field::Kind::kPrimitive && !field.max_length &&
                                      FindName(not_null, field.name);
    if ((HasValueRules(field) && !is_checked_elsewhere) ||
        field.origin == Field::Origin::kGenerated || Contains(inputs, field.name) ||
        (conditions_ && Contains(conditions_->inputs(), field.name)))
      names.push_back(field.name);
  }
  return names;
}

// `values` is NULL wherever its parent struct is, which is in `parent_nulls` rows.
void Constraints::CheckValues(const ArrayPtr& values, const Field& field, const std::string& name,
                              std::int64_t parent_nulls) const {
  if (!HasValueRules(field)) return;
  const auto violate = [&](std::string_view rule, std::string_view found) {
    throw Error(ErrorKind::kViolation,
                Str("column {} of {} is {}, and a row has {}", name, table_->path(), rule, found),
                "fix or leave out that row");
  };
  if (!field.nullable && values->null_count() > parent_nulls) violate("NOT NULL", "NULL there");
  if (field.max_length) {
    for (const auto text : static_cast<const arrow::StringArray&>(*values)) {
      if (!text || std::ssize(*text) <= *field.max_length) continue;
      const auto length = std::ranges::count_if(*text, [](char c) { return (c & 0xC0) != 0x80; });
      if (length <= *field.max_length) continue;
      violate(Str("limited to {}", Counted(*field.max_length, "character")), Grouped(length));
    }
  }
  if (field.kind == Field::Kind::kPrimitive || field.kind == Field::Kind::kVoid) return;
  ArrayPtr holder = values;
  if (values->type_id() != arrow::Type::STRUCT) {
    holder = Ok(static_cast<const arrow::ListArray&>(*values).Flatten());
  }
  if (field.kind == Field::Kind::kArray) {
    CheckValues(holder, field.children[0], name + ".element", 0);
    return;
  }
  for (int i = 0; i < holder->num_fields(); ++i) {
    const ArrayPtr member =
        Ok(static_cast<const arrow::StructArray&>(*holder).GetFlattenedField(i));
    if (field.kind != Field::Kind::kVariant) {
      const Field& child = field.children[i];
      CheckValues(member, child, name + "." + child.name, holder->null_count());
    } else if (member->null_count() > holder->null_count()) {
      violate("a variant", "one without its value or metadata");
    }
  }
}

void Constraints::CheckConditions(const BatchPtr& batch) const {
  std::vector<ArrayPtr> results;
  try {
    results = conditions_->Evaluate(*batch);
  } catch (const sql::EvaluationError& error) {
    // Spark too fails the write, as when a cast or a division in a constraint fails.
    throw Error(ErrorKind::kViolation,
                Str("a row breaks {} of {}: {}", Join(condition_names_, " or "), table_->path(),
                    error.reason()),
                "fix or leave out that row");
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i]->type_id() != arrow::Type::BOOL) {
      RefuseRows(*table_, Str("{} is no condition", condition_names_[i]));
    }
    const auto& holds = static_cast<const arrow::BooleanArray&>(*results[i]);
    if (holds.true_count() == holds.length()) continue;
    std::int64_t row = 0;
    while (holds.IsValid(row) && holds.Value(row)) ++row;
    std::vector<std::string> values;
    for (const std::string& name : conditions_->inputs()) {
      values.push_back(
          Str("{}={}", name, Ok(batch->GetColumnByName(name)->GetScalar(row))->ToString()));
    }
    throw Error(
        ErrorKind::kViolation,
        Str("a row with {} breaks {} of {}", Join(values), condition_names_[i], table_->path()),
        "fix or leave out that row");
  }
}

}  // namespace lakekey::table
