#include "commands/reports/json.h"

#include <algorithm>
#include <array>
#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>
#include <map>
#include <nlohmann/json.hpp>
#include <type_traits>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/type_traits.h"
#include "lakekey/audit.h"
#include "lakekey/cat.h"
#include "lakekey/cdc.h"
#include "lakekey/check.h"
#include "lakekey/dedup.h"
#include "lakekey/delete.h"
#include "lakekey/diff.h"
#include "lakekey/forget.h"
#include "lakekey/get.h"
#include "lakekey/key.h"
#include "lakekey/merge.h"
#include "lakekey/profile.h"
#include "lakekey/run.h"
#include "lakekey/stream.h"
#include "lakekey/sync.h"
#include "lakekey/table.h"
#include "lakekey/tune.h"
#include "lakekey/watch.h"

namespace lakekey {
namespace {

using Json = nlohmann::ordered_json;
using Names = std::initializer_list<std::string_view>;
using TextMap = std::map<std::string, std::string>;

std::string_view ToString(SyncMethod method) {
  constexpr std::array kWords = {"none", "load", "compare", "log", "change_feed"};
  return kWords.at(static_cast<std::size_t>(method));
}

template <typename T>
std::string TypeName() {
  if constexpr (kIsOptional<T>) {
    return TypeName<typename T::value_type>() + " | None";
  } else if constexpr (kIsVector<T>) {
    return Str("list[{}]", TypeName<typename T::value_type>());
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::is_same_v<T, bool> ? "bool" : std::is_integral_v<T> ? "int" : "float";
  } else if constexpr (std::is_enum_v<T> || std::is_same_v<T, std::string>) {
    return "str";
  } else {
    return std::is_same_v<T, TextMap> ? "dict[str, str]" : "Record";
  }
}

template <typename T>
Json Encode(const T& value);

// A JSON object in the making, which knows the types of its fields.
class Object {
 public:
  // The fields named here come first, whenever they are set.
  static Object StartingWith(Names first) {
    Object object;
    for (const std::string_view name : first) object.json_[name] = nullptr;
    return object;
  }

  template <typename T>
  Object&& Set(std::string_view name, const T& value) {
    json_[name] = Encode(value);
    types_.emplace_back(name, &TypeName<T>);
    return std::move(*this);
  }

  // Sets a field for each member of a struct.
  template <typename Record>
  Object&& Members(const Record& record, Names except = {}) {
    boost::pfr::for_each_field(record, [&](const auto& member, std::size_t index) {
      static constexpr auto kNames = boost::pfr::names_as_array<Record>();
      if (std::ranges::count(except, kNames[index]) == 0) Set(kNames[index], member);
    });
    return std::move(*this);
  }

  Json json() && { return std::move(json_); }
  Json Types() const {
    Json types;
    for (const auto& [name, type] : types_) types[name] = type();
    return types;
  }

