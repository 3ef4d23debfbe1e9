#include "apply/merge/rule.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "keys/ranking.h"

namespace lakekey::apply {

bool UsesFileName(const Context& context, const types::RowSource& table, const std::string& term) {
  return Lower(term).find("_file") != std::string::npos &&
         std::ranges::any_of(
             keys::ColumnsUsed(context, table, {&term, 1}),
             [&](const std::string& name) { return !FindName(table.column_names(), name); });
}

Rule WithoutFileTerms(const Context& context, const types::RowSource& table, Rule rule) {
  if (rule.prefer && UsesFileName(context, table, rule.prefer->column)) rule.prefer.reset();
  std::erase_if(rule.order, [&](const OrderTerm& term) {
    return UsesFileName(context, table, term.expression);
  });
  return rule;
}

std::vector<std::string> MissingOrder(const Context& context, const types::RowSource& table,
                                      const Batch& batch, const Rule& rule) {
  const keys::Ranking ranking(rule);
  std::vector<std::string> names =
      keys::ColumnsUsed(context, table, Map(ranking.terms(), &keys::Term::text));
  std::erase_if(names, [&](const std::string& name) { return !FindName(batch.kept, name); });
  return names;
}

void RequireTypedOrder(const Context& context, const io::Input& source, const TextOptions& text,
                       const Rule& rule) {
  if (!format::IsText(source.format)) return;
  for (const OrderTerm& term : rule.order) {
    const std::string name = Unquote(term.expression);
    const auto names_it = [&](const auto& type) { return EqualsIgnoreCase(type.first, name); };
    if (!FindName(source.rows->column_names(), name) || std::ranges::any_of(text.types, names_it)) {
      continue;
    }
    const keys::Projection column(context, *source.rows, {{name}});
    const arrow::Type::type type = column.schema()->field(0)->type()->id();
    if (type != arrow::Type::STRING && type != arrow::Type::NA) continue;
    std::atomic<bool> has_value = false;
    column.ForEach(source.rows->LiveRows(), "reading the order",
                   [&](const BatchPtr& batch, RowIds /*rows*/) {
                     if (batch->column(0)->null_count() < batch->num_rows()) has_value = true;
                   });
    if (has_value) continue;
    throw Error(ErrorKind::kBadInput,
                Str("{} has no value of {}, so its type in the new table is unknown",
                    source.rows->name(), name),
                Msg("give it, as in `--types {}`", name + "=timestamp"));
  }
}

}  // namespace lakekey::apply
