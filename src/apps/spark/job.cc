#include "apps/spark/job.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "apply/dedup.h"
#include "base/error.h"
#include "base/json.h"
#include "base/pack_fields.h"
#include "base/text.h"

namespace lakekey::cluster {
namespace {

using Json = nlohmann::ordered_json;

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

// Visits the members that the JSON holds as they are, with their names there.
void ForEachPlainMember(auto& job, auto& rule, const auto& visit) {
  visit("table", job.options.source.path);
  visit("key", job.options.key);
  visit("exact", job.options.exact);
  visit("prefer", rule.prefer);
  visit("latest", rule.latest);
  visit("order_by", rule.order_by);
  visit("drop_all", job.options.drop_all);
  visit("where", job.options.where);
  visit("dry_run", job.options.dry_run);
  visit("partition_bytes", job.partition_bytes);
  visit("least_tasks", job.least_tasks);
  visit("table_id", job.table_id);
  visit("version", job.version);
  visit("measured_bytes", job.measured_bytes);
  visit("partitions", job.partitions);
  visit("firsts", job.firsts);
}

}  // namespace

Job Job::Parse(std::string_view json) {
  const Json given = Json::parse(json);
  Job job;
  RuleText rule{.ties = given.value("ties", "")};
  ForEachPlainMember(job, rule,
                     [&](const char* name, auto& value) { value = given.value(name, value); });
  DedupOptions& options = job.options;
  options.in_place = true;
  options.rule = Rule::Parse(rule);
  options.null_keys = ReadWord<NullKeys>(given, "null_keys", kNullKeys);
  if (given.contains("deletion_vectors"))
    options.deletion_vectors = given.at("deletion_vectors").get<bool>();
  return job;
}

std::string Job::Format() const {
  Json json;
  const RuleText rule = options.rule.Text();
  ForEachPlainMember(*this, rule, [&](const char* name, const auto& value) { json[name] = value; });
  if (!rule.ties.empty()) json["ties"] = rule.ties;
  if (options.null_keys)
    json["null_keys"] = kNullKeys[static_cast<std::size_t>(*options.null_keys)];
  if (options.deletion_vectors) json["deletion_vectors"] = *options.deletion_vectors;
  return Dump(json);
}

Ties Job::ties() const {
  return apply::HasNoRule(options) ? Ties::kError : options.rule.ties.value_or(Ties::kLast);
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
  std::string bytes;
  PackFields(bytes, *this);
  return Wrap(job.driver(), Kind::kTally, bytes);
}

Tally Tally::Sum(Inbox inbox) {
  Tally sum;
  for (const std::string_view bytes : Unwrap(inbox, Kind::kTally)) {
    Unpacker in(bytes);
    Tally part;
    UnpackFields(in, part);
    for (const auto count : kCounts) sum.*count += part.*count;
    sum.first_null_key = std::min(sum.first_null_key, part.first_null_key);
    for (keys::KeyRows& conflict : part.worst_conflicts) sum.AddConflict(std::move(conflict));
  }
  return sum;
}

}  // namespace lakekey::cluster
