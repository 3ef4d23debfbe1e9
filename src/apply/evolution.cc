#include "apply/evolution.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <atomic>

#include "base/tasks.h"
#include "base/text.h"
#include "io/table_sink.h"
#include "types/rejects.h"
#include "types/type_facts.h"

namespace lakekey::apply {
namespace {

bool ValuesFit(const Context& context, const types::RowSource& source, const RowSet& rows,
               const keys::Term& term) {
  const types::Rejects::Scope strict(source.rejects(), types::Rejects::Mode::kStrict);
  try {
    keys::Projection(context, source, {term}).ForEach(rows, "trying a type", [](const auto&, auto) {
    });
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;
    return false;
  }
}

// Whether every value of `from` converts. `to` is evolved from it, so struct fields stay in place.
bool AlwaysConverts(const TypePtr& from, const TypePtr& to) {
  if (from->num_fields() == 0 || from->id() != to->id())
    return table::IsWidening(from, to) || from->Equals(to);
  for (int i = 0; i < from->num_fields(); ++i) {
    if (!AlwaysConverts(from->field(i)->type(), to->field(i)->type())) return false;
  }
  return true;
}

bool HasFraction(const arrow::DataType& type) {
  return arrow::is_floating(type.id()) ||
         (arrow::is_decimal(type.id()) && static_cast<const arrow::DecimalType&>(type).scale() > 0);
}

}  // namespace

FieldPtr EvolveField(const Context& context, const FieldPtr& stored, const types::RowSource& source,
                     const types::Column& incoming, const types::HeldOnlyNull& is_empty) {
  const keys::Term term{Quote(incoming.name, '"'), incoming.view};
  const FieldPtr given = keys::Projection(context, source, {term}).schema()->field(0);
  const bool keeps_scale =
      incoming.view == types::View::kStoredKey &&
      types::IsText(
          *source.Prepare({{incoming.name, types::View::kWritten}})->schema()->field(0)->type());
  TypePtr tried;
  for (const auto level :
       {types::Evolution::kFields, types::Evolution::kWiden, types::Evolution::kRetype}) {
    FieldPtr field = types::Evolve(stored, given, level, is_empty);
    if (!field->type()->Equals(stored->type())) {
      field = io::AsTableField(field);
      if (keeps_scale && HasFraction(*field->type())) continue;
    }
    if (tried && tried->Equals(field->type())) continue;
    tried = field->type();
    if (tried->Equals(given->type()) ||
        ValuesFit(context, source, source.LiveRows(), {term.text, term.view, tried})) {
      return field;
    }
  }
  return stored;
}

types::HeldOnlyNull EmptinessIn(const Context& context, const table::SnapshotPtr& table,
                                const std::string& column) {
  return [&context, table, column](std::span<const int> path) {
    if (!FindColumn(table, column)) return true;
    // Deleted rows count too, since they are read with the others of their pages.
    const io::Input input = io::OpenInput(context, table, table::Parts::kFiles);
    const keys::Projection values(context, *input.rows, {{Quote(column, '"')}});
    const RowSet all = RowSet::All(input.rows->size());
    std::atomic<bool> has_values = false;
    ParallelFor(context, input.rows->parts().size(), [&](std::size_t part, std::size_t /*worker*/) {
      if (has_values) return;
      values.ReadPart(part, all, [&](const BatchPtr& batch, RowIds /*rows*/) {
        if (types::HasValues(batch->column(0), path)) has_values = true;
      });
    });
    return !has_values;
  };
}

bool EvolveColumn(const Context& context, const table::SnapshotPtr& table, const FieldPtr& field,
                  table::Transaction& transaction) {
  const table::DefinitionPtr before = transaction.definition();
  const std::size_t column = RequireName(before->column_names(), field->name(), before->path());
  const table::Field& stored = before->columns()[column];
  if (stored.type->Equals(field->type())) {
    if (stored.untyped && !types::IsUntyped(*field)) transaction.SetType(column, field);
    return false;
  }
  // The text of a partition value stays as it is, and is right only for a wider integer.
  if (before->IsPartitionColumn(column) && !arrow::is_integer(field->type()->id())) return false;
  if (FindColumn(table, stored.name) && !AlwaysConverts(stored.type, field->type())) {
    const io::Input input = io::OpenInput(context, table);
    if (!ValuesFit(context, *input.rows, RowSet::All(input.rows->size()),
                   {Quote(stored.name, '"'), types::View::kStored, field->type()})) {
      return false;
    }
  }
  transaction.SetType(column, field);
  return true;
}

FieldPtr FindColumn(const table::SnapshotPtr& table, const std::string& name) {
  const auto at = table ? FindName(table->definition()->column_names(), name) : std::nullopt;
  return at ? table->definition()->schema()->fields()[*at] : nullptr;
}

void EvolveToSchema(const Context& context, const table::SnapshotPtr& table,
                    const SchemaPtr& schema, types::Evolution level,
                    table::Transaction& transaction) {
  for (const FieldPtr& incoming : schema->fields()) {
    const FieldPtr stored = FindColumn(table, incoming->name());
    if (!stored) continue;
    const FieldPtr field =
        types::Evolve(stored, incoming, level, EmptinessIn(context, table, stored->name()));
    EvolveColumn(context, table, io::AsTableField(field, table->path()), transaction);
  }
}

void WidenTerms(const Context& context, const types::RowSource& source,
                std::vector<keys::Term>& terms) {
  std::vector<keys::Term> untyped = terms;
  for (keys::Term& term : untyped) term.type = nullptr;
  const SchemaPtr own = keys::Projection(context, source, untyped).schema();
  for (int i = 0; i < own->num_fields(); ++i) {
    TypePtr& type = terms[i].type;
    if (!type) continue;
    const FieldPtr& field = own->field(i);
    const FieldPtr widened = types::Evolve(field->WithType(type), field, types::Evolution::kWiden);
    if (!widened->type()->Equals(type)) type = io::AsTableField(widened)->type();
  }
}

}  // namespace lakekey::apply
