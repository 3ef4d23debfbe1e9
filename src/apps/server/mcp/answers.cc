#include "apps/server/mcp/answers.h"

#include <utility>

#include "apps/server/mcp/joins.h"
#include "base/error.h"
#include "base/text.h"
#include "commands/profile/profile.h"
#include "commands/reports/json.h"
#include "format/registry.h"
#include "io/file_names.h"

namespace lakekey::mcp {
namespace {

void DefineTableName(OptionSet& set, std::string& name) {
  set.Argument("table", "A name from list_tables.", name);
}

void DefineCondition(OptionSet& set, std::string& where) {
  set.Value("where", "", "Only the rows for which this DuckDB SQL condition is true.", where);
}

// An integer of more than 64 bits becomes a string, and keeps its digits.
Json ValueOf(const Cell& cell) {
  const Json value = Json::parse(cell.json, nullptr, false);
  const bool is_huge =
      value.is_number_float() && cell.json.find_first_of(".eE") == std::string::npos;
  return value.is_discarded() || is_huge ? Json(cell.text.value_or("")) : value;
}

Json RowOf(const std::vector<Cell>& cells) {
  Json row = Json::array();
  for (const Cell& cell : cells) row.push_back(ValueOf(cell));
  return row;
}

SqlOptions Guarded(const Tables& tables, std::string sql) {
  const McpOptions& options = tables.options();
  SqlOptions guarded{.sql = std::move(sql), .lake = options.lake, .query = options.query};
  guarded.query.timeout = {};  // The server keeps the time.
  guarded.resources = tables.context().resources();
  return guarded;
}

QueryReport RunOrRefuse(const SqlOptions& options) {
  try {
    SqlReport report = Sql(options);
    if (report.queries.size() == 1) return std::move(report.queries.front());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kViolation) throw;
    throw Error(error.kind(), error.what(),
                Str("{}\nYou cannot run commands or set flags, so leave those to the user. Rewrite "
                    "the query so that no measured row is joined twice: aggregate each many side "
                    "in a CTE before the join, join on the whole key, or filter with EXISTS. "
                    "describe_table lists the safe joins.{}",
                    error.hint(),
                    options.query.on_fanout == OnFanout::kFix
                        ? ""
                        : " If a table holds duplicates by mistake, call query again with "
                          "\"fix\": true."));
  }
  throw Error(ErrorKind::kUsage, "sql holds more than one query", "send each in a call of its own");
}

// As many rows as fit, after the other members.
void AddRows(const QueryReport& report, std::int64_t max_bytes, Json& result) {
  constexpr std::int64_t kNoteBytes = 250;
  std::int64_t room = max_bytes - std::ssize(Dump(result)) - kNoteBytes;
  Json rows = Json::array();
  for (const std::vector<Cell>& cells : report.rows) {
    Json row = RowOf(cells);
    room -= std::ssize(Dump(row)) + 1;
    if (room < 0 && !rows.empty()) break;
    rows.push_back(std::move(row));
  }
  const auto count = std::ssize(rows);
  const bool is_cut = report.truncated || rows.size() < report.rows.size();
  result.update({{"row_count", count}, {"truncated", is_cut}});
  result["rows"] = std::move(rows);
  if (is_cut) {
    result["warnings"].push_back(
        Str("the result goes on after {}: aggregate or filter in SQL, or page with ORDER BY, LIMIT "
            "and OFFSET",
            Counted(count, "row")));
  }
}

Json DescribeKey(const Tables& tables, const Table& table) {
  if (!table.key) return {};
  const CheckReport found =
      tables.Check(table, {.key = table.key->columns, .allow_null = table.key->allow_null});
  return {{"columns", table.key->columns},
          {"declared_as", Describe(*table.key)},
          {"holds", found.holds},
          {"duplicate_keys", found.duplicate_keys},
          {"null_key_rows", found.null_key_rows}};
}

void DropPlaces(Json& examples) {
  for (Json& example : examples) example.erase("places");
}

}  // namespace

void ListTablesCall::Define(OptionSet& set) {
  set.Value("containing", "", "Only the tables whose name contains this text.", containing);
}

Json ListTablesCall::Run(const Tables& tables) const {
  const std::string wanted = Lower(containing);
  Json list = Json::array();
  for (const query::LakeEntry& entry : tables.lake().List()) {
    const std::string name = tables.Spell(entry.name);
    if (Lower(name).find(wanted) == std::string::npos) continue;
    Json& item = list.emplace_back(Json{{"name", name}});
    try {
      // Only a Delta table declares anything, and opening a text file reads all of it.
      if (const auto format = io::FormatOf(entry.path)) {
        item["format"] = format::NameOf(*format);
        continue;
      }
      const Table table = tables.Open(entry);
      item["format"] = format::NameOf(table.format);
      if (table.key) item["key"] = table.key->columns;
    } catch (const Error& error) {
      item["error"] = tables.redactor().Redact(error).what();
    }
  }
  return {{"tables", list}};
}

