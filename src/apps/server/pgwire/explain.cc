#include "apps/server/pgwire/explain.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "query/explanation.h"

namespace lakekey::serve {

Explain Explain::Read(Cursor& words) {
  Explain explain;
  if (!words.Sees("(") || StartsQuery(words.Peek(1))) {
    explain.runs = words.TakeAny({"analyze", "analyse"});
    explain.is_verbose = words.Take("verbose");
    return explain;
  }
  words.Next();
  for (const StatementOption& option : TakeOptions(words)) {
    if (sql::IsAny(option.name, {"analyze", "analyse"})) {
      explain.runs = option.AsFlag();
    } else if (option.name == "verbose") {
      explain.is_verbose = option.AsFlag();
    } else if (option.name == "format") {
      explain.is_json = option.AsText() == "json";
      if (!explain.is_json && option.AsText() != "text")
        sql::postgres::Refuse(Str("EXPLAIN in the format {}", option.AsText()), "use TEXT or JSON");
    } else if (sql::IsAny(option.name,
                          {"costs", "buffers", "timing", "summary", "settings", "wal", "memory"})) {
      option.AsFlag();
    } else if (sql::IsAny(option.name, {"generic_plan", "serialize"})) {
      sql::postgres::Refuse(Str("EXPLAIN with {}", option.name));
    } else {
      throw PgError(PgError::kSyntax, Str("EXPLAIN has no option {}", Quote(option.name, '"')));
    }
  }
  return explain;
}

std::vector<Column> Explain::columns() const {
  return {{"QUERY PLAN", is_json ? sql::postgres::Kind::kJson : sql::postgres::Kind::kText}};
}

std::shared_ptr<Rows> Explain::Run(Queries& queries, const Query& query) const {
  const Queries::Plan plan = queries.Explain(query, runs);
  std::string text = plan.report ? query::Explanation(*plan.report) : "Reads the catalog\n";
  for (const std::string& warning : plan.report.value_or(QueryReport()).warnings) {
    text += Str("Warning: {}\n", warning);
  }
  if (is_verbose) text += Str("DuckDB SQL: {}\n", plan.sql);
  if (runs && !is_json) {
    text += Str("Rows: {}\nExecution Time: {:.3f} ms\n", plan.rows, plan.milliseconds);
  }
  std::vector<std::vector<std::string>> rows;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) rows.push_back({line});
  if (!is_json) return Rows::Of(columns(), rows);

  nlohmann::ordered_json json;
  nlohmann::ordered_json& node = json[0]["Plan"];
  node["Node Type"] = "Guarded Query";
  for (const auto& row : rows) node["Steps"].push_back(row[0]);
  if (runs) {
    node["Actual Rows"] = plan.rows;
    json[0]["Execution Time"] = plan.milliseconds;
  }
  return Rows::Of(columns(), {std::vector{Dump(json)}});
}

}  // namespace lakekey::serve
