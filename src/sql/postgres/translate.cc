#include "sql/postgres/translate.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "sql/postgres/analyzer/analyzer.h"
#include "sql/postgres/parser/parser.h"

namespace lakekey::sql::postgres {
namespace {

constexpr std::size_t kMaxNameBytes = 63;
// An expression's translation may be this much longer than the whole query.
constexpr std::size_t kMaxGrowth = 100;
constexpr std::size_t kSpareBytes = 1 << 20;

// As Postgres cuts a name, at a whole character.
std::string Shortened(std::string name) {
  if (name.size() <= kMaxNameBytes) return name;
  std::size_t end = kMaxNameBytes;
  while ((name[end] & 0xC0) == 0x80) --end;
  return name.substr(0, end);
}

bool IsSentAsText(const Type& type) {
  return type.kind == Kind::kRecord || type.Element().Is(Kind::kRegClass, Kind::kOidVector) ||
         type.Is(Kind::kInt2Vector, Kind::kOidVector);
}

Value ForClient(const Value& column, Environment& environment) {
  if (IsSentAsText(column.type)) return Relabel(Output(column, environment), column.type);
  Value value = SelfContained(column, environment);
  const auto convert = ConversionsOf(value.type.Element(), environment).for_client;
  if (convert == nullptr) return value;
  const auto one = [&](const Value& element) {
    return Value{convert(element, environment), element.type};
  };
  return value.type.is_array ? Each(value, one) : one(value);
}

Translation Finish(Block block, Environment& environment) {
  block.ResolveUnknowns(environment);
  const bool changes = std::ranges::any_of(block.Columns(), [&](const OutputColumn& column) {
    return ForClient(column.value, environment).sql != column.value.sql;
  });
  if (changes) block.Loosen();
  Translation translation;
  for (std::size_t i = 0; i < block.width; ++i) {
    auto& [name, value] = block.items[i];
    if (changes) value = ForClient(value, environment);
    translation.columns.push_back({Shortened(name), value.type, IsSentAsText(value.type)});
  }
  translation.sql = block.Render();
  for (const Parameter& parameter : environment.parameters) {
    translation.parameters.push_back(parameter.type);
    if (!parameter.type.Is(Kind::kUnknown)) continue;
    throw PgError(
        "42P18",
        Str("could not determine data type of parameter ${}", translation.parameters.size()),
        "cast it, as in $1::text");
  }
  translation.reads_clock = environment.reads_clock;
  translation.is_deterministic = !environment.reads_clock && !Value{translation.sql}.IsVolatile();
  translation.uses_catalog = environment.uses_catalog;
  return translation;
}

}  // namespace

Translation Translate(std::string_view query, Environment environment) {
  const std::vector<Token> tokens = PostgresTokens(query);
  const Query tree = Parser(tokens).Statement();
  std::size_t bytes = query.size();
  for (const Parameter& parameter : environment.parameters) {
    bytes += parameter.text ? parameter.text->size() : 0;
  }
  const std::vector<Parameter> given = environment.parameters;
  for (Foresight foresight;; environment.parameters = given) {
    Analyzer analyzer(environment, foresight, kSpareBytes + (kMaxGrowth * bytes));
    Block block = analyzer.AnalyzeQuery(tree);
    if (analyzer.needed() != foresight) {
      foresight = analyzer.needed();
      continue;
    }
    Translation translation = Finish(std::move(block), environment);
    translation.tables = std::move(analyzer.tables());
    translation.uses_catalog |= std::ranges::any_of(translation.tables, &TableUse::is_of_catalog);
    return translation;
  }
}

}  // namespace lakekey::sql::postgres