void DescribeTableCall::Define(OptionSet& set) { DefineTableName(set, name); }

Json DescribeTableCall::Run(const Tables& tables) const {
  // The search for joins leaves time to answer.
  const auto deadline = std::chrono::steady_clock::now() + (tables.options().query.timeout / 2);
  const Table table = tables.Open(name);
  std::vector<std::string> parts;
  for (const std::string& part : table.entry.name) parts.push_back(Quote(part, '"'));
  SqlOptions sampling = Guarded(tables, Str("SELECT * FROM {} LIMIT 3", Join(parts, ".")));
  sampling.query = {.on_fanout = OnFanout::kWarn};
  const QueryReport sample = Sql(sampling).queries.front();

  Json columns = Json::array();
  for (std::size_t i = 0; i < sample.columns.size(); ++i) {
    Json examples = Json::array();
    for (const std::vector<Cell>& row : sample.rows) {
      constexpr std::size_t kLongValueBytes = 100;
      examples.push_back(row[i].json.size() > kLongValueBytes ? Json(Describe(row[i]))
                                                              : ValueOf(row[i]));
    }
    columns.push_back(
        {{"name", sample.columns[i]}, {"type", sample.types[i]}, {"examples", examples}});
  }
  Json result = {{"table", table.name},
                 {"format", format::NameOf(table.format)},
                 {"version", table.version ? Json(*table.version) : Json()},
                 {"rows", table.input.rows->LiveRows().Count()},
                 {"columns", columns},
                 {"key", DescribeKey(tables, table)}};
  if (!table.history_key.empty()) {
    result["history"] =
        Str("Each ({}) has a row for each version. The current one has __END_AT IS NULL.",
            Join(table.history_key));
  }
  result.update(DescribeJoins(tables, table, deadline));
  // A wide table can do without its examples.
  if (std::ssize(Dump(result)) > tables.options().max_bytes) {
    for (Json& column : result["columns"]) column.erase("examples");
  }
  return result;
}

void QueryCall::Define(OptionSet& set) {
  set.Argument("sql", "The query. Name tables as list_tables does.", sql);
  set.Flag("fix",
           "Read a table that has duplicates through its declared rule, or without its identical "
           "copies. The warnings say what was left out: pass them on to the user.",
           fix);
  set.Flag("explain", "Give each join's cardinality and proof, and no rows.", explain);
}

Json QueryCall::Run(const Tables& tables) const {
  SqlOptions options = Guarded(tables, sql);
  options.explain = explain;
  if (fix) options.query.on_fanout = OnFanout::kFix;
  const QueryReport report = RunOrRefuse(options);
  Json result = {{"columns", report.columns},
                 {"types", report.types},
                 {"warnings", tables.Warnings(report.warnings)}};
  if (!options.explain) {
    AddRows(report, tables.options().max_bytes, result);
    return result;
  }
  Json joins = Json::array();
  for (const JoinReport& join : report.joins) joins.push_back(JsonOf(join));
  result.update({{"joins", joins}, {"rewrites", report.rewrites}});
  return result;
}

void CheckCall::Define(OptionSet& set) {
  DefineTableName(set, name);
  set.Repeated("key", "", "The columns of the key.", options.key);
  DefineReferences(set, "Foreign keys, each as column=parent_table(column).", options.references);
  DefineCondition(set, options.where);
}

Json CheckCall::Run(const Tables& tables) const {
  Json result = Json::parse(ToJson(tables.Check(tables.Open(name), options)));
  // Files mean nothing to an assistant, and their paths may hold the values of hidden columns.
  result.erase("null_examples");
  DropPlaces(result["examples"]);
  DropPlaces(result["overlap_examples"]);
  for (Json& reference : result["references"]) DropPlaces(reference["examples"]);
  return result;
}

void ProfileCall::Define(OptionSet& set) {
  DefineTableName(set, name);
  set.Repeated("columns", "", "Only these columns.", options.columns);
  set.Repeated("stats", "",
               "Any of count, nulls, count_distinct, approx_count_distinct, mean, stddev, min, max "
               "and percentiles such as 75%; or none.",
               options.statistics);
  set.Repeated("key", "", "Count the identical and the conflicting duplicates of this key.",
               options.key);
  set.Switch("find_keys", "False skips the search for candidate keys.", find_keys);
  DefineCondition(set, options.where);
}

Json ProfileCall::Run(const Tables& tables) {
  const Table table = tables.Open(name);
  if (!find_keys) {
    options.search.candidates = 0;
  } else if (options.key.empty() && options.columns.empty() && table.key) {
    options.key = table.key->columns;
  }
  ProfileReport report = profile::ProfileInput(tables.context(), options, table.input);
  report.version = table.version;
  return Json::parse(ToJson(report));
}

}  // namespace lakekey::mcp
