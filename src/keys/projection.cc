#include "keys/projection.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/tasks.h"
#include "base/text.h"
#include "format/parquet/scan_prefetcher.h"
#include "sql/duckdb/expressions.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/rejects.h"
#include "types/text/json.h"

namespace lakekey::keys {
namespace {

constexpr std::string_view kFileColumn = "_file";
constexpr int kFileInput = -1;
constexpr std::size_t kKeyGroup = 1;

// A typo in a plain name deserves "did you mean", not a complaint from the SQL parser.
bool LooksLikeName(std::string_view text) {
  return text.starts_with('"') ? Unquote(text) != text
                               : text.find_first_of("()[]{}'\"+-*/%|<>=.:, ") == std::string::npos;
}

// The file's path below the folder, or the fixed part of the glob, that the user named.
std::string RelativeName(const types::RowSource& source, const std::string& file) {
  const std::string root = source.name() + "/";
  const auto differs = std::ranges::mismatch(file, root).in1;
  return file.substr(std::string_view(file.begin(), differs).rfind('/') + 1);
}

// An inferred JSON type, changed to text wherever two spellings could become one value.
TypePtr KeepingSpellings(const TypePtr& type) {
  arrow::FieldVector fields = type->fields();
  for (FieldPtr& field : fields) field = field->WithType(KeepingSpellings(field->type()));
  if (type->id() == arrow::Type::STRUCT) return arrow::struct_(fields);
  if (type->id() == arrow::Type::LIST) return arrow::list(fields.front());
  const bool has_one_spelling = arrow::is_integer(type->id()) || type->id() == arrow::Type::BOOL ||
                                type->id() == arrow::Type::DATE32;
  return has_one_spelling ? type : arrow::utf8();
}

// As a key, a column of JSON objects is their text. An expression such as ctx.id needs their
// fields.
void ExposeJsonFields(const types::RowSource& source, types::Column& column) {
  const TypePtr stored = source.Prepare({{column.name}})->schema()->field(0)->type();
  if (arrow::is_nested(stored->id())) column.type = KeepingSpellings(stored);
}

// The values of the expressions, with NULLs for each row that is rejected because one fails on it.
std::vector<ArrayPtr> EvaluateOrReject(const sql::Expressions& expressions,
                                       const arrow::RecordBatch& inputs, RowIds rows,
                                       types::Rejects& rejects) {
  try {
    return expressions.Evaluate(inputs);
  } catch (const sql::EvaluationError&) {
    if (rows.empty() || !rejects.MayReject()) throw;
  }
  std::vector<ArrayPtr> results = expressions.Evaluate(*inputs.Slice(0, 0));
  std::vector<std::vector<ArrayPtr>> pieces(results.size());
  types::IsolateBadRows(
      inputs.num_rows(),
      [&](std::int64_t first, std::int64_t count) {
        const std::vector<ArrayPtr> some = expressions.Evaluate(*inputs.Slice(first, count));
        for (std::size_t i = 0; i < some.size(); ++i) pieces[i].push_back(some[i]);
      },
      [](const Error& error) {
        return dynamic_cast<const sql::EvaluationError*>(&error) != nullptr;
      },
      [&](std::int64_t position, const Error& error) {
        const auto& failure = static_cast<const sql::EvaluationError&>(error);
        if (!rejects.Reject(rows[position], failure.reason())) throw sql::EvaluationError(failure);
        for (std::size_t i = 0; i < results.size(); ++i)
          pieces[i].push_back(Ok(arrow::MakeArrayOfNull(results[i]->type(), 1)));
      });
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = Ok(arrow::Concatenate(pieces[i]));
  return results;
}

}  // namespace

// Where a term's values come from: a scanned column, the file's name, or an expression.
struct Projection::Slot {
  int index = kFileInput;
  bool is_expression = false;
  TypePtr type;
  std::size_t group = 0;
};

Projection::Projection(const Context& context, const types::RowSource& source,
                       std::vector<Term> terms)
    : context_(context), source_(source) {
  std::vector<std::string> names = source.column_names();
  const std::size_t column_count = names.size();
  if (!FindName(names, kFileColumn)) names.emplace_back(kFileColumn);
  std::vector<types::Column> columns;
  const auto input = [&](std::size_t name, types::View view, const TypePtr& type) {
    if (name == column_count) return kFileInput;
    columns.push_back({names[name], view, type});
    return static_cast<int>(columns.size() - 1);
  };

  std::array<std::vector<std::string>, 2> sql;
  for (const Term& term : terms) {
    if (term.is_hidden) {
      slots_.push_back({.index = static_cast<int>(columns.size())});
      columns.push_back({term.text});
      continue;
    }
    auto name = FindName(names, term.text);
    if (!name) name = FindName(names, Unquote(term.text));
    if (!name && LooksLikeName(term.text) && Lower(term.text) != "true" &&
        Lower(term.text) != "false") {
      name = RequireName(source.column_names(), Unquote(term.text), source.name());
    }
    if (name) {
      slots_.push_back({.index = input(*name, term.view, term.type)});
      continue;
    }
    const std::size_t group = term.view == types::View::kWritten ? kKeyGroup : 0;
    slots_.push_back({static_cast<int>(sql[group].size()), true, term.type, group});
    sql[group].push_back(term.text);
  }
  for (std::size_t group = 0; group < sql.size(); ++group) {
    if (sql[group].empty()) continue;
    auto& [expressions, inputs] = groups_[group];
    expressions = std::make_unique<sql::Expressions>(context, sql[group], names, source.name());
    const auto view = group == kKeyGroup ? types::View::kStoredKey : types::View::kStored;
    for (const std::string& name : expressions->inputs())
      inputs.push_back(input(RequireName(names, name, source.name()), view, {}));
  }
  scan_ = source.Prepare(columns);
  bool has_json = false;
  for (const int index : groups_[kKeyGroup].inputs) {
    if (index == kFileInput || !types::IsMarkedAsJson(*scan_->schema()->field(index))) continue;
    ExposeJsonFields(source, columns[index]);
    has_json = true;
  }
  if (has_json) scan_ = source.Prepare(columns);

  const BatchPtr none = Compute(types::Concatenate(scan_->schema(), {}), 0, {});
  arrow::FieldVector fields;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    fields.push_back(slots_[i].is_expression || slots_[i].index == kFileInput
                         ? arrow::field(terms[i].text, none->column(static_cast<int>(i))->type())
                         : scan_->schema()->field(slots_[i].index));
    if (!slots_[i].is_expression) continue;
    fields.back() = fields.back()->WithMetadata(
        groups_[slots_[i].group].expressions->CollationOf(slots_[i].index));
  }
  schema_ = arrow::schema(std::move(fields), scan_->schema()->metadata());
}

