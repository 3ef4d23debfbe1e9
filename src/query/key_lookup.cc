#include "query/key_lookup.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/open_run.h"
#include "index/point_lookup.h"
#include "keys/encoding.h"
#include "keys/nulls.h"
#include "sql/duckdb/parser.h"
#include "types/batch.h"
#include "types/convert.h"
#include "types/memory_source.h"
#include "types/text/strings.h"
#include "types/type_facts.h"

namespace lakekey::query {
namespace {

// Beyond this, most pages of a large table would be read anyway.
constexpr std::int64_t kMaxLookupKeys = 10'000;

using Constants = std::optional<std::vector<const Node*>>;

// The constants of which a column must equal one for a test to be true, if there are such.
Constants ConstantsFor(const Model& model, const Node& test, int column) {
  const auto is_column = [&](const Node& node) {
    const auto use = model.AsColumn(node);
    return use && use->column == column;
  };
  std::vector<const Node*> values;
  if (test.IsConjunction()) {
    for (const Node& operand : test.operands) {
      Constants some = ConstantsFor(model, operand, column);
      if ((test.kind == NodeKind::kAnd) == some.has_value()) return some;
      if (some) values.insert(values.end(), some->begin(), some->end());
    }
    return test.kind == NodeKind::kOr ? Constants(values) : std::nullopt;
  }
  if (test.kind != NodeKind::kEqual && test.kind != NodeKind::kIn) return std::nullopt;
  const bool is_flipped = test.kind == NodeKind::kEqual && model.ColumnsOf(test[0]).empty();
  const Node& subject = test[is_flipped ? 1 : 0];
  // (a, b) IN ((1, 2), (3, 4))
  const auto field = std::ranges::find_if(subject.operands, is_column) - subject.operands.begin();
  const bool is_row = subject.Calls("row") && field < std::ssize(subject.operands);
  if (!is_row && !is_column(subject)) return std::nullopt;
  for (const Node& value : test.operands) {
    if (&value == &subject) continue;
    if (!model.ColumnsOf(value).empty()) return std::nullopt;
    if (is_row && (!value.Calls("row") || value.operands.size() != subject.operands.size()))
      return std::nullopt;
    values.push_back(is_row ? &value[field] : &value);
    // In rows, DuckDB lets NULL equal NULL, and text is no longer a literal of any type.
    if (is_row && !values.back()->Is(NodeKind::kInteger, NodeKind::kString)) return std::nullopt;
  }
  return values;
}

// The constants as values of the column, or null unless DuckDB would compare them as just those.
ArrayPtr EvaluateConstants(sql::Connection& connection, const Model& model,
                           const std::vector<const Node*>& constants, const TypePtr& type) {
  const auto are_all = [&](NodeKind kind) {
    return std::ranges::all_of(constants, [&](const Node* node) { return node->kind == kind; });
  };
  const auto is_exact = [](const TypePtr& each) {
    return arrow::is_integer(each->id()) || arrow::is_decimal(each->id());
  };
  if (types::IsText(*type) ? are_all(NodeKind::kString)
                           : is_exact(type) && are_all(NodeKind::kInteger)) {
    types::StringsBuilder texts(std::ssize(constants));
    for (const Node* node : constants)
      texts.Append(node->kind == NodeKind::kString ? node->text : std::to_string(node->number));
    return types::Convert(texts.Finish(), type);
  }
  if (model.reads_clock) return nullptr;
  // A list has the type in which its elements would be compared. The first stands for the column.
  const sql::Registration column = connection.registry().Register(
      Ok(arrow::RecordBatch::MakeEmpty(arrow::schema({arrow::field("c", type)}))));
  std::vector<Node> items = {sql::MakeCall("any_value", {sql::MakeName({"c"})})};
  for (const Node* node : constants) items.push_back(*node);
  const std::string list = sql::Print(connection, sql::MakeCall("list_value", std::move(items)));
  const ArrayPtr values =
      connection.Query(Str("SELECT unnest({}) FROM {}", list, column.sql()))->column(0)->Slice(1);
  const TypePtr& found = values->type();
  const bool are_instants = found->id() == arrow::Type::TIMESTAMP && found->id() == type->id() &&
                            types::IsZoned(*found) == types::IsZoned(*type) &&
                            types::TicksPerSecond(*found) == types::TicksPerSecond(*type);
  const bool is_same = found->Equals(type) || are_instants || (is_exact(found) && is_exact(type)) ||
                       (types::IsText(*found) && types::IsText(*type));
  return is_same ? types::Convert(values, type) : nullptr;
}

// Every combination of the values that the tests allow in the key's columns, or null.
BatchPtr KeysOfUse(sql::Connection& connection, const Model& model, const std::vector<Node>& tests,
                   const std::vector<int>& positions, const SchemaPtr& key) {
  const Node all = sql::MakeAnd(tests);
  const auto constants =
      Map(positions, [&](int position) { return ConstantsFor(model, all, position); });
  std::int64_t count = 1;
  for (const Constants& some : constants) {
    if (!some) return nullptr;
    count *= std::ssize(*some);
    if (count > kMaxLookupKeys) return nullptr;
  }
  std::vector<ArrayPtr> columns;
  std::int64_t period = 1;
  for (const FieldPtr& field : key->fields()) {
    const ArrayPtr values =
        EvaluateConstants(connection, model, *constants[columns.size()], field->type());
    if (!values) return nullptr;
    std::vector<std::int32_t> picks(count);
    for (std::int64_t i = 0; i < count; ++i)
      picks[i] = static_cast<std::int32_t>(i / period % values->length());
    period *= values->length();
    const BatchPtr one = types::MakeBatch(arrow::schema({field}), values->length(), {values});
    columns.push_back(count == values->length() ? values : types::TakeRows(one, picks)->column(0));
  }
  return arrow::RecordBatch::Make(key, count, std::move(columns));
}

bool CanLookUp(const FieldPtr& field) {
  const arrow::Type::type type = field->type()->id();
  return !arrow::is_floating(type) && !arrow::is_nested(type) &&
         keys::WhyIncomparable(*field).empty();
}

KeyLookup LookUpByKey(Workspace& workspace, const Model& model, LakeTable& table,
                      std::span<const std::vector<Node>> uses, const UniqueKey& key,
                      bool is_primary) {
  const auto positions = table.Positions(key.columns);
  if (!positions) return {};
  const SchemaPtr schema =
      arrow::schema(Map(*positions, [&](int at) { return table.schema()->field(at); }));
  if (!std::ranges::all_of(schema->fields(), CanLookUp)) return {};
  std::vector<BatchPtr> batches;
  try {
    for (const std::vector<Node>& tests : uses) {
      batches.push_back(KeysOfUse(workspace.connection, model, tests, *positions, schema));
      if (!batches.back()) return {};
    }
  } catch (const sql::SqlError&) {
    return {};  // The query itself will say what is wrong with the constant.
  } catch (const types::ConversionError&) {
    return {};
  }

  const Context& context = workspace.context;
  const table::SnapshotPtr& snapshot = table.input().snapshot;
  index::KeyIndex index = is_primary ? index::KeyIndex(context, snapshot, key.columns)
                                     : index::KeyIndex::OfUniqueKey(context, snapshot, key);
  // Without a run, DuckDB's scan is the faster, since it skips row groups too.
  if (index.cache_dir().List(index::kRunEnding).empty() && !context.stress().Forces("key-lookup"))
    return {};
  const auto sought = types::OpenBatches("the keys", schema, batches);
  const keys::Projection values(context, *sought, keys::Terms(index.columns()));
  RowSet wanted = sought->LiveRows();
  keys::TakeNulls(values, wanted, false);
  std::vector<RowId> rows;
  const index::FoundKeys found = index::LookUpKeys(
      context, index, values, wanted, [&](RowId stored, RowId) { rows.push_back(stored); });
  std::ranges::sort(rows);
  return {table.Pick(rows), found.found_keys + found.missing_keys};
}

}  // namespace

KeyLookup LookUpRows(Workspace& workspace, const Model& model, LakeTable& table,
                     std::span<const std::vector<Node>> uses) {
  // A smaller table is scanned in the time that a lookup takes to prepare.
  constexpr RowId kLeastRows = 1 << 17;
  const Stress& stress = workspace.context.stress();
  if (uses.empty() || stress.Forces("key-scan") ||
      (table.input().rows->size() < kLeastRows && !stress.Forces("key-lookup"))) {
    return {};
  }
  if (table.key()) {
    KeyLookup lookup = LookUpByKey(workspace, model, table, uses, {table.key()->columns}, true);
    if (lookup.rows) return lookup;
  }
  for (const UniqueKey& key : table.declared().unique_keys) {
    if (!key.where.empty()) continue;
    KeyLookup lookup = LookUpByKey(workspace, model, table, uses, key, false);
    if (lookup.rows) return lookup;
  }
  return {};
}

}  // namespace lakekey::query
