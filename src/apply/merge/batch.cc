#include "apply/merge/batch.h"

#include <arrow/type.h>

#include <algorithm>
#include <map>

#include "apply/evolution.h"
#include "apply/examples.h"
#include "apply/quarantine.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/typed_source.h"
#include "io/table_sink.h"
#include "types/type_facts.h"

namespace lakekey::apply {
namespace {

class CastSource final : public types::RowSource {
 public:
  CastSource(std::shared_ptr<const RowSource> source, std::vector<types::Column> casts)
      : RowSource(*source), source_(std::move(source)), casts_(std::move(casts)) {}

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& given) const override {
    std::vector<types::Column> columns = given;
    for (types::Column& column : columns) {
      const auto cast = std::ranges::find(casts_, column.name, &types::Column::name);
      if (cast != casts_.end())
        column = {column.name, cast->view, column.type ? column.type : cast->type};
    }
    return source_->Prepare(columns);
  }
  RowSet LiveRows() const override { return source_->LiveRows(); }
  std::int64_t LineOf(RowId row) const override { return source_->LineOf(row); }

 private:
  std::shared_ptr<const RowSource> source_;
  std::vector<types::Column> casts_;
};

bool HoldsText(const types::RowSource& source, const types::Column& column) {
  return types::IsText(*source.Prepare({column})->schema()->field(0)->type());
}

// The source's columns but for `except`, each in the view that gives it its type in a table.
std::vector<types::Column> ColumnsToStore(const io::Input& source, const ColumnRoles& roles,
                                          const std::vector<std::string>& except) {
  std::vector<types::Column> columns;
  for (const std::string& name : source.rows->column_names()) {
    if (Contains(except, name)) continue;
    types::View view = roles.ViewOf(name);
    if (view == types::View::kOrdered && !HoldsText(*source.rows, {name}))
      view = types::View::kStoredWithHeadroom;
    columns.push_back({name, view});
  }
  return columns;
}

// Strings of a typed source become numbers by the rules for a text file.
std::shared_ptr<const types::RowSource> ParsingStrings(const Context& context,
                                                       const io::Input& source,
                                                       const std::vector<types::Column>& casts) {
  std::map<std::string, types::TypeSpec> types;
  for (const auto& [name, view, type] : casts) {
    if (format::IsText(source.format) || view == types::View::kStoredWithHeadroom ||
        !types::IsNumber(*type) || !HoldsText(*source.rows, {name, types::View::kWritten})) {
      continue;
    }
    types[name] = {type,
                   {.strictness = view == types::View::kOrdered ? types::Strictness::kAny
                                                                : types::Strictness::kKey}};
  }
  return format::WithTypes(context, source.rows, std::move(types));
}

}  // namespace

ColumnRoles::ColumnRoles(std::vector<std::string> key_columns, const Rule& rule)
    : key(std::move(key_columns)), order(Map(rule.order, &OrderTerm::expression)) {}

types::View ColumnRoles::ViewOf(const std::string& column) const {
  const auto names_it = [&](const std::string& term) {
    return EqualsIgnoreCase(Unquote(term), column);
  };
  if (std::ranges::any_of(key, names_it)) return types::View::kStoredKey;
  return std::ranges::any_of(order, names_it) ? types::View::kOrdered
                                              : types::View::kStoredWithHeadroom;
}

SchemaPtr SchemaFor(const io::Input& source, const ColumnRoles& roles,
                    const std::vector<std::string>& except) {
  return source.rows->Prepare(ColumnsToStore(source, roles, except))->schema();
}

void EvolveSchema(const Context& context, const table::SnapshotPtr& table, const io::Input& source,
                  const ColumnRoles& roles, const std::vector<std::string>& except,
                  table::Transaction& transaction, MergeReport& report) {
  const std::vector<types::Column> columns = ColumnsToStore(source, roles, except);
  // Preparing them together finds all of their types in one pass.
  const SchemaPtr incoming = source.rows->Prepare(columns)->schema();
  for (const types::Column& column : columns) {
    const FieldPtr stored = FindColumn(table, column.name);
    if (!stored) continue;
    const FieldPtr field = EvolveField(context, stored, *source.rows, column,
                                       EmptinessIn(context, table, stored->name()));
    if (EvolveColumn(context, table, field, transaction))
      report.changed_columns.push_back(stored->name());
  }
  for (const FieldPtr& field : incoming->fields()) {
    if (FindColumn(table, field->name())) continue;
    transaction.AddColumn(io::AsTableField(field, transaction.definition()->path()));
    report.added_columns.push_back(field->name());
  }
}

std::vector<std::string> ColumnsToLeaveOut(const io::Input& source,
                                           const std::vector<std::string>& names) {
  const std::vector<std::string>& columns = source.rows->column_names();
  std::vector<std::string> chosen;
  std::ranges::copy_if(columns, std::back_inserter(chosen), IsQuarantineColumn);
  for (const std::string& name : source.IsBlank() ? std::vector<std::string>() : names) {
    chosen.push_back(columns[RequireName(columns, Unquote(name), source.rows->name())]);
  }
  return chosen;
}

std::vector<std::string> ColumnsUsedBy(const Context& context, const io::Input& source,
                                       const std::vector<std::string>& expressions) {
  std::vector<std::string> texts = expressions;
  std::erase(texts, "");
  if (texts.empty() || source.IsBlank()) return {};
  return keys::ColumnsUsed(context, *source.rows, texts);
}

Batch BindBatch(const Context& context, const io::Input& source, const table::Definition& table,
                const ColumnRoles& roles, const std::vector<std::string>& except,
                const std::vector<std::string>& optional) {
  Batch batch{.key = roles.key};
  std::vector<types::Column> casts;
  for (const std::string& name : source.rows->column_names()) {
    if (Contains(except, name)) continue;
    const auto column = FindName(table.column_names(), name);
    if (!column) {
      if (Contains(optional, name)) continue;
      const auto nearest = NearestName(table.column_names(), name);
      throw Error(
          ErrorKind::kBadInput,
          Str("{} has a column {}, which {} lacks", source.rows->name(), name, table.path()),
          Msg("{}add it with `--evolve-schema`, or leave it out with `--except {}`",
              nearest ? Str("is it {}? If not, ", *nearest) : "", name));
    }
    if (Contains(batch.given, table.column_names()[*column])) {
      throw Error(ErrorKind::kBadInput, Str("{} has two columns for {}", source.rows->name(), name),
                  "rename one of them");
    }
    batch.given.push_back(table.column_names()[*column]);
    casts.push_back({name, roles.ViewOf(name), table.columns()[*column].type});
  }
  std::ranges::copy_if(table.column_names(), std::back_inserter(batch.kept),
                       [&](const std::string& name) { return !Contains(batch.given, name); });
  for (const std::string& name : batch.key) {
    if (source.IsBlank() || Contains(batch.given, name)) continue;
    RequireName(source.rows->column_names(), name, source.rows->name());
    throw Error(ErrorKind::kUsage, Str("the key needs {}, which is left out", name),
                Msg("take it out of `--except`"));
  }
  batch.input = {std::make_shared<CastSource>(ParsingStrings(context, source, casts), casts),
                 Format::kParquet};
  return batch;
}

Error WithKeyOfRow(const Context& context, const io::Input& source,
                   const std::vector<std::string>& key, const Error& error, RowId row) {
  const keys::Projection columns(context, *source.rows, keys::Terms(key, types::View::kWritten));
  return {error.kind(),
          Str("{} (in the row with {})", error.what(),
              DescribeKey(key, ReadCells(columns, {row})[row])),
          error.advice()};
}

}  // namespace lakekey::apply