Projection::~Projection() = default;

std::vector<std::string> Projection::names() const { return schema_->field_names(); }

BatchPtr Projection::Compute(const BatchPtr& inputs, std::size_t part, RowIds rows) const {
  const auto column = [&](int index) {
    if (index != kFileInput) return inputs->column(index);
    const arrow::StringScalar name(
        rows.empty() ? ""
                     : RelativeName(source_, source_.files()[source_.parts()[part].file].name));
    return Ok(arrow::MakeArrayFromScalar(name, inputs->num_rows()));
  };
  std::array<std::vector<ArrayPtr>, 2> computed;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    const auto& [expressions, indices] = groups_[group];
    if (!expressions) continue;
    arrow::FieldVector fields;
    std::vector<ArrayPtr> arrays;
    for (std::size_t i = 0; i < indices.size(); ++i) {
      arrays.push_back(column(indices[i]));
      // The field's metadata carries its collation.
      fields.push_back(arrow::field(
          expressions->inputs()[i], arrays.back()->type(),
          indices[i] == kFileInput ? nullptr : scan_->schema()->field(indices[i])->metadata()));
    }
    computed[group] = EvaluateOrReject(
        *expressions, *arrow::RecordBatch::Make(arrow::schema(fields), inputs->num_rows(), arrays),
        rows, source_.rejects());
  }
  std::vector<ArrayPtr> values;
  for (const Slot& slot : slots_) {
    values.push_back(slot.is_expression ? computed[slot.group][slot.index] : column(slot.index));
    try {
      if (slot.type) {
        values.back() = source_.rejects().Convert(values.back(), slot.type, "",
                                                  [&](std::int64_t i) { return rows[i]; });
      }
    } catch (const types::ConversionError& error) {
      if (rows.empty()) throw;
      throw Error(error.kind(),
                  Str("{}: {}", DescribePlace(source_, rows[error.position()]), error.what()),
                  error.advice());
    }
  }
  if (schema_) return types::MakeBatch(schema_, inputs->num_rows(), std::move(values));
  arrow::FieldVector fields;
  for (const ArrayPtr& value : values) fields.push_back(arrow::field("", value->type()));
  return arrow::RecordBatch::Make(arrow::schema(fields), 0, std::move(values));
}

