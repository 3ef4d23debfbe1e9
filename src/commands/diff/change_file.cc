#include "commands/diff/change_file.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <utility>

#include "apply/rows.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "commands/diff/values.h"
#include "index/declarations.h"
#include "io/command_text.h"
#include "keys/nulls.h"
#include "types/batch.h"
#include "types/text/render.h"
#include "types/text/strings.h"
#include "types/type_facts.h"

namespace lakekey::diff {
namespace {

// What is written of one of B's columns. Text is typed as `cat` types it, unless A holds text.
keys::Term TermToWrite(const Both<io::Input>& inputs, const Columns& columns, std::size_t column,
                       Format format) {
  const std::string& name = inputs[kAfter].rows->column_names()[column];
  const auto pair = std::ranges::find(columns.pairs, name, &ColumnPair::name);
  if (pair - columns.pairs.begin() < std::ssize(columns.KeyTerms(kAfter)))
    return pair->terms[kAfter];
  if (!format::IsText(inputs[kAfter].format)) return {name};
  if (pair != columns.pairs.end() && pair->terms[kAfter].type) return pair->terms[kAfter];
  if (format::IsText(format) &&
      format::IsDelimited(format) == format::IsDelimited(inputs[kAfter].format)) {
    return {name, types::View::kWritten};
  }
  const std::string& before = columns.names_before[column];
  if (before.empty() || format::IsText(inputs[kBefore].format))
    return pair != columns.pairs.end() && !before.empty() ? pair->terms[kAfter] : keys::Term{name};
  const TypePtr stored = inputs[kBefore].rows->Prepare({{before}})->schema()->field(0)->type();
  if (types::IsBytes(*stored)) return {name, types::View::kStored, stored};
  return {name, types::IsText(*stored) ? types::View::kWritten : types::View::kStored};
}

template <typename KindOf>
ArrayPtr KindsOf(RowIds rows, const KindOf& kind_of) {
  types::StringsBuilder kinds(std::ssize(rows));
  for (const RowId row : rows) kinds.Append(kind_of(row));
  return kinds.Finish();
}

bool HasNullKey(const keys::Projection& key, const RowSet& rows) {
  RowSet others = rows.Copy();
  return keys::TakeNulls(key, others, false).Count() > 0;
}

Message MergeCommand(const Comparison& comparison, const io::Input& before,
                     const DiffOptions& options, const DiffReport& report,
                     const std::string& marker, bool has_null_key, bool has_new_columns) {
  const auto key = Map(comparison.columns().KeyTerms(kBefore), [&](const keys::Term& term) {
    return Contains(before.rows->column_names(), term.text) ? io::SqlColumn(term.text) : term.text;
  });
  const bool is_target = before.snapshot && !options.source.version;
  Message flags;
  if (has_null_key) flags += io::Flag("--null-keys", "group");
  if (has_new_columns || !report.retyped_columns.empty()) flags += Msg(" `--evolve-schema`");
  // Under a declared rule, a row that is older in B would lose. The key is an order that ties.
  const auto declared =
      before.snapshot ? index::ReadDeclarations(*before.snapshot->definition(), true).any_key()
                      : std::nullopt;
  if (declared && !declared->rule.empty())
    flags += Msg(" `--order-by {}` `--ties last`", key.front());
  const Output& output = *options.output;
  const bool is_stored = output.stream == nullptr && output.path != "-";
  return Msg("`lakekey merge {} {} --key {} --delete-when {} --except {}`{}",
             is_target ? options.source.path : "TABLE", is_stored ? output.path : "CHANGES",
             Join(key, ","), marker + " = 'delete'", marker, flags);
}

}  // namespace

Message WriteChanges(const Comparison& comparison, const Both<io::Input>& inputs,
                     const Changes& changes, const DiffOptions& options, io::Sink& sink,
                     DiffReport& report) {
  const Context& context = comparison.context();
  const Columns& columns = comparison.columns();
  Both<std::vector<keys::Term>> terms;
  for (std::size_t i = 0; i < columns.names_before.size(); ++i) {
    terms[kAfter].push_back(TermToWrite(inputs, columns, i, sink.format()));
    if (columns.names_before[i].empty()) continue;
    const std::vector<keys::Term> key = columns.KeyTerms(kBefore);
    const auto part = std::ranges::find(key, columns.names_before[i], &keys::Term::text);
    terms[kBefore].push_back(
        part != key.end() ? *part : keys::Term{columns.names_before[i], types::View::kWritten});
  }
  const keys::Projection before(context, comparison.source(kBefore), terms[kBefore]);
  const keys::Projection after(context, comparison.source(kAfter), terms[kAfter]);

  arrow::FieldVector fields = after.schema()->fields();
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::string& name = columns.names_before[i];
    fields[i] = types::AsOptional(name.empty() ? fields[i] : fields[i]->WithName(name));
  }
  std::string marker = "_change";
  while (FindName(Map(fields, &arrow::Field::name), marker)) marker += "_";
  fields.push_back(arrow::field(marker, arrow::utf8()));
  const SchemaPtr schema = arrow::schema(fields);

