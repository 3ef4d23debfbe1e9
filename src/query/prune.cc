#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <map>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "query/passes.h"
#include "sql/duckdb/parser.h"
#include "table/file_bounds.h"

namespace lakekey::query {
namespace {

using Filters = std::map<const Relation*, std::vector<Node>>;

// Notes a test that rows of `side` must meet to matter, if it is about just one source.
void PushDown(const Model& model, Node test, const From& side, Filters& filters) {
  const std::vector<ColumnUse> columns = model.ColumnsOf(test);
  if (columns.empty() || sql::AnyExpression(test, [](const Node& part) {
        return sql::IsVolatile(part) || part.IsSubquery();
      })) {
    return;
  }
  const Relation& source = *columns[0].relation;
  const bool may_be_null_extended = source.IsOptional() || source.role == Relation::Role::kFilter;
  if (std::ranges::count(columns, &source, &ColumnUse::relation) != std::ssize(columns) ||
      !side.Holds(source) || source.is_sampled ||
      (may_be_null_extended && !model.RejectsNulls(test))) {
    return;
  }
  const bool is_plain = source.kind == Relation::Kind::kSelect && source.PassesRows() &&
                        !source.has_window && !source.limit && source.distinct_on.empty();
  if (source.ref != nullptr || (is_plain && model.Substitute(test))) {
    filters[&source].push_back(std::move(test));
  }
}

Filters FindFilters(const Model& model) {
  Filters filters;
  for (const Relation& block : model.relations()) {
    bool counts_on_order = false;
    block.ForEachJoin(
        [&](const From& join) { counts_on_order |= join.is_asof || join.is_positional; });
    if (!block.from || counts_on_order || block.is_sampled) continue;
    for (const Node& test : block.where) PushDown(model, test, *block.from, filters);
    for (const Node& test : filters[&block]) PushDown(model, test, *block.from, filters);
    block.ForEachJoin([&](const From& join) {
      for (const Node& test : join.on) {
        if (!join.NullExtends(*join.left)) PushDown(model, test, *join.right, filters);
        if (!join.NullExtends(*join.right) && !join.Filters())
          PushDown(model, test, *join.left, filters);
      }
    });
  }
  return filters;
}

// Turns tests of a table's rows into tests of its files.
class FileTests {
 public:
  FileTests(const Model& model, LakeTable& table) : model_(model), table_(table) {}

  std::vector<Node> TranslateAll(const std::vector<Node>& tests) {
    return Map(tests, [&](const Node& test) { return Translate(test); });
  }

  Node Translate(const Node& test) {
    const std::vector<ColumnUse> columns = model_.ColumnsOf(test);
    if (std::ranges::all_of(columns, [&](const ColumnUse& use) {
          return table_.PartitionValues(use.column) != nullptr;
        })) {
      Node exact = test;
      Unqualify(exact);
      return exact;
    }
    if (test.IsConjunction()) return sql::MakeNode(test.kind, TranslateAll(test.operands));
    constexpr std::size_t kLongestList = 1'000;
    if (test.kind == NodeKind::kIn && test.operands.size() <= kLongestList) {
      std::vector<Node> parts;
      for (std::size_t i = 1; i < test.operands.size(); ++i) {
        parts.push_back(Equals(test[0], test[i]));
      }
      return sql::MakeNode(NodeKind::kOr, std::move(parts));
    }
    if (test.kind == NodeKind::kBetween) return Between(test[0], test[1], test[2]);
    if (test.kind == NodeKind::kIsNull) return Flag(test[0], "nulls", table::MayHaveNulls);
    if (test.kind == NodeKind::kIsNotNull) return Flag(test[0], "values", table::MayHaveValues);
    return test.IsComparison() ? Compare(test) : sql::MakeAnd({});
  }

