#include "types/type_names.h"

#include <arrow/array/array_base.h>
#include <arrow/extension/uuid.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "types/text/json.h"
#include "types/type_facts.h"

namespace lakekey::types {
namespace {

// The first name of each is the one that hints give.
std::vector<std::pair<std::string_view, TypePtr>> NamedTypes() {
  using arrow::TimeUnit;
  return {{"text,varchar,string,char", arrow::utf8()},
          {"boolean,bool", arrow::boolean()},
          {"tinyint,byte", arrow::int8()},
          {"smallint,short,int16", arrow::int16()},
          {"integer,int,int32", arrow::int32()},
          {"bigint,long,int64", arrow::int64()},
          {"utinyint", arrow::uint8()},
          {"usmallint,uint16", arrow::uint16()},
          {"uinteger,uint32", arrow::uint32()},
          {"ubigint,uint64", arrow::uint64()},
          {"hugeint", arrow::decimal128(38, 0)},
          {"decimal,numeric", arrow::decimal128(18, 3)},
          {"float,real,float32", arrow::float32()},
          {"double,double precision,float64", arrow::float64()},
          {"date", arrow::date32()},
          {"time", arrow::time64(TimeUnit::MICRO)},
          {"timestamp,datetime,timestamp_ntz,timestamp without time zone",
           arrow::timestamp(TimeUnit::MICRO)},
          {"timestamptz,timestamp_ltz,timestamp with time zone",
           arrow::timestamp(TimeUnit::MICRO, "UTC")},
          {"timestamp_s", arrow::timestamp(TimeUnit::SECOND)},
          {"timestamp_ms", arrow::timestamp(TimeUnit::MILLI)},
          {"timestamp_ns", arrow::timestamp(TimeUnit::NANO)},
          {"blob,binary,bytea", arrow::binary()},
          {"uuid", arrow::extension::uuid()}};
}

TypePtr NamedType(std::string_view name) {
  for (const auto& [names, type] : NamedTypes()) {
    if (FindName(SplitList(names), name)) return type;
  }
  return nullptr;
}

TypePtr SizedType(std::string_view name, std::string_view arguments) {
  std::vector<std::int64_t> sizes;
  for (const std::string& argument : SplitList(arguments)) {
    const auto number = ParseNumber(argument);
    sizes.push_back(number ? number->ToInt64().value_or(-1) : -1);
  }
  if (sizes.size() == 1 && sizes[0] > 0 && (name == "varchar" || name == "char")) {
    return arrow::utf8();
  }
  if (sizes.size() == 1) sizes.push_back(0);
  if ((name != "decimal" && name != "numeric") || sizes.size() != 2) return nullptr;
  if (sizes[0] < 1 || sizes[0] > 38 || sizes[1] < 0 || sizes[1] > sizes[0]) return nullptr;
  return arrow::decimal128(static_cast<int>(sizes[0]), static_cast<int>(sizes[1]));
}

}  // namespace

bool TypeSpec::NeedsInference() const {
  return !spelling.IsKnown() && (IsNumber(*type) || arrow::is_temporal(type->id()));
}

TypePtr ParseTypeName(std::string_view name) {
  const std::string lower = Lower(name);
  std::string_view rest = Trim(lower);
  int lists = 0;
  for (; rest.ends_with("[]") && lists < kMaxJsonDepth; ++lists) rest.remove_suffix(2);
  const std::size_t open = rest.find('(');
  TypePtr type =
      open != std::string_view::npos && rest.ends_with(')')
          ? SizedType(Trim(rest.substr(0, open)), rest.substr(open + 1, rest.size() - open - 2))
          : NamedType(rest);
  if (!type) {
    throw Error(
        ErrorKind::kUsage, Str("{} is not a type", QuoteValue(name)),
        "use text, boolean, integer, bigint, decimal(P,S) with P up to 38, double, date, time, "
        "timestamp, timestamptz, uuid or blob; day-first, month-first, year-first, "
        "decimal-comma, decimal-point, truncate or seconds may follow");
  }
  for (; lists > 0; --lists) type = arrow::list(type);
  return type;
}

std::string SqlTypeName(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id())) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return Str("decimal({},{})", decimal.precision(), decimal.scale());
  }
  for (const auto& [names, named] : NamedTypes()) {
    if (type.Equals(*named)) return SplitList(names).front();
  }
  return IsZoned(type) ? "timestamptz" : type.ToString();
}

TypeSpec ParseTypeSpec(std::string_view text) {
  const std::map<std::string, DateOrder> orders = {{"day-first", DateOrder::kDayFirst},
                                                   {"month-first", DateOrder::kMonthFirst},
                                                   {"year-first", DateOrder::kYearFirst}};
  Spelling spelling;
  text = Trim(text);
  for (std::size_t space = 0; (space = text.rfind(' ')) != std::string_view::npos;
       text = Trim(text.substr(0, space))) {
    const std::string word = Lower(text.substr(space + 1));
    if (orders.contains(word)) {
      spelling.order = orders.at(word);
    } else if (word == "decimal-point" || word == "decimal-comma") {
      spelling.mark = word == "decimal-point" ? DecimalMark::kPoint : DecimalMark::kComma;
    } else if (word == "truncate" || word == "seconds") {
      (word == "truncate" ? spelling.truncates : spelling.in_seconds) = true;
    } else {
      break;
    }
  }
  return {ParseTypeName(text), spelling};
}

}  // namespace lakekey::types
