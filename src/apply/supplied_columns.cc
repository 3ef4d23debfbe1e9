#include "apply/supplied_columns.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <mutex>
#include <thread>

#include "apply/merge/old_rows.h"
#include "base/arrow_status.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "format/columnar_source.h"
#include "format/text/cell_source.h"
#include "io/sink.h"
#include "keys/computed_source.h"
#include "keys/nulls.h"
#include "sql/spark/translate.h"
#include "table/computed_columns.h"
#include "types/batch.h"
#include "types/rejects.h"

namespace lakekey::apply {
namespace {

// A column that is computed from the values of one term. It owns all that it reads.
class TermReader {
 public:
  TermReader(const Context& context, std::shared_ptr<const types::RowSource> source,
             const keys::Term& term)
      : source_(std::move(source)), projection_(context, *source_, {term}) {}

  ArrayPtr Read(RowIds rows) const {
    return rows.empty() ? Ok(arrow::MakeEmptyArray(projection_.schema()->field(0)->type()))
                        : types::Decode(projection_.Take(rows)->column(0));
  }

 private:
  std::shared_ptr<const types::RowSource> source_;
  keys::Projection projection_;
};

io::Input WithComputed(const Context& context, io::Input source,
                       std::map<std::string, keys::Computed> columns) {
  if (columns.empty()) return source;
  if (source.snapshot && !source.untyped) source.untyped = source.rows;
  source.rows = keys::WithColumns(context, source.rows, std::move(columns));
  return source;
}

// `others` has a value for each of `other_rows`, among which are the `lacking` ones of `rows`.
ArrayPtr FillLacking(const ArrayPtr& given, RowIds rows, const ArrayPtr& others, RowIds other_rows,
                     const RowSet& lacking) {
  const SchemaPtr schema = arrow::schema({arrow::field("value", others->type())});
  const std::vector<BatchPtr> both = {types::MakeBatch(schema, given->length(), {given}),
                                      types::MakeBatch(schema, others->length(), {others})};
  std::vector<std::int32_t> positions(rows.size());
  for (std::size_t i = 0, other = 0; i < rows.size(); ++i) {
    positions[i] = static_cast<std::int32_t>(lacking.Contains(rows[i]) ? rows.size() + other : i);
    if (other < other_rows.size() && other_rows[other] == rows[i]) ++other;
  }
  return types::TakeRows(types::Concatenate(schema, both), positions)->column(0);
}

// Some columns of the stored rows that source rows match. Threads may share it.
class StoredValues {
 public:
  StoredValues(const Context& context, const std::vector<keys::Term>& terms,
               const Matching& matching, RowSet rows)
      : rows_(std::move(rows)),
        old_rows_(context, {context, matching.index->TableFor(rows_.Count()), terms}, matching,
                  rows_) {}

  ArrayPtr Fill(const ArrayPtr& given, RowIds rows, int column, const RowSet& lacking) {
    std::vector<RowId> paired;
    std::ranges::copy_if(rows, std::back_inserter(paired),
                         [&](RowId row) { return rows_.Contains(row); });
    if (paired.empty()) return given;
    std::unique_lock lock(mutex_);
    Cursor& cursor = cursors_.try_emplace(std::this_thread::get_id(), old_rows_).first->second;
    lock.unlock();
    // Each column asks for the same rows.
    if (cursor.rows != paired) {
      cursor.values = cursor.reader.For(paired);
      cursor.rows = paired;
    }
    return FillLacking(given, rows, types::Decode(cursor.values->column(column)), paired, lacking);
  }

 private:
  struct Cursor {
    explicit Cursor(const OldRows& old_rows) : reader(old_rows) {}

    OldRows::Reader reader;
    std::vector<RowId> rows;
    BatchPtr values;
  };