  // The positions of the files that pass, if the log says anything about them.
  std::optional<std::vector<std::size_t>> Run(sql::Connection& connection, const Node& test) {
    if (statistics_.empty()) return std::nullopt;
    arrow::Int64Builder positions;
    for (std::int64_t i = 0; i < std::ssize(table_.input().rows->files()); ++i)
      Ok(positions.Append(i));
    statistics_["file"] = Ok(positions.Finish());
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    for (const auto& [name, values] : statistics_) {
      fields.push_back(arrow::field(name, values->type()));
      arrays.push_back(values);
    }
    const sql::Registration registration = connection.registry().Register(
        arrow::RecordBatch::Make(arrow::schema(fields), arrays[0]->length(), arrays));
    const BatchPtr found = connection.Query(Str("SELECT file FROM {} WHERE {} ORDER BY file",
                                                registration.sql(), sql::Print(connection, test)));
    const auto& files = static_cast<const arrow::Int64Array&>(*found->column(0));
    return std::vector<std::size_t>(files.raw_values(), files.raw_values() + files.length());
  }

 private:
  void Unqualify(Node& part) {
    if (const auto use = model_.ColumnIn(part)) {
      part.names.erase(part.names.begin());
      statistics_[Str("c{}", use->column)] = table_.PartitionValues(use->column);
    }
    sql::ForEachSubexpression(part, [&](Node& child) { Unqualify(child); });
  }

  Node Compare(const Node& test) {
    const bool is_flipped = !model_.AsColumn(test[0]);
    const Node& column = test[is_flipped ? 1 : 0];
    const Node& value = test[is_flipped ? 0 : 1];
    if (test.kind == NodeKind::kEqual) return Equals(column, value);
    if (!test.Is(NodeKind::kLess, NodeKind::kGreaterOrEqual)) return sql::MakeAnd({});
    const bool is_ceiling = test.Is(NodeKind::kLess, NodeKind::kLessOrEqual) != is_flipped;
    return Reaches(column, value, is_ceiling,
                   test.kind == NodeKind::kLessOrEqual || test.kind == NodeKind::kGreaterOrEqual);
  }

  // What `read` says of each file, if the expression is a table's column.
  Node Flag(const Node& column, const std::string& kind, const auto& read) {
    const auto use = model_.AsColumn(column);
    if (!use || !table_.input().snapshot) return sql::MakeAnd({});
    const std::string name = Str("{}_{}", kind, use->column);
    if (!statistics_.contains(name)) {
      const ArrayPtr passes = read(table_.input().table(), table_.columns()[use->column]);
      if (!passes || arrow::BooleanArray(passes->data()).false_count() == 0)
        return sql::MakeAnd({});
      statistics_[name] = passes;
    }
    return sql::MakeName({name});
  }

  Node Equals(const Node& column, const Node& value) {
    const auto in_partition = [&](const table::TableSource& files, const std::string& name) {
      // A number is compared with any other column by casting that.
      const bool is_whole =
          arrow::is_integer(files.definition()->schema()->GetFieldByName(name)->type()->id());
      if (value.kind == NodeKind::kString) return table::MayHold(files, name, value.text);
      return value.kind == NodeKind::kInteger && is_whole
                 ? table::MayHold(files, name, std::to_string(value.number))
                 : nullptr;
    };
    return sql::MakeAnd(
        {Between(column, value, value), Flag(column, Str("holds{}", ++values_), in_partition)});
  }

  Node Between(const Node& column, const Node& least, const Node& most) {
    return sql::MakeAnd({Reaches(column, least, false, true), Reaches(column, most, true, true)});
  }

  // Whether a file may have a value below a ceiling, or above a floor.
  Node Reaches(const Node& column, const Node& limit, bool is_ceiling, bool is_inclusive) {
    const auto use = model_.AsColumn(column);
    if (!use || !model_.ColumnsOf(limit).empty()) return sql::MakeAnd({});
    const auto [known, is_new] = bounds_.try_emplace(use->column);
    std::optional<table::FileBounds>& bounds = known->second;
    if (is_new && table_.input().snapshot)
      bounds = table::ReadBounds(table_.input().table(), table_.columns()[use->column]);
    // Text that is cast to be compared no longer sorts as its bounds do.
    const bool is_text = limit.kind == NodeKind::kString;
    if (!bounds || (bounds->lower->type_id() == arrow::Type::STRING && !is_text))
      return sql::MakeAnd({});
    const std::string name = Str("{}{}", is_ceiling ? "lower" : "upper", use->column);
    statistics_[name] = is_ceiling ? bounds->lower : bounds->upper;
    const NodeKind below = is_inclusive ? NodeKind::kLessOrEqual : NodeKind::kLess;
    const NodeKind above = is_inclusive ? NodeKind::kGreaterOrEqual : NodeKind::kGreater;
    const auto [values, is_first] = have_values_.try_emplace(use->column);
    if (is_first) values->second = Flag(column, "values", table::MayHaveValues);
    return sql::MakeNode(NodeKind::kCoalesce,
                         {sql::MakeNode(is_ceiling ? below : above, {sql::MakeName({name}), limit}),
                          values->second});
  }

