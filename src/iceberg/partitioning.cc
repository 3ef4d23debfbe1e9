#include "iceberg/partitioning.h"

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/schema.h"
#include "types/batch.h"

namespace lakekey::iceberg {
namespace {

[[noreturn]] void RefusePartitioning(const std::string& term, std::string_view why) {
  throw Error(ErrorKind::kUsage, Str("cannot partition by {}: {}", term, why),
              "give columns, or year(COL), month(COL), day(COL), hour(COL), bucket(N, COL) or "
              "truncate(N, COL)");
}

// A column, or a field of a struct. Its name has the whole path.
table::Field PartitionSource(const std::string& name, const std::vector<table::Field>& columns) {
  const bool is_column = FindName(Map(columns, &table::Field::name), Unquote(name)).has_value();
  table::Field found{.kind = table::Field::Kind::kStruct, .children = columns};
  std::vector<std::string> path;
  for (const std::string& part : is_column ? std::vector{Unquote(name)} : SplitName(name, "`\"")) {
    if (found.kind != table::Field::Kind::kStruct)
      RefusePartitioning(name, "only the fields of structs can be reached");
    table::Field child = found.children[RequireName(Map(found.children, &table::Field::name), part,
                                                    Msg("`--partition-by`"))];
    path.push_back(child.name);
    found = std::move(child);
  }
  found.name = Join(path, ".");
  return found;
}

// Spark's spellings: the plural, and a width before or after the column.
std::pair<Transform, std::string> ParseTransformCall(const std::string& term) {
  const std::size_t open = term.find('(');
  std::string name = Lower(Trim(term.substr(0, open)));
  if (name.ends_with('s')) name.pop_back();
  std::vector<std::string> arguments = SplitList(term.substr(open + 1, term.size() - open - 2));
  if (arguments.size() == 2) {
    if (!ParseInteger(arguments[0])) std::swap(arguments[0], arguments[1]);
    const auto width = ParseWhole<std::int32_t>(arguments[0]);
    if (width.value_or(0) <= 0) RefusePartitioning(term, "N must be a positive number");
    name += Str("[{}]", *width);
  }
  const Transform transform = Transform::Parse(name);
  if (arguments.empty() || arguments.size() > 2 || transform.kind == Transform::Kind::kUnknown)
    RefusePartitioning(term, "Iceberg has no such transform");
  return {transform, arguments.back()};
}

PartitionField ParsePartitionTerm(const std::string& term,
                                  const std::vector<table::Field>& columns) {
  using enum Transform::Kind;
  const bool is_call = term.ends_with(')') && term.find('(') != std::string::npos &&
                       !FindName(Map(columns, &table::Field::name), term);
  const auto [transform, column] =
      is_call ? ParseTransformCall(term) : std::pair(Transform::Parse("identity"), term);
  const table::Field source = PartitionSource(column, columns);
  if (source.kind != table::Field::Kind::kPrimitive || !transform.Accepts(*source.type))
    RefusePartitioning(term, Str("{} has the type {}", source.name, source.type->ToString()));
  std::string name = source.name;
  if (transform.kind != kIdentity) {
    name +=
        "_" + (transform.kind == kTruncate ? "trunc"
                                           : transform.text.substr(0, transform.text.find('[')));
    while (FindName(Map(columns, &table::Field::name), name)) name += "_";
  }
  return {.source_id = static_cast<std::int32_t>(source.id.value()),
          .name = name,
          .transform = transform};
}

bool IsSameTransform(const PartitionField& a, const PartitionField& b) {
  return a.source_id == b.source_id && a.transform.kind == b.transform.kind &&
         a.transform.width == b.transform.width;
}

bool IsTimeTransform(const PartitionField& field) {
  using enum Transform::Kind;
  return Contains(std::array{kYear, kMonth, kDay, kHour}, field.transform.kind);
}

}  // namespace

std::vector<PartitionField> ParsePartitioning(std::span<const std::string> terms,
                                              const std::vector<table::Field>& columns) {
  std::vector<PartitionField> fields;
  for (const std::string& term : terms) {
    PartitionField field = ParsePartitionTerm(term, columns);
    for (const PartitionField& earlier : fields) {
      if (IsSameTransform(earlier, field) || (earlier.source_id == field.source_id &&
                                              IsTimeTransform(earlier) && IsTimeTransform(field)))
        RefusePartitioning(term, "it repeats an earlier term");
    }
    if (Contains(fields, field.name, &PartitionField::name))
      field.name += Str("_{}", field.transform.width);
    fields.push_back(std::move(field));
  }
  return fields;
}

bool IsSamePartitioning(std::vector<PartitionField> a, std::vector<PartitionField> b) {
  for (auto* fields : {&a, &b}) {
    std::erase_if(*fields, [](const PartitionField& field) {
      return field.transform.kind == Transform::Kind::kVoid;
    });
  }
  return std::ranges::equal(a, b, IsSameTransform);
}

void SetPartitioning(std::vector<PartitionField> fields, Metadata& metadata) {
  std::int32_t next_id = 0;
  for (const PartitionSpec& spec : metadata.specs) {
    if (std::ranges::equal(spec.fields, fields, IsSameTransform)) {
      metadata.default_spec_id = spec.id;
      return;
    }
    next_id = std::max(next_id, spec.id + 1);
  }
  for (PartitionField& field : fields) {
    for (const PartitionSpec& spec : metadata.specs) {
      for (const PartitionField& earlier : spec.fields) {
        if (IsSameTransform(earlier, field)) field.id = earlier.id;
      }
    }
    if (field.id == 0) field.id = ++metadata.last_partition_id;
  }
  metadata.specs.push_back({next_id, std::move(fields)});
  metadata.default_spec_id = next_id;
}

nlohmann::ordered_json SpecJson(const PartitionSpec& spec) {
  auto fields = nlohmann::ordered_json::array();
  for (const PartitionField& field : spec.fields) {
    fields.push_back({{"name", field.name},
                      {"transform", field.transform.text},
                      {"source-id", field.source_id},
                      {"field-id", field.id}});
  }
  return {{"spec-id", spec.id}, {"fields", std::move(fields)}};
}

bool HasSources(const std::vector<table::Field>& columns, const PartitionSpec& spec) {
  return std::ranges::all_of(spec.fields, [&](const PartitionField& field) {
    return field.transform.kind == Transform::Kind::kVoid ||
           !FindField(columns, field.source_id).empty();
  });
}

const SchemaRecord& SchemaFor(const Metadata& metadata, const PartitionSpec& spec) {
  const auto fits = [&](const SchemaRecord& schema) {
    return spec.fields.empty() || HasSources(ParseColumns(schema.json, "", metadata.file), spec);
  };
  const SchemaRecord& current = metadata.Schema(metadata.current_schema_id);
  if (fits(current)) return current;
  for (const SchemaRecord& schema : metadata.schemas | std::views::reverse) {
    if (fits(schema)) return schema;
  }
  return current;
}

std::vector<TypePtr> PartitionTypes(const Definition& table, const PartitionSpec& spec) {
  return Map(spec.fields, [&](const PartitionField& field) {
    const auto column = table.ColumnWith(field.source_id);
    if (!column && field.transform.kind == Transform::Kind::kVoid) return arrow::int32();
    if (!column || field.transform.kind == Transform::Kind::kUnknown) {
      throw Error(ErrorKind::kUnsupported,
                  Str("{} has the partition field {}, whose {} is unknown to lakekey", table.path(),
                      field.name, column ? "transform " + field.transform.text : "source"),
                  "write to the table with the engine that made it");
    }
    return field.transform.ResultType(FindField({&*column, 1}, field.source_id).back()->type);
  });
}

ArrayPtr SourceValues(const Definition& table, const PartitionField& field,
                      const arrow::RecordBatch& batch) {
  const std::vector<const table::Field*> path = FindField(table.columns(), field.source_id);
  if (path.empty())
    table::ThrowDamaged(table.path(), Str("the partition field {} has no column", field.name));
  ArrayPtr values = batch.column(static_cast<int>(path.front() - table.columns().data()));
  for (std::size_t i = 1; i < path.size(); ++i) {
    values = Ok(static_cast<const arrow::StructArray&>(*values).GetFlattenedField(
        static_cast<int>(path[i] - path[i - 1]->children.data())));
  }
  return types::Decode(values);
}

}  // namespace lakekey::iceberg