  RowSet rows_;
  OldRows old_rows_;
  std::mutex mutex_;
  std::map<std::thread::id, Cursor> cursors_;
};

void RequireNull(const Context& context, const Batch& batch, const std::string& name, RowSet rows) {
  keys::TakeNulls({context, *batch.input.rows, {{name}}}, rows, true);
  const RowId row = rows.Next(0);
  if (row >= rows.size()) return;
  throw WithKeyOfRow(
      context, batch.input, batch.key,
      {ErrorKind::kUsage,
       Str("{} lacks the field {}, for which its key has a value",
           keys::DescribePlace(*batch.input.rows, row), name),
       Msg("add `--absent keep` to keep such values, or `--absent null` to make them NULL")},
      row);
}

// Whether `name` is a whole word of `text`, in any case.
bool MentionsName(const std::string& text, const std::string& name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const std::string padded = " " + Lower(text) + " ";
  for (std::size_t at = 0; (at = padded.find(Lower(name), at + 1)) != std::string::npos;) {
    if (!is_word(padded[at - 1]) && !is_word(padded[at + name.size()])) return true;
  }
  return false;
}

bool HasRole(const ColumnRoles& roles, const std::string& column) {
  const auto needs_it = [&](const std::string& term) { return MentionsName(term, column); };
  return std::ranges::any_of(roles.key, needs_it) || std::ranges::any_of(roles.order, needs_it);
}

void LeaveToTable(Batch& batch, const std::string& name) {
  std::erase(batch.given, name);
  batch.kept.push_back(name);
}

}  // namespace

RowsByColumn FindLacking(const types::RowSource& source, const std::vector<std::string>& columns) {
  const types::RowSource& origin = source.rejects().origin();
  if (const auto* cells = dynamic_cast<const format::CellSource*>(&origin))
    return cells->FindAbsent(columns);
  RowsByColumn lacking;
  const auto* columnar = dynamic_cast<const format::ColumnarSource*>(&origin);
  for (const std::string& name : columns) {
    const auto column = FindName(origin.column_names(), name);
    for (std::size_t i = 0; columnar != nullptr && column && i < origin.files().size(); ++i) {
      const types::SourceFile& file = origin.files()[i];
      if (columnar->file(i).field_of_column[*column] != format::kAbsent) continue;
      lacking.try_emplace(name, origin.size())
          .first->second.AddRange(file.first, file.first + file.rows);
    }
  }
  return lacking;
}

std::vector<std::string> ColumnsWithDefaults(const table::Definition& table,
                                             const std::vector<std::string>& columns) {
  std::vector<std::string> names;
  for (const table::Field& column : table.columns()) {
    if (column.origin == table::Field::Origin::kDefault && FindName(columns, column.name))
      names.push_back(column.name);
  }
  return names;
}

io::Input WithDefaults(const Context& context, io::Input source,
                       const table::DefinitionPtr& table) {
  const std::vector<std::string>& names = source.rows->column_names();
  std::map<std::string, keys::Computed> filled;
  for (auto& [name, rows] : FindLacking(*source.rows, ColumnsWithDefaults(*table, names))) {
    const std::size_t column = *FindName(table->column_names(), name);
    const std::string& own = names[*FindName(names, name)];
    const auto given = std::make_shared<TermReader>(
        context, source.rows, keys::Term{own, types::View::kStored, table->columns()[column].type});
    const auto supplied = std::make_shared<table::ComputedColumns>(context, *table, nullptr);
    const auto lacking = std::make_shared<RowSet>(std::move(rows));
    // `supplied` borrows the table.
    filled[own].make = [table, supplied, given, lacking, column](RowIds ids) {
      if (ids.empty()) return given->Read(ids);
      return FillLacking(given->Read(ids), ids, supplied->Default(column, std::ssize(ids)), ids,
                         *lacking);
    };
  }
  return WithComputed(context, std::move(source), std::move(filled));
}

io::Input WithDefaults(const Context& context, io::Input source, const Output& output) {
  const bool may_lack = source.format == Format::kJsonl || source.rows->files().size() > 1;
  const bool keeps_table = output.append || (output.overwrite && output.partition_by.empty());
  const table::SnapshotPtr snapshot =
      may_lack && keeps_table && !source.snapshot && io::FormatOf(output) == Format::kDelta
          ? catalog::FindTable(context, output.path)
          : nullptr;
  if (!snapshot || (output.overwrite && !table::LacksOnlyComputed(*snapshot->definition(),
                                                                  source.rows->column_names())))
    return source;
  return WithDefaults(context, std::move(source), snapshot->definition());
}

std::vector<std::pair<Batch, RowSet>> ByLackingDefaults(const table::Definition& table,
                                                        const Batch& batch,
                                                        const RowsByColumn& lacking,
                                                        const RowSet& rows) {
  std::vector<std::pair<Batch, RowSet>> parts;
  parts.emplace_back(batch, rows.Copy());
  for (const std::string& name : ColumnsWithDefaults(table, batch.given)) {
    const auto found = lacking.find(name);
    if (found == lacking.end() || FindName(batch.key, name)) continue;
    for (std::size_t i = parts.size(); i-- > 0;) {
      std::pair without(parts[i].first, parts[i].second.Intersection(found->second));
      LeaveToTable(without.first, name);
      parts[i].second.RemoveAll(found->second);
      parts.push_back(std::move(without));
    }
    std::erase_if(parts, [](const auto& part) { return part.second.Count() == 0; });
  }
  return parts;
}

Batch WithoutLackingDefaults(const table::Definition& table, Batch batch,
                             const RowsByColumn& lacking) {
  for (const std::string& name : ColumnsWithDefaults(table, batch.given)) {
    if (lacking.contains(name)) LeaveToTable(batch, name);
  }
  return batch;
}

io::Input WithNullColumns(const Context& context, io::Input source, const table::Definition& table,
                          const ColumnRoles& roles) {
  using enum table::Field::Origin;
  std::map<std::string, keys::Computed> nulls;
  for (const table::Field& column : table.columns()) {
    if ((column.origin != kGiven && column.origin != kDefault) || source.IsBlank() ||
        FindName(source.rows->column_names(), column.name) || HasRole(roles, column.name))
      continue;
    nulls[column.name].make = [type = column.type](RowIds rows) {
      return Ok(arrow::MakeArrayOfNull(type, std::ssize(rows)));
    };
  }
  return WithComputed(context, std::move(source), std::move(nulls));
}

Batch WithStoredValues(const Context& context, Batch batch, const Matching& matching,
                       const RowSet& rows, bool keeps) {
  const RowSet updates = rows.Intersection(matching.matched);
  if (updates.Count() == 0) return batch;
  const table::Definition& table = *matching.index->snapshot()->definition();
  const auto field = [&](const std::string& name) -> const table::Field& {
    return table.columns()[*FindName(table.column_names(), name)];
  };
  std::vector<std::string> names = batch.given;
  std::erase_if(names, [&](const std::string& name) {
    return field(name).origin != table::Field::Origin::kGiven || FindName(batch.key, name);
  });
  std::vector<keys::Term> terms;
  std::vector<std::shared_ptr<const RowSet>> lacking;
  RowSet lacking_any(rows.size());
  for (const auto& [name, all] : FindLacking(*batch.input.rows, names)) {
    RowSet some = all.Intersection(updates);
    RowSet values = matching.StoredRows(some);
    if (values.Count() == 0) continue;
    keys::TakeNulls({context, matching.index->TableFor(values.Count()), {{name}}}, values, true);
    if (values.Count() == 0) continue;
    lacking_any.AddAll(some);
    terms.push_back({name, types::View::kStored, field(name).type});
    lacking.push_back(std::make_shared<RowSet>(std::move(some)));
  }
  if (terms.empty()) return batch;

  const auto stored =
      std::make_shared<StoredValues>(context, terms, matching, std::move(lacking_any));
  const std::vector<std::string>& spellings = batch.input.rows->column_names();
  std::map<std::string, keys::Computed> filled;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const auto given = std::make_shared<TermReader>(context, batch.input.rows, terms[i]);
    const std::string& own = spellings[*FindName(spellings, terms[i].text)];
    filled[own].make = [stored, given, i, some = lacking[i]](RowIds ids) {
      return stored->Fill(given->Read(ids), ids, static_cast<int>(i), *some);
    };
  }
  batch.input = WithComputed(context, std::move(batch.input), std::move(filled));
  for (std::size_t i = 0; !keeps && i < terms.size(); ++i)
    RequireNull(context, batch, terms[i].text, lacking[i]->Copy());
  return batch;
}

