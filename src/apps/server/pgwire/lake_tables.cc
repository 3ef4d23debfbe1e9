#include "apps/server/pgwire/lake_tables.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "apps/server/pgwire/nested_columns.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "io/postgres_copy.h"
#include "query/lake_table.h"
#include "query/spool.h"
#include "sql/lexer.h"
#include "sql/postgres/casts.h"
#include "types/type_facts.h"

namespace lakekey::serve {
namespace {

namespace pg = sql::postgres;

const arrow::DataType& StoredType(const arrow::Field& field) {
  const arrow::DataType& type = *field.type();
  if (type.id() != arrow::Type::DICTIONARY) return type;
  return *static_cast<const arrow::DictionaryType&>(type).value_type();
}

pg::Type PlainTypeOf(const arrow::Field& field) {
  const std::string spelling = io::PostgresType(field);
  const std::size_t bracket = spelling.find('(');
  const auto types = pg::AllTypes();
  const auto info = std::ranges::find(types, spelling.substr(0, bracket), &pg::TypeInfo::spelling);
  Require(info != types.end(), "every type that sync gives is known");
  if (bracket == std::string::npos) return info->kind;
  const int precision = std::stoi(spelling.substr(bracket + 1));
  const int scale = std::stoi(spelling.substr(spelling.find(',') + 1));
  const bool is_decimal = StoredType(field).id() != arrow::Type::DECIMAL256;
  const pg::Type type = is_decimal ? pg::Type::Decimal(precision, scale) : pg::Kind::kNumeric;
  return type.WithModifier((precision << 16) + scale + 4);
}

// Whether DuckDB gives a column of this type the one that the translator expects.
bool NeedsNoCast(const arrow::DataType& type) {
  using enum arrow::Type::type;
  if (type.id() == TIMESTAMP)
    return types::IsZoned(type) || types::TicksPerSecond(type) == 1'000'000;
  return types::IsText(type) || types::IsBytes(type) || arrow::is_floating(type.id()) ||
         arrow::is_decimal(type.id()) ||
         Contains(std::array{BOOL, INT16, INT32, INT64, DATE32, DURATION}, type.id());
}

pg::TableColumn DescribeColumn(const arrow::Field& whole) {
  const arrow::DataType& outer = *whole.type();
  const bool is_array =
      outer.id() == arrow::Type::LIST && !arrow::is_nested(outer.field(0)->type()->id());
  const arrow::Field& field = is_array ? *outer.field(0) : whole;
  const arrow::DataType& stored = StoredType(field);
  const pg::Type type = is_array ? PlainTypeOf(field).Array() : PlainTypeOf(field);
  pg::TableColumn column{.type = type};
  if (arrow::is_nested(stored.id())) {
    column.read = [copy = field.Copy()](const std::string& sql, pg::Environment& environment) {
      return NestedAsJsonb(*copy, sql, environment);
    };
  } else if (type.kind == pg::Kind::kJsonb ||
             (type.kind == pg::Kind::kNumeric && type.precision == 0)) {
    column.read = [=](const std::string& sql, pg::Environment& environment) {
      const pg::Type text = is_array ? pg::Type(pg::Kind::kText).Array() : pg::Kind::kText;
      const pg::Value value = pg::Splice(text, "CAST($1 AS $2)", {{sql}, {pg::DuckDbName(text)}});
      return pg::Cast(value, type.WithModifier(-1), environment);
    };
  } else if (!NeedsNoCast(stored)) {
    const bool compares_alike =
        !is_array &&
        (arrow::is_integer(stored.id()) ||
         (stored.id() == arrow::Type::TIMESTAMP && types::TicksPerSecond(stored) < 1'000'000));
    column.read = [=](const std::string& sql, pg::Environment&) {
      return pg::Value{.sql = Str("CAST({} AS {})", sql, pg::DuckDbName(type)),
                       .type = type,
                       .bare = compares_alike ? sql : ""};
    };
  }
  return column;
}

}  // namespace

std::string SchemaOf(const query::TableName& name) {
  return name.size() == 1 ? kTopSchema : Join(std::span(name).first(name.size() - 1), ".");
}

pg::Table DescribeTable(const query::LakeEntry& entry,
                        const std::shared_ptr<query::LakeTable>& table) {
  const auto quoted = [](const std::string& part) { return sql::QuoteName(part); };
  pg::Table described{SchemaOf(entry.name), entry.name.back(), Join(Map(entry.name, quoted), ".")};
  const std::vector<std::string> in_duckdb = query::DistinctNames(table->columns());
  for (std::size_t i = 0; i < in_duckdb.size(); ++i) {
    pg::TableColumn& column = described.columns.emplace_back(
        DescribeColumn(*table->schema()->field(static_cast<int>(i))));
    column.name = table->columns()[i];
    column.in_duckdb = in_duckdb[i];
  }
  described.primary_key = [table] {
    const auto positions = table->KeyPositions();
    return positions && table->KeyHolds() && !table->KeyHasNulls() ? *positions
                                                                   : std::vector<int>();
  };
  return described;
}

}  // namespace lakekey::serve