 private:
  Json json_ = Json::object();
  std::vector<std::pair<std::string_view, std::string (*)()>> types_;
};

// A struct's JSON has its members, unless a specialization below says otherwise. A specialization
// must come before those of the structs that hold its struct.
template <typename Record>
Object ObjectOf(const Record& record) {
  return Object().Members(record);
}

template <typename T>
Json Encode(const T& value) {
  if constexpr (kIsOptional<T>) {
    return value ? Encode(*value) : Json();
  } else if constexpr (kIsVector<T>) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(Encode(item));
    return items;
  } else if constexpr (std::is_enum_v<T>) {
    return ToString(value);
  } else if constexpr (std::is_same_v<T, Cell>) {
    const Json parsed = Json::parse(value.json, nullptr, false);
    return parsed.is_discarded() ? Json(value.text.value_or("")) : parsed;
  } else if constexpr (std::is_same_v<T, std::pair<std::string, std::string>>) {
    return {{"name", value.first}, {"type", value.second}};
  } else if constexpr (std::is_aggregate_v<T> || std::is_same_v<T, Error>) {
    return ObjectOf(value).json();
  } else {
    return value;
  }
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json ByName(const std::vector<std::string>& names, const std::vector<Cell>& cells) {
  Json object = Json::object();
  for (std::size_t i = 0; i < cells.size(); ++i) object[names[i]] = Encode(cells[i]);
  return object;
}

// Each example's `key` becomes an object with these names.
template <typename Example>
std::vector<Json> WithNamedKeys(const std::vector<std::string>& names,
                                const std::vector<Example>& examples) {
  std::vector<Json> items;
  for (const Example& example : examples)
    items.push_back(ObjectOf(example).Set("key", ByName(names, example.key)).json());
  return items;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
template <>
Object ObjectOf(const Error& error) {
  return Object().Set("kind", error.kind()).Set("message", error.what()).Set("hint", error.hint());
}

template <>
Object ObjectOf(const Place& place) {
  return Object().Members(place, {place.line > 0 ? "" : "line"});
}

template <>
Object ObjectOf(const ReferenceReport& item) {
  return ObjectOf(item.reference)
      .Members(item, {"reference"})
      .Set("examples", WithNamedKeys(item.reference.columns, item.examples));
}

template <>
Object ObjectOf(const UniqueKey& key) {
  return Object().Members(key).Set("where", OrNull(key.where));
}

template <>
Object ObjectOf(const HistoryKey& key) {
  return Object().Members(key).Set("current", OrNull(key.current));
}

template <>
Object ObjectOf(const UniqueKeyReport& item) {
  return ObjectOf(item.key)
      .Members(item, {"key"})
      .Set("examples", WithNamedKeys(item.key.columns, item.examples));
}

template <>
Object ObjectOf(const ConstraintReport& item) {
  return Object()
      .Members(item, {"reference"})
      .Members(item.reference)
      .Set("parent", OrNull(item.reference.parent));
}

template <>
Object ObjectOf(const CheckReport& report) {
  return Object()
      .Members(report, {"columns", "allow_null"})
      .Set("examples", WithNamedKeys(report.key, report.examples))
      .Set("overlap_examples", WithNamedKeys(report.history_key, report.overlap_examples))
      .Set("history_fault", OrNull(report.history_fault))
      .Set("history_hint", OrNull(report.history_hint));
}

template <>
Object ObjectOf(const ExampleRow& row) {
  return ObjectOf(row.place).Members(row, {"place"});
}

template <>
Object ObjectOf(const DedupReport& report) {
  std::vector<Json> examples = WithNamedKeys(report.key, report.examples);
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const std::vector<ExampleRow>& rows = report.examples[i].shown;
    for (std::size_t row = 0; row < rows.size(); ++row)
      examples[i]["shown"][row]["values"] = ByName(report.columns, rows[row].values);
  }
  return Object()
      .Members(report, {"columns", "order_columns", "examples"})
      .Set("examples", examples);
}

template <>
Object ObjectOf(const GetReport& report) {
  std::vector<Json> missing;
  for (const std::vector<Cell>& key : report.missing_keys)
    missing.push_back(ByName(report.key, key));
  return Object().Members(report).Set("missing_keys", missing);
}

template <>
Object ObjectOf(const DiffReport& report) {
  Json columns = Json::object();
  for (const auto& [name, count] : report.columns) columns[name] = count;
  return Object()
      .Members(report)
      .Set("columns", columns)
      .Set("examples", WithNamedKeys(report.key, report.examples))
      .Set("command", OrNull(report.command));
}

template <>
Object ObjectOf(const Rule& rule) {
  const RuleText text = rule.Text();
  return Object()
      .Set("prefer", OrNull(text.prefer))
      .Set("latest", OrNull(text.latest))
      .Set("order_by", OrNull(text.order_by))
      .Set("ties", rule.ties);
}

template <>
Object ObjectOf(const KeysReport& report) {
  const DeclaredKey key = report.key.value_or(DeclaredKey());
  return Object::StartingWith({"version", "committed", "key", "allow_null", "rule"})
      .Members(report)
      .Set("key", key.columns)
      .Members(key, {"columns"});
}

template <>
Object ObjectOf(const KeyProfile& key) {
  return Object::StartingWith({"columns"})
      .Set("holds", key.Holds())
      .Set("unique", key.IsUnique())
      .Members(key);
}

template <>
Object ObjectOf(const ProfileReport& report) {
  std::vector<Json> columns;
  for (const ColumnProfile& column : report.columns) {
    columns.push_back(Object().Members(column, {"values"}).json());
    columns.back().update(ByName(report.statistics, column.values));
  }
  return Object::StartingWith({"rows", "version", "statistics", "columns"})
      .Members(report, {"columns"})
      .Set("columns", columns);
}

template <>
Object ObjectOf(const SyncReport& report) {
  return Object::StartingWith({"upserted", "deleted", "null_key_rows", "version", "rows", "method"})
      .Members(report);
}

// A verification writes nothing, but has the fields of every sync.
template <>
Object ObjectOf(const VerifySyncReport& report) {
  return Object()
      .Set("matches", report.matches())
      .Set("upserted", 0)
      .Set("deleted", 0)
      .Members(report)
      .Set("examples", WithNamedKeys(report.key, report.examples));
}

template <>
Object ObjectOf(const StepReport& step) {
  Object object = Object()
                      .Members(step, {"columns", "result", "stopped_by", "error"})
                      .Set("table", OrNull(step.table));
  if (!step.columns.empty()) object.Set("columns", step.columns).Set("result", step.result);
  if (!step.stopped_by.empty()) object.Set("stopped_by", step.stopped_by);
  if (step.error) object.Set("error", step.error);
  return object;
}

template <>
Object ObjectOf(const RunReport& report) {
  return Object().Members(report, {report.error ? "" : "error"});
}

template <>
Object ObjectOf(const TopicReport& report) {
  Object object = Object().Set("topic", report.topic).Set("table", report.table);
  object.Members<MergeReport>(report);
  if (report.error) object.Set("error", report.error);
  return object;
}

template <>
Object ObjectOf(const CdcReport& report) {
  Object object = Object().Members<MergeReport>(report).Set("tables", report.tables);
  if (report.error) object.Set("error", report.error);
  return object;
}

template <>
Object ObjectOf(const AuditReport& report) {
  return Object::StartingWith({"holds", "complete"}).Members(report);
}

template <>
Object ObjectOf(const TaskSpread& spread) {
  return Object().Members(spread, {"largest"}).Set("max", spread.largest);
}

template <>
Object ObjectOf(const SparkStage& stage) {
  return Object::StartingWith({"id", "name"})
      .Set("kind", std::string(stage.is_sql ? "sql" : "rdd"))
      .Members(stage, {"is_sql"});
}

template <>
Object ObjectOf(const TuneFinding& finding) {
  const Json number = Json::parse(finding.value, nullptr, false);
  const Json value = number.is_number() ? number : Json(finding.value);
  return Object()
      .Members(finding)
      .Set("setting", OrNull(finding.setting))
      .Set("value", finding.setting.empty() ? Json() : value);
}

template <>
Object ObjectOf(const TuneReport& report) {
  return Object::StartingWith({"findings", "notes", "comparison"}).Members(report);
}

template <>
Object ObjectOf(const QueryReport& report) {
  return Object().Members(report, {"rows"});
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

std::string WithoutBraces(const Json& object) {
  const std::string text = Dump(object);
  return text.substr(1, text.size() - 2);
}

// Cells are JSON already. Parsing them again would be slow, and would round long numbers.
std::string FieldsAndRows(const QueryReport& report) {
  std::string text = WithoutBraces(Encode(report)) + ",\"rows\":[";
  for (const std::vector<Cell>& row : report.rows) {
    text += &row == report.rows.data() ? "[" : ",[";
    for (const Cell& cell : row) text.append(&cell == row.data() ? "" : ",").append(cell.json);
    text += ']';
  }
  return text + "]";
}

template <typename Report>
Json TypesOf() {
  return ObjectOf(Report()).Types();
}

}  // namespace

std::string ToJson(const Error& error) { return Dump(Json{{"error", Encode(error)}}); }
std::string ToJson(const AlterReport& report) { return Dump(Encode(report)); }
std::string ToJson(const AuditReport& report) { return Dump(Encode(report)); }
std::string ToJson(const CatReport& report) { return Dump(Encode(report)); }
std::string ToJson(const CdcReport& report) { return Dump(Encode(report)); }
std::string ToJson(const CheckReport& report) { return Dump(Encode(report)); }
std::string ToJson(const CompactReport& report) { return Dump(Encode(report)); }
std::string ToJson(const DedupReport& report) { return Dump(Encode(report)); }
std::string ToJson(const DeleteReport& report) { return Dump(Encode(report)); }
std::string ToJson(const DiffReport& report) { return Dump(Encode(report)); }
std::string ToJson(const GetReport& report) { return Dump(Encode(report)); }
std::string ToJson(const ExportKeysReport& report) { return Dump(Encode(report)); }
std::string ToJson(const HistoryReport& report) { return Dump(Encode(report)); }
std::string ToJson(const KeysReport& report) { return Dump(Encode(report)); }
std::string ToJson(const MergeReport& report) { return Dump(Encode(report)); }
std::string ToJson(const ProfileReport& report) { return Dump(Encode(report)); }
std::string ToJson(const RestoreReport& report) { return Dump(Encode(report)); }
std::string ToJson(const RunReport& report) { return Dump(Encode(report)); }
std::string ToJson(const StreamReport& report) { return Dump(Encode(report)); }
std::string ToJson(const SyncReport& report) { return Dump(Encode(report)); }
std::string ToJson(const TableReport& report) { return Dump(Encode(report)); }
std::string ToJson(const TuneReport& report) { return Dump(Encode(report)); }
std::string ToJson(const RegisterReport& report) { return Dump(Encode(report)); }
std::string ToJson(const ForgetReport& report) { return Dump(Encode(report)); }
std::string ToJson(const VacuumReport& report) { return Dump(Encode(report)); }
std::string ToJson(const VerifySyncReport& report) { return Dump(Encode(report)); }
std::string ToJson(const WatchReport& report) { return Dump(Encode(report)); }
std::string ToJson(const QueryReport& report) { return Str("{{{}}}", FieldsAndRows(report)); }

std::string ToJson(const SqlReport& report) {
  std::vector<std::string> earlier;
  for (std::size_t i = 0; i + 1 < report.queries.size(); ++i)
    earlier.push_back(ToJson(report.queries[i]));
  return Str(R"({{{},{},"earlier":[{}]}})", FieldsAndRows(report.queries.back()),
             WithoutBraces(Object().Members(report, {"queries"}).json()), Join(earlier, ","));
}

Json JsonOf(const JoinReport& join) { return Encode(join); }

Json ReportFieldTypes() {
  const Object sql =
      ObjectOf(QueryReport()).Members(SqlReport(), {"queries"}).Set("earlier", std::vector<Json>());
  return {{"AlterReport", TypesOf<AlterReport>()},
          {"AuditReport", TypesOf<AuditReport>()},
          {"CatReport", TypesOf<CatReport>()},
          {"CheckReport", TypesOf<CheckReport>()},
          {"CompactReport", TypesOf<CompactReport>()},
          {"DedupReport", TypesOf<DedupReport>()},
          {"DeleteReport", TypesOf<DeleteReport>()},
          {"DiffReport", TypesOf<DiffReport>()},
          {"GetReport", TypesOf<GetReport>()},
          {"ExportReport", TypesOf<ExportKeysReport>()},
          {"ForgetReport", TypesOf<ForgetReport>()},
          {"HistoryReport", TypesOf<HistoryReport>()},
          {"KeysReport", TypesOf<KeysReport>()},
          {"MergeReport", TypesOf<MergeReport>()},
          {"CdcReport", TypesOf<CdcReport>()},  // Python derives it from the one above.
          {"ProfileReport", TypesOf<ProfileReport>()},
          {"RestoreReport", TypesOf<RestoreReport>()},
          {"RunReport", TypesOf<RunReport>()},
          {"SqlReport", sql.Types()},
          {"StreamReport", TypesOf<StreamReport>()},
          {"SyncReport", TypesOf<SyncReport>()},
          {"TableReport", TypesOf<TableReport>()},
          {"TuneReport", TypesOf<TuneReport>()},
          {"RegisterReport", TypesOf<RegisterReport>()},
          {"VacuumReport", TypesOf<VacuumReport>()},
          {"VerifySyncReport", TypesOf<VerifySyncReport>()},
          {"WatchReport", TypesOf<WatchReport>()}};
}

std::string_view ToString(TuneVerdict verdict) {
  constexpr std::array kWords = {"keep", "revert", "within_noise"};
  return kWords.at(static_cast<std::size_t>(verdict));
}

}  // namespace lakekey
