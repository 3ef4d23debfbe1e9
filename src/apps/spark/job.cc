#include "apps/spark/job.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "commands/dedup/plan.h"

namespace lakekey::cluster {
namespace {

using Json = nlohmann::ordered_json;

const std::vector<std::string> kTies = {"last", "first", "all", "error"};
const std::vector<std::string> kNullKeys = {"group", "keep", "reject"};
constexpr std::size_t kMaxConflicts = 5;
constexpr std::array kCounts = {&Tally::rows_in,   &Tally::removed,         &Tally::repeated_keys,
                                &Tally::tied_keys, &Tally::null_key_rows,   &Tally::compared_keys,
                                &Tally::conflicts, &Tally::bytes_to_rewrite};

template <typename Enum>
std::optional<Enum> ReadWord(const Json& json, const char* name,
                             const std::vector<std::string>& words) {
  if (!json.contains(name)) return std::nullopt;
  const auto word = json.at(name).get<std::string>();
  if (const auto index = FindName(words, word)) return static_cast<Enum>(*index);
  throw Error(ErrorKind::kUsage, Str("{} cannot be \"{}\"", name, word),
              Str("choose one of: {}", Join(words)));
}

}  // namespace

Job Job::Parse(std::string_view json) {
  const Json given = Json::parse(json);
  // Member by member: GCC 14 destroys parts of a nested initializer twice if a later part throws.
  Job job;
  DedupOptions& options = job.options;
  options.source.path = given.at("table");
  options.key = given.value("key", options.key);
  options.exact = given.value("exact", false);
  options.rule.prefer = given.value("prefer", "");
  options.rule.latest = given.value("latest", "");
  options.rule.order_by = given.value("order_by", "");
  options.rule.ties = ReadWord<Ties>(given, "ties", kTies);
  options.null_keys = ReadWord<NullKeys>(given, "null_keys", kNullKeys);
  options.drop_all = given.value("drop_all", false);
  options.where = given.value("where", "");
  options.in_place = true;
  options.dry_run = given.value("dry_run", false);
  job.partition_bytes = given.at("partition_bytes");
  job.least_tasks = given.at("least_tasks");
  job.table_id = given.value("table_id", "");
  job.version = given.value("version", job.version);
  job.measured_bytes = given.value("measured_bytes", job.measured_bytes);
  job.partitions = given.value("partitions", job.partitions);
  job.firsts = given.value("firsts", job.firsts);
  if (given.contains("deletion_vectors"))
    options.deletion_vectors = given.at("deletion_vectors").get<bool>();
  return job;
}

std::string Job::Format() const {
  Json json = {{"table", options.source.path},
               {"key", options.key},
               {"exact", options.exact},
               {"prefer", options.rule.prefer},
               {"latest", options.rule.latest},
               {"order_by", options.rule.order_by},
               {"drop_all", options.drop_all},
               {"where", options.where},
               {"dry_run", options.dry_run},
               {"partition_bytes", partition_bytes},
               {"least_tasks", least_tasks},
               {"table_id", table_id},
               {"version", version},
               {"measured_bytes", measured_bytes},
               {"partitions", partitions},
               {"firsts", firsts}};
  if (options.rule.ties) json["ties"] = kTies[static_cast<std::size_t>(*options.rule.ties)];
  if (options.null_keys)
    json["null_keys"] = kNullKeys[static_cast<std::size_t>(*options.null_keys)];
  if (options.deletion_vectors) json["deletion_vectors"] = *options.deletion_vectors;
  return Dump(json);
}

Ties Job::ties() const {
  return dedup::IsUnruled(options) ? Ties::kError : options.rule.ties.value_or(Ties::kLast);
}

bool Job::ListsTies() const {
  return (ties() == Ties::kAll || ties() == Ties::kError) && !options.key.empty() &&
         !options.drop_all;
}

Parcel Wrap(std::int64_t to, Kind kind, std::string_view bytes) {
  Parcel parcel{to, {static_cast<char>(kind)}};
  parcel.bytes += bytes;
  return parcel;
}

std::vector<std::string_view> Unwrap(Inbox inbox, Kind kind) {
  std::vector<std::string_view> found;
  for (const std::string_view parcel : inbox) {
    if (parcel.starts_with(static_cast<char>(kind))) found.push_back(parcel.substr(1));
  }
  return found;
}

void SendRows(const Job& job, Kind kind, std::vector<RowId> rows, Parcels& parcels) {
  std::ranges::sort(rows);
  for (auto begin = rows.begin(); begin != rows.end();) {
    const auto next = std::ranges::upper_bound(job.firsts, *begin);
    const auto end = std::lower_bound(begin, rows.end(), *next);
    std::for_each(begin, end, [first = next[-1]](RowId& row) { row -= first; });
    table::RowBitmap positions;
    positions.Add({begin, end});
    parcels.push_back(
        Wrap(job.AddressOf(next - job.firsts.begin() - 1), kind, positions.Serialize()));
    begin = end;
  }
}

void Tally::AddConflict(keys::KeyRows conflict) {
  worst_conflicts.push_back(std::move(conflict));
  std::ranges::sort(worst_conflicts, {}, [](const keys::KeyRows& each) {
    return std::pair(-each.group.rows, each.group.first);
  });
  if (worst_conflicts.size() > kMaxConflicts) worst_conflicts.pop_back();
}

Parcel Tally::ToDriver(const Job& job) const {
  Json json = {
      {"counts", Json::array()}, {"first_null_key", first_null_key}, {"conflicts", Json::array()}};
  for (const auto count : kCounts) json["counts"].push_back(this->*count);
  for (const keys::KeyRows& conflict : worst_conflicts)
    json["conflicts"].push_back({{"count", conflict.group.rows}, {"rows", conflict.rows}});
  return Wrap(job.driver(), Kind::kTally, Dump(json));
}

Tally Tally::Sum(Inbox inbox) {
  Tally sum;
  for (const std::string_view text : Unwrap(inbox, Kind::kTally)) {
    const Json json = Json::parse(text);
    for (std::size_t i = 0; i < kCounts.size(); ++i)
      sum.*kCounts[i] += json.at("counts").at(i).get<std::int64_t>();
    sum.first_null_key = std::min(sum.first_null_key, json.at("first_null_key").get<RowId>());
    for (const Json& conflict : json.at("conflicts")) {
      const auto rows = conflict.at("rows").get<std::vector<RowId>>();
      sum.AddConflict({{.rows = conflict.at("count"), .first = rows.front()}, rows});
    }
  }
  return sum;
}

}  // namespace lakekey::cluster