  RowSet upserts = changes.inserted.Copy();
  upserts.AddAll(changes.updated);
  io::Feed feed{.schema = schema, .part_rows = apply::MakeFeed(after, upserts).part_rows};
  const std::size_t parts_after = feed.part_rows.size();
  std::ranges::copy(apply::MakeFeed(before, changes.deleted).part_rows,
                    std::back_inserter(feed.part_rows));
  const auto write_upserts = [&](const BatchPtr& batch, RowIds rows) {
    std::vector<ArrayPtr> arrays = batch->columns();
    arrays.push_back(KindsOf(
        rows, [&](RowId row) { return changes.updated.Contains(row) ? "update" : "insert"; }));
    return types::MakeBatch(schema, batch->num_rows(), std::move(arrays));
  };
  // Only the key of a deleted row matters, so a value that B's type cannot hold is left out.
  const auto write_deletes = [&](const BatchPtr& batch, RowIds rows) {
    std::vector<ArrayPtr> arrays;
    int next = 0;
    for (const std::string& name : columns.names_before) {
      const TypePtr& type = fields[arrays.size()]->type();
      if (name.empty()) {
        arrays.push_back(Ok(arrow::MakeArrayOfNull(type, batch->num_rows())));
        continue;
      }
      const ArrayPtr values = types::Decode(batch->column(next++));
      const bool is_spelled =
          format::IsText(inputs[kBefore].format) && types::IsText(*values->type());
      const bool needs_spelling = types::IsText(*type) && types::IsBytes(*values->type());
      arrays.push_back(
          ConvertOrNull(needs_spelling ? types::RenderText(values) : values, type, is_spelled));
    }
    arrays.push_back(KindsOf(rows, [](RowId) { return "delete"; }));
    return types::MakeBatch(schema, batch->num_rows(), std::move(arrays));
  };
  feed.read = [&](std::size_t part, const io::Feed::Visitor& visit) {
    if (part < parts_after) {
      after.ReadPart(part, upserts, [&](const BatchPtr& batch, RowIds rows) {
        visit(write_upserts(batch, rows));
      });
    } else {
      before.ReadPart(part - parts_after, changes.deleted, [&](const BatchPtr& batch, RowIds rows) {
        visit(write_deletes(batch, rows));
      });
    }
  };
  const bool has_null_key = HasNullKey(comparison.key(kAfter), upserts) ||
                            HasNullKey(comparison.key(kBefore), changes.deleted);
  sink.Stage(feed);
  report.rows_written = feed.rows();
  report.bytes_written = sink.Publish().bytes;
  return MergeCommand(comparison, inputs[kBefore], options, report, marker, has_null_key,
                      Contains(columns.names_before, ""));
}

}  // namespace lakekey::diff
