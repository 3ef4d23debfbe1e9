#include <utility>

#include "apps/server/mcp/tools.h"
#include "base/error.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/text.h"
#include "commands/profile/profile.h"
#include "commands/reports/json.h"
#include "format/registry.h"
#include "io/file_names.h"
#include "sql/lexer.h"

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
    throw Error(
        error.kind(), error.what(),
        Str("{}\nYou cannot run commands or set flags, so leave those to the user. Rewrite "
            "the query so that no measured row is joined twice: aggregate each many side "
            "in a CTE before the join, join on the whole key, or filter with EXISTS. "
            "describe_table lists the safe joins.{}",
            error.hint(),
            options.query.on_fanout == OnFanout::kFix
                ? ""
                : " To leave out duplicates and count each value once, call query again with "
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
    Json row = Map(cells, ValueOf);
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

Json DescribeUniqueKeys(const Tables& tables, const Table& table) {
  Json described = Json::array();
  for (const UniqueKeyReport& item :
       tables.Check(table, {.examples = 0, .unique_keys = table.unique_keys}).unique_keys) {
    described.push_back({{"columns", item.key.columns},
                         {"where", item.key.where.empty() ? Json() : Json(item.key.where)},
                         {"holds", item.duplicate_keys == 0},
                         {"duplicate_keys", item.duplicate_keys}});
  }
  return described;
}

void DropPlaces(Json& examples) {
  for (Json& example : examples) example.erase("places");
}

// A call to each tool: its arguments, their definitions, and its result. The descriptions are
// written for a model, and a name in a list is never split at its commas.

struct ListTablesCall {
  std::string containing;

  void Define(OptionSet& set) {
    set.Value("containing", "", "Only the tables whose name contains this text.", containing);
  }

  Json Run(const Tables& tables) const {
    const std::string wanted = Lower(containing);
    Json list = Json::array();
    for (const query::LakeEntry& entry : tables.lake().List()) {
      const std::string name = tables.Spell(entry.name);
      if (!Contains(Lower(name), wanted)) continue;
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
};

struct DescribeTableCall {
  std::string name;

  void Define(OptionSet& set) { DefineTableName(set, name); }

  Json Run(const Tables& tables) const {
    // The search for joins leaves time to answer.
    const auto deadline = std::chrono::steady_clock::now() + (tables.options().query.timeout / 2);
    const Table table = tables.Open(name);
    const auto parts = Map(table.entry.name, [](const auto& part) { return sql::QuoteName(part); });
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
    if (!table.unique_keys.empty()) result["unique_keys"] = DescribeUniqueKeys(tables, table);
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
};

struct QueryCall {
  std::string sql;
  bool fix = false;
  bool explain = false;

  void Define(OptionSet& set) {
    set.Argument("sql", "The query. Name tables as list_tables does.", sql);
    set.Flag("fix",
             "Read a table that has duplicates through its declared rule, or without its identical "
             "copies, and count each value that a join repeats once. The warnings say what was "
             "changed: pass them on to the user.",
             fix);
    set.Flag("explain", "Give each join's cardinality and proof, and no rows.", explain);
  }

  Json Run(const Tables& tables) const {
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
    const auto joins = Map(report.joins, [](const JoinReport& join) { return JsonOf(join); });
    result.update({{"joins", joins}, {"rewrites", report.rewrites}});
    if (report.fixed_sql) result["fixed_sql"] = *report.fixed_sql;
    return result;
  }
};

struct CheckCall {
  std::string name;
  CheckOptions options;

  void Define(OptionSet& set) {
    DefineTableName(set, name);
    set.Repeated("key", "", "The columns of the key.", options.key);
    DefineReferences(set, "Foreign keys, each as column=parent_table(column).", options.references);
    DefineCondition(set, options.where);
  }

  Json Run(const Tables& tables) const {
    Json result = Json::parse(ToJson(tables.Check(tables.Open(name), options)));
    // Files mean nothing to an assistant, and their paths may hold the values of hidden columns.
    result.erase("null_examples");
    DropPlaces(result["examples"]);
    DropPlaces(result["overlap_examples"]);
    result.erase("history_hint");
    for (const char* list : {"references", "unique_keys"}) {
      for (Json& item : result[list]) DropPlaces(item["examples"]);
    }
    return result;
  }
};

struct ProfileCall {
  std::string name;
  ProfileOptions options;
  bool find_keys = true;

  void Define(OptionSet& set) {
    DefineTableName(set, name);
    set.Repeated("columns", "", "Only these columns.", options.columns);
    set.Repeated(
        "stats", "",
        "Any of count, nulls, count_distinct, approx_count_distinct, mean, stddev, min, max "
        "and percentiles such as 75%; or none.",
        options.statistics);
    set.Repeated("key", "", "Count the identical and the conflicting duplicates of this key.",
                 options.key);
    set.Switch("find_keys", "False skips the search for candidate keys.", find_keys);
    DefineCondition(set, options.where);
  }

  Json Run(const Tables& tables) {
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
};

template <typename ToolCall>
Answerer Prepare(OptionSet& set) {
  const auto call = std::make_shared<ToolCall>();
  call->Define(set);
  return [call](const Tables& tables) { return call->Run(tables); };
}

}  // namespace

std::vector<Tool> Tools(const McpOptions& options) {
  return {
      {"list_tables", "Lists the tables, each with its format and any declared key.",
       Prepare<ListTablesCall>},
      {"describe_table",
       "Gives a table's columns and types, its row count, three rows, whether its declared key "
       "holds, and its joins to other tables. Each join has a condition and a cardinality that is "
       "counted from the data. Call this before you write a join.",
       Prepare<DescribeTableCall>},
      {"query",
       Str("Runs one SELECT in {} SQL, and returns at most {} rows: aggregate in SQL, and do not "
           "add up rows yourself. A query whose joins repeat the rows that it sums, counts or "
           "averages is refused, with the cause and the repair.",
           options.query.dialect == Dialect::kDuckDb ? "DuckDB" : "Databricks",
           options.query.max_rows.value_or(0)),
       Prepare<QueryCall>},
      {"check",
       "Tells whether a key is unique, and whether a foreign key has orphans, with the worst "
       "examples. With only a table, it checks what the table declares.",
       Prepare<CheckCall>},
      {"profile",
       "Gives statistics of each column, counts identical rows, and finds candidate keys, also "
       "composite and nearly unique ones. Use it to learn what one row of a table stands for.",
       Prepare<ProfileCall>},
  };
}

}  // namespace lakekey::mcp