io::Input WithGeneratedColumns(const Context& context, io::Input source,
                               const table::DefinitionPtr& table, const ColumnRoles& roles) {
  const std::vector<std::string>& names = source.rows->column_names();
  std::map<std::string, keys::Computed> generated;
  for (const table::Field& column : table->columns()) {
    if (column.origin != table::Field::Origin::kGenerated || FindName(names, column.name) ||
        !HasRole(roles, column.name))
      continue;
    // It refuses an expression that cannot be evaluated.
    const std::vector<std::string> inputs =
        table::ComputedColumns(context, *table, nullptr).Inputs();
    if (std::ranges::any_of(inputs, [&](const std::string& input) {
          return MentionsName(column.expression, input) && !FindName(names, input);
        }))
      continue;
    const std::string sql =
        sql::spark::TranslateExpression(column.expression, {{"", table->schema()}}, column.type)
            .sql;
    // The inputs are read as they will be stored. Other columns are passed over.
    const Batch typed = BindBatch(context, source, *table, {{}, {}}, {}, names);
    const auto values = std::make_shared<TermReader>(
        context, typed.input.rows, keys::Term{Str("({})", sql), types::View::kStored, column.type});
    generated[column.name].make = [values](RowIds rows) { return values->Read(rows); };
  }
  return WithComputed(context, std::move(source), std::move(generated));
}

}  // namespace lakekey::apply