void Projection::ReadPart(std::size_t part, const RowSet& wanted,
                          const types::RowsVisitor& visit) const {
  const types::Part& range = source_.parts()[part];
  const std::int64_t count = wanted.Count(range.first, range.first + range.rows);
  if (count == 0) return;
  scan_->ReadAhead(part, wanted);
  // Sparse rows are fetched by position, as one small batch.
  if (format::IsSparse(count, range.rows)) {
    const std::vector<RowId> rows = wanted.Between(range.first, range.first + range.rows);
    visit(Compute(scan_->Take(part, rows), part, rows), rows);
    return;
  }
  scan_->ReadSome(part, wanted, [&](const BatchPtr& batch, RowIds rows) {
    context_.CheckCancelled();
    visit(Compute(batch, part, rows), rows);
  });
}

void Projection::ForEach(const RowSet& wanted, std::string_view step, const Visitor& visit) const {
  Progress progress(context_, step, source_.size());
  ParallelFor(context_, source_.parts().size(), [&](std::size_t part, std::size_t worker) {
    ReadPart(part, wanted, [&](const BatchPtr& batch, RowIds rows) { visit(batch, rows, worker); });
    progress.Add(source_.parts()[part].rows);
  });
}

void Projection::ForEach(const RowSet& wanted, std::string_view step,
                         const types::RowsVisitor& visit) const {
  ForEach(wanted, step, [&](const BatchPtr& batch, RowIds rows, auto) { visit(batch, rows); });
}

BatchPtr Projection::Take(RowIds rows) const {
  std::vector<RowIds> runs;
  while (!rows.empty()) {
    const types::Part& part = source_.parts()[source_.PartOf(rows.front())];
    runs.emplace_back(rows.begin(), std::ranges::lower_bound(rows, part.first + part.rows));
    rows = rows.subspan(runs.back().size());
  }
  std::vector<BatchPtr> pieces(runs.size());
  ParallelFor(context_, runs.size(), [&](std::size_t i, std::size_t /*worker*/) {
    const std::size_t part = source_.PartOf(runs[i].front());
    pieces[i] = Compute(scan_->Take(part, runs[i]), part, runs[i]);
  });
  return types::Concatenate(schema_, pieces);
}

std::vector<Term> AllColumns(const types::RowSource& source, types::View view) {
  return Terms(source.column_names(), view);
}

std::vector<Term> Terms(std::span<const std::string> texts, types::View view) {
  std::vector<Term> terms;
  for (const std::string& text : texts) terms.push_back({text, view});
  return terms;
}

std::vector<std::string> ColumnsUsed(const Context& context, const types::RowSource& source,
                                     std::span<const std::string> texts) {
  std::vector<std::string> names = source.column_names();
  if (!FindName(names, kFileColumn)) names.emplace_back(kFileColumn);
  std::vector<std::string> used;
  std::vector<std::string> sql;
  for (const std::string& text : texts) {
    const auto name = FindName(names, Unquote(text));
    (name ? used : sql).push_back(name ? names[*name] : text);
  }
  if (sql.empty()) return used;
  std::ranges::copy(sql::Expressions(context, sql, names, source.name()).inputs(),
                    std::back_inserter(used));
  return used;
}

RowSet RowsWhere(const Context& context, const types::RowSource& source, const RowSet& rows,
                 const std::string& condition) {
  const Projection truth(context, source, {{condition}});
  const TypePtr& type = truth.schema()->field(0)->type();
  if (type->id() != arrow::Type::BOOL) {
    throw Error(ErrorKind::kUsage,
                Str("\"{}\" is not a condition: it gives {}", condition, type->ToString()),
                "write an expression that is true or false, such as \"amount > 0\"");
  }
  RowSet matches(source.size());
  truth.ForEach(rows, "testing rows", [&](const BatchPtr& values, RowIds ids) {
    const arrow::BooleanArray flags(values->column_data(0));
    for (std::int64_t i = 0; i < flags.length(); ++i) {
      if (flags.IsValid(i) && flags.Value(i)) matches.Add(ids[i]);
    }
  });
  return matches;
}

std::string DescribePlace(const types::RowSource& source, RowId row) {
  const types::SourceFile& file = source.files()[source.parts()[source.PartOf(row)].file];
  const std::int64_t line = source.LineOf(row);
  if (file.place_of) return Str("{}, {}", file.name, file.place_of(line));
  return line > 0 ? Str("{} line {}", file.name, line)
                  : Str("{} row {}", file.name, row - file.first + 1);
}

}  // namespace lakekey::keys
