#include "apply/debezium/omitted_values.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <unordered_set>

#include "apply/cdc/absent_marks.h"
#include "apply/debezium/event_rows.h"
#include "apply/debezium/key_changes.h"
#include "base/error.h"
#include "base/text.h"
#include "keys/encoding.h"
#include "keys/nulls.h"
#include "types/type_facts.h"

namespace lakekey::apply::debezium {
namespace {

// For messages without a schema. An array of text, bytes, dates or integers may have one.
bool SurelyLacksPlaceholder(const arrow::DataType& type) {
  if (!types::IsList(type)) return false;
  const arrow::Type::type item = type.field(0)->type()->id();
  return arrow::is_floating(item) || arrow::is_decimal(item) || item == arrow::Type::BOOL ||
         item == arrow::Type::INT16 || item == arrow::Type::TIMESTAMP ||
         item == arrow::Type::STRUCT;
}

bool IsTextArray(const arrow::DataType& type) {
  return type.id() == arrow::Type::LIST && type.field(0)->type()->id() == arrow::Type::STRING;
}

// Addresses, ranges, and numerics under decimal.handling.mode=string have the schema of text[].
bool SpellsAnotherType(std::string_view text) {
  const auto has_only = [&](std::string_view signs) {
    return text.find_first_not_of(signs) == std::string_view::npos;
  };
  const bool is_range = text.find_first_of("[(") == 0 && text.find(',') != std::string_view::npos &&
                        text.find_last_of("])") == text.size() - 1;
  return is_range || text == "empty" || EqualsIgnoreCase(text, "NaN") ||
         text.ends_with("nfinity") || (!text.empty() && has_only("0123456789.-/")) ||
         (text.find(':') != std::string_view::npos && has_only("0123456789abcdef:./"));
}

bool HoldsAnotherType(const arrow::Array& lists, std::int32_t row) {
  if (!IsTextArray(*lists.type())) return true;
  const arrow::StringArray texts(
      static_cast<const arrow::ListArray&>(lists).value_slice(row)->data());
  for (std::int64_t i = 0; i < texts.length(); ++i) {
    if (texts.IsValid(i) && !SpellsAnotherType(texts.GetView(i))) return false;
  }
  return true;
}

// The updates and the changes of key among `rows`. The latter become heirs.
RowSet RowsThatMayOmit(const Context& context, const RowSet& rows, Events& events) {
  const types::RowSource& source = *events.batch.input.rows;
  std::unordered_set<std::uint64_t> deleted;
  ForEachPosition(context, source, events.rows.Intersection(events.deletes),
                  [&](RowId /*row*/, const Position& each) { deleted.insert(each.ChangeId()); });
  // A file has no headers, and the delete may have ended the one before it.
  std::unordered_set<RowId> firsts;
  for (const types::SourceFile& file : EventRows::Behind(source)->files())
    firsts.insert(file.first);
  RowSet found(rows.size());
  ForEachPosition(context, source, rows, [&](RowId row, const Position& position) {
    const bool is_move = position.is_create && position.log == Log::kPostgres &&
                         (position.may_omit || deleted.contains(position.ChangeId()) ||
                          (!position.is_from_topic && firsts.contains(row)));
    if (is_move) events.heirs.Add(row);
    if (is_move || position.may_omit) found.Add(row);
  });
  return found;
}

}  // namespace

void FindOmittedValues(const Context& context, const CdcDeclaration& declaration,
                       const table::Definition& table, Events& events) {
  const types::RowSource& source = *events.batch.input.rows;
  const EventRows& parsed = *EventRows::Behind(source);
  events.heirs = parsed.Heirs();
  if (declaration.ignores_nulls || declaration.absent == kAbsentIsNull) return;
  RowSet all(source.size());
  for (const FieldPtr& field : table.schema()->fields()) {
    const std::string& name = field->name();
    if (!FindName(events.batch.given, name)) continue;
    if (!parsed.LacksPlaceholder(name) && !SurelyLacksPlaceholder(*field->type())) {
      if (!IsTextArray(*field->type())) continue;
      events.text_arrays.insert(name);
    }
    RowSet rows = events.upserts.Intersection(events.rows);
    if (events.lacking.contains(name)) rows.RemoveAll(events.lacking.at(name));
    RowSet nulls = keys::TakeNulls({context, source, {{name}}}, rows, true);
    all.AddAll(nulls);
    events.doubtful[name] = std::move(nulls);
  }
  if (all.Count() > 0) all = RowsThatMayOmit(context, all, events);
  for (auto& [name, rows] : events.doubtful) rows.KeepOnly(all);
  std::erase_if(events.doubtful, [](const auto& column) { return column.second.Count() == 0; });
}

// The largest values leave a row until it has about 2,000 bytes, so no other counts for more than
// this one. Half of that leaves room for columns that are not captured, or that have since shrunk.
bool MayBeOmitted(const arrow::RecordBatch& events, const std::string& column, std::int32_t event,
                  char mark) {
  constexpr std::size_t kRowBytes = 1000;
  const auto size_of = [&](const ArrayPtr& values) {
    const ArrayPtr value = values->Slice(event, 1);
    return keys::EncodedRows({&value, 1}, 1)[0].size();
  };
  const ArrayPtr values = events.GetColumnByName(column);
  if (values->IsNull(event) || (mark == kDoubtfulTextMark && !HoldsAnotherType(*values, event)))
    return false;
  const std::size_t own = size_of(values);
  if (own * events.num_columns() <= kRowBytes) return false;
  std::size_t row = own;
  for (int i = 0; i < events.num_columns() && row <= kRowBytes; ++i) {
    const std::string& name = events.column_name(i);
    if (name != column && !name.starts_with("_lakekey_"))
      row += std::min(own, size_of(events.column(i)));
  }
  return row > kRowBytes;
}

Error UndecidedNull(const std::string& event, const std::string& column) {
  return {ErrorKind::kUsage,
          Str("{} has NULL for {} after a large value, and for this type Debezium sends NULL also "
              "if the value is unchanged",
              event, column),
          Msg("give the source table REPLICA IDENTITY FULL; for the events so far, add `--absent "
              "keep` to keep such values, or `--absent null`; the table records the choice")};
}

}  // namespace lakekey::apply::debezium
