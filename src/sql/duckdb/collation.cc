#include "sql/duckdb/collation.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sql/duckdb/parser.h"

namespace lakekey::sql {
namespace {

constexpr const char* kIncomparableKey = "lakekey.incomparable";

// "it is collated by spark.UTF8_LCASE", or else "".
std::string CollationNote(const arrow::Field& field) {
  std::string note = field.metadata() ? field.metadata()->Get(kIncomparableKey).ValueOr("") : "";
  if (note.starts_with("it is collated")) return note;
  for (const auto& child : field.type()->fields()) {
    if (note = CollationNote(*child); !note.empty()) return note;
  }
  return "";
}

std::optional<Collated> TraceSubquery(const Node& node, const CollatedSources& sources) {
  if (node.kind == NodeKind::kExists) return std::nullopt;
  auto values = sources(node);
  if (node.kind == NodeKind::kScalarSubquery) return values;
  if (!values) values = TraceCollation(node[0], sources);
  if (values) RefuseCollation(*values, "compare");
  return std::nullopt;
}

// The Databricks dialect spells lower and upper as a CASE: the plain function for ASCII, an error
// for a few letters, and else a closer match of Java's.
bool IsCaseMapping(const Node& node) {
  if (node.kind != NodeKind::kCase || node.operands.size() < 2) return false;
  const Node& is_ascii = node[0].Get(Part::kCondition);
  return (node[0][0].Calls("lower") || node[0][0].Calls("upper")) && is_ascii.IsComparison() &&
         is_ascii[0].Calls("strlen") && node[1][0].Calls("error");
}

std::optional<Collated> CollatedField(const Collated& values, const std::string& name) {
  if (values.field->type()->id() != arrow::Type::STRUCT) return values;
  for (const auto& field : values.field->type()->fields()) {
    if (!EqualsIgnoreCase(field->name(), name)) continue;
    if (CollationNote(*field).empty()) return std::nullopt;
    return Collated{values.column + "." + field->name(), field};
  }
  return values;
}

}  // namespace

std::optional<Collated> AsCollated(const FieldPtr& column) {
  if (CollationNote(*column).empty()) return std::nullopt;
  return Collated{column->name(), column};
}

std::optional<Collated> CollatedFields(std::optional<Collated> values,
                                       std::span<const std::string> path) {
  for (const std::string& name : path) {
    if (values) values = CollatedField(*values, name);
  }
  return values;
}

std::optional<Collated> TraceCollation(const Node& expression, const CollatedSources& sources) {
  using enum NodeKind;
  if (expression.Is(kColumn, kStar)) return sources(expression);
  if (expression.IsSubquery()) return TraceSubquery(expression, sources);
  if (IsCaseMapping(expression)) return TraceCollation(expression[0][0], sources);
  std::optional<Collated> values;
  std::size_t visited = 0;
  ForEachSubexpression(expression, [&](const Node& part) {
    const bool is_clause = expression.IsCall() && visited++ >= expression.operands.size();
    auto found = TraceCollation(part, sources);
    if (found && is_clause) RefuseCollation(*found, "sort or partition by");
    if (found) values = std::move(found);
  });
  if (!values || expression.kind == kCollate) return std::nullopt;
  if (expression.is_distinct) RefuseCollation(*values, "find the distinct values of");
  if (expression.kind == kField || expression.Calls("struct_extract")) {
    const bool has_name = expression.operands.size() > 1 && expression[1].kind == kString;
    return has_name ? CollatedField(*values, expression[1].text) : values;
  }
  if (expression.may_hold_text || expression.kind == kCase || expression.kind == kCoalesce ||
      expression.kind == kListOperator || expression.Calls(Trait::kKeepsCollation)) {
    // A new struct may have other fields under the same names.
    values->field = arrow::field("", arrow::list(values->field));
    return values;
  }
  if (expression.kind == kCast || expression.Is(kIsNull, kIsNotNull) ||
      expression.Calls(Trait::kIgnoresCollation)) {
    return std::nullopt;
  }
  const bool is_operator = !expression.IsCall() || expression.is_operator;
  RefuseCollation(*values, is_operator ? "compare" : Str("apply {} to", expression.name));
}

std::vector<std::shared_ptr<const arrow::KeyValueMetadata>> TraceCollations(
    Connection& connection, const std::vector<std::string>& expressions,
    const arrow::Schema& columns) {
  std::vector<std::shared_ptr<const arrow::KeyValueMetadata>> marks(expressions.size());
  if (std::ranges::none_of(columns.fields(),
                           [](const auto& field) { return AsCollated(field).has_value(); })) {
    return marks;
  }
  const auto sources = [&](const Node& node) -> std::optional<Collated> {
    const auto at = FindName(columns.field_names(), node.names.at(0));
    if (!at) return std::nullopt;
    return CollatedFields(AsCollated(columns.fields()[*at]), std::span(node.names).subspan(1));
  };
  for (std::size_t i = 0; i < expressions.size(); ++i) {
    if (const auto values = TraceCollation(ParseExpression(connection, expressions[i]), sources)) {
      marks[i] = arrow::key_value_metadata({kIncomparableKey}, {CollationNote(*values->field)});
    }
  }
  return marks;
}

void RefuseCollatedRows(const arrow::Schema& columns) {
  for (const auto& field : columns.fields()) {
    const std::string note = CollationNote(*field);
    if (note.empty()) continue;
    throw Error(ErrorKind::kUnsupported,
                Str("cannot compare whole rows with the column {}: {}, which lakekey does not "
                    "implement",
                    field->name(), note),
                Msg("list the columns in `--key`; for collated text x, encode(lower(x)) ignores "
                    "case and encode(x) takes the bytes"));
  }
}

void RefuseCollation(const Collated& values, std::string_view use) {
  throw Error(ErrorKind::kUnsupported,
              Str("cannot {} the column {}: {}, which lakekey does not implement", use,
                  values.column, CollationNote(*values.field)),
              "say how to compare it: in DuckDB SQL, x COLLATE nocase ignores case and x COLLATE C "
              "takes the bytes; in Databricks SQL, CAST(lower(x) AS BINARY) ignores case");
}

}  // namespace lakekey::sql
