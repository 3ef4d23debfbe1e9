#include <nlohmann/json.hpp>

#include "apps/sync/target.h"
#include "base/error.h"
#include "base/json.h"

namespace lakekey::sync {
namespace {

using Json = nlohmann::json;

constexpr int kFormat = 2;

bool HasRecords(Connection& connection, const std::string& records) {
  return !connection.Run("SELECT to_regclass($1)", {records}).value().empty();
}

// Visits the members that the `detail` column stores as they are, with their names there.
void ForEachDetail(auto& record, auto& rule, const auto& visit) {
  visit("source_id", record.source_id);
  visit("key", record.choices.key);
  visit("prefer", rule.prefer);
  visit("latest", rule.latest);
  visit("order_by", rule.order_by);
  visit("ties", rule.ties);
  visit("is_declared", record.choices.is_declared);
  visit("except", record.choices.except);
  visit("replace_nul", record.choices.replace_nul);
  visit("columns", record.columns);
  visit("by_position", record.by_position);
  visit("storage", record.storage);
}

}  // namespace

std::optional<Record> ReadRecord(Connection& connection, const std::string& schema,
                                 const std::string& table) {
  const std::string records = Str("{}.{}", schema, kRecordTable);
  if (!HasRecords(connection, records)) return std::nullopt;
  const Result found = connection.Run(
      Str("SELECT source, version, rows, null_key_rows, detail FROM {} WHERE target = $1::regclass",
          records),
      {table});
  if (found.rows.empty()) return std::nullopt;
  const std::vector<std::string>& row = found.rows.front();
  Record record{.source = row[0], .rows = std::stoll(row[2]), .null_key_rows = std::stoll(row[3])};
  if (!row[1].empty()) record.version = std::stoll(row[1]);
  const Message hint =
      Msg("use the lakekey that wrote it, or delete that row of {} and add `--overwrite`", records);
  try {
    const Json detail = Json::parse(row[4]);
    if (detail.at("format") == 1) {
      detail.at("files").get_to(record.files);
    } else if (detail.at("format") == kFormat) {
      detail.at("cursor").get_to(record.cursor.values);
    } else {
      throw Error(ErrorKind::kUnsupported,
                  Str("the record of {} has format {}", table, detail.at("format").dump()), hint);
    }
    RuleText rule;
    ForEachDetail(record, rule,
                  [&](const char* name, auto& member) { detail.at(name).get_to(member); });
    record.choices.rule = Rule::Parse(rule);
  } catch (const Json::exception&) {
    throw Error(ErrorKind::kBadInput, Str("the record of {} is damaged", table), hint);
  }
  return record;
}

// A regclass follows a renamed table and survives a dump, and never names a table that was made in
// the place of ours.
void WriteRecord(Connection& connection, const std::string& schema, const std::string& table,
                 const Record& record) {
  const std::string records = Str("{}.{}", schema, kRecordTable);
  if (!HasRecords(connection, records)) {
    connection.Run("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", {records});
    connection.Run(Str(R"(CREATE TABLE IF NOT EXISTS {} (
        target regclass PRIMARY KEY, source text NOT NULL, version bigint, rows bigint NOT NULL,
        null_key_rows bigint NOT NULL, synced_at timestamptz NOT NULL, detail jsonb NOT NULL))",
                       records));
  }
  Json detail = {{"format", kFormat}, {"cursor", record.cursor.values}};
  const RuleText rule = record.choices.rule.Text();
  ForEachDetail(record, rule, [&](const char* name, const auto& member) { detail[name] = member; });
  connection.Run(Str(R"(DELETE FROM {0} WHERE target IN (
      SELECT target FROM {0}
      WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = target)
      FOR UPDATE SKIP LOCKED) OR target = $1::regclass)",
                     records),
                 {table});
  // A path may be any bytes, and passing it as JSON makes it UTF-8.
  connection.Run(
      Str(R"(INSERT INTO {} VALUES ($1::regclass, $2::jsonb #>> '{{}}', nullif($3, '')::bigint,
          $4, $5, clock_timestamp(), $6))",
          records),
      {table, Dump(Json(record.source)), record.version ? std::to_string(*record.version) : "",
       std::to_string(record.rows), std::to_string(record.null_key_rows), Dump(detail)});
}

}  // namespace lakekey::sync