  const Model& model_;
  LakeTable& table_;
  std::map<int, std::optional<table::FileBounds>> bounds_;
  std::map<int, Node> have_values_;
  int values_ = 0;  // Those that have been looked for in partitions.
  std::map<std::string, ArrayPtr> statistics_;
};

std::optional<std::vector<std::size_t>> TestFiles(Workspace& workspace, const Model& model,
                                                  Filters& filters, const TableRef& ref) {
  FileTests tests(model, *ref.table);
  std::vector<Node> uses;
  for (const Relation& use : model.relations()) {
    if (use.ref == &ref) uses.push_back(sql::MakeAnd(tests.TranslateAll(filters[&use])));
  }
  if (uses.empty()) return std::nullopt;
  try {
    return tests.Run(workspace.connection, sql::MakeNode(NodeKind::kOr, std::move(uses)));
  } catch (const sql::SqlError&) {
    return std::nullopt;  // The query itself will say what is wrong with the test.
  }
}

std::shared_ptr<TableSubset> Choose(Workspace& workspace, const Model& model, Filters& filters,
                                    const TableRef& ref) {
  LakeTable& table = *ref.table;
  // The duplicates of a violated key are looked for in the whole table.
  if (table.input().rows->files().size() <= 1 || (table.key() && !table.KeyHolds())) {
    return table.Whole();
  }
  auto files = TestFiles(workspace, model, filters, ref);
  return files ? table.Narrow(std::move(*files)) : table.Whole();
}

std::vector<bool> NeededColumns(const Model* model, const TableRef& ref) {
  const bool is_followed = model != nullptr;
  std::vector<bool> columns(ref.table->columns().size(), !is_followed);
  if (!is_followed) return columns;
  for (const Relation& use : model->relations()) {
    if (use.ref != &ref) continue;
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i] = columns[i] || use.needed[i];
  }
  return columns;
}

}  // namespace

std::optional<std::vector<std::size_t>> FilesThatPass(Workspace& workspace, const Model& model,
                                                      const TableRef& ref) {
  if (model.has_collation) return std::nullopt;
  Filters filters = FindFilters(model);
  return TestFiles(workspace, model, filters, ref);
}

std::map<std::string, KeyLookup> LookUpKeys(Workspace& workspace, const Expansion& query,
                                            const Model* model) {
  std::map<std::string, KeyLookup> lookups;
  if (model == nullptr || model->has_collation) return lookups;
  Filters filters = FindFilters(*model);
  for (const auto& [view, ref] : query.refs) {
    std::vector<std::vector<Node>> uses;
    for (const Relation& use : model->relations()) {
      if (use.ref == &ref) uses.push_back(filters[&use]);
    }
    KeyLookup lookup = LookUpRows(workspace, *model, *ref.table, uses);
    if (lookup.rows) lookups[view] = std::move(lookup);
  }
  return lookups;
}

void ChooseFiles(Workspace& workspace, Expansion& query, const Model* model) {
  const bool prunes = model != nullptr && !model->has_collation;
  Filters filters = prunes ? FindFilters(*model) : Filters();
  for (auto& [view, ref] : query.refs) {
    ref.subset = prunes ? Choose(workspace, *model, filters, ref) : ref.table->Whole();
    ref.subset->ExpectReads(NeededColumns(model, ref));
  }
}

}  // namespace lakekey::query
