#include "commands/cdc/topic_lake.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "apply/cdc_declaration.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "commands/cdc/batch.h"
#include "io/endings.h"
#include "io/sink.h"
#include "io/topic_pattern.h"
#include "table/cursor/topic_cursor.h"

namespace lakekey::cdc {
namespace {

// A topic has only letters, digits, dots, _ and -, and Kafka lets no two differ only in dots and _.
// Without dots the name is one word to SQL and to a catalog, and has no file's ending.
std::string TableNameOf(const std::string& topic) { return ReplaceAll(topic, ".", "_"); }

std::string PathInLake(const std::string& lake, const std::string& topic) {
  const std::string name = TableNameOf(topic);
  const bool is_plain = std::ranges::all_of(
      name, [](char c) { return IsLetter(c) || IsDigit(c) || c == '_' || c == '-'; });
  if (!is_plain) {
    throw Error(ErrorKind::kUnsupported, "its name cannot be that of a table",
                "apply that topic alone, to a table that you name");
  }
  return catalog::IsBareName(lake) ? catalog::ParseLakeName(lake).Sibling(name).url()
                                   : storage::JoinPath(lake, name);
}

void RequireLake(const std::string& path) {
  const bool is_name = catalog::IsBareName(path);
  if (!is_name) io::RequireNoFileEnding(path);
  if (is_name ? catalog::IsSchemaName(path) : path != "-" && !catalog::IsTable(path)) return;
  throw Error(ErrorKind::kUsage,
              Str("{} is no lake, and a pattern of topics needs a table for each", path),
              "give a folder or a catalog's schema, or name one topic");
}

}  // namespace

TopicLake::TopicLake(const Context& context, const CdcOptions& options, io::KafkaSession& kafka)
    : context_(context), options_(options), kafka_(kafka) {
  RefuseIf(options.step || !options.purge.empty(), "`--txn` and `--purge` are for one table",
           "name one table and one topic");
  RefuseIf(!options.kafka.start.empty() && options.kafka.start != "earliest",
           "a pattern reads each new topic from its earliest message",
           "leave out `--start`, or give it to a first run of one table and one topic");
  RequireLake(options.table.path);
  if (options.quarantine) RequireLake(options.quarantine->path);
}

CdcOptions TopicLake::OptionsFor(const std::string& topic) const {
  CdcOptions one = options_;
  one.table.path = PathInLake(options_.table.path, topic);
  one.source.path = io::WithTopic(options_.source.path, topic);
  if (one.quarantine) one.quarantine->path = PathInLake(options_.quarantine->path, topic);
  // A batch would wait for the first event of its topic.
  one.follow.reset();
  one.kafka.start.clear();
  return one;
}

// Two topics share a name if a catalog or a disk ignores case, or if one has replaced the other.
void TopicLake::RequireOwnTable(const std::string& topic, const std::string& path) const {
  const table::SnapshotPtr table = catalog::FindTable(context_, path);
  const auto declaration = table ? apply::ReadCdcDeclaration(*table->definition()) : std::nullopt;
  if (!declaration) return;
  const auto topics =
      table::TopicsIn(apply::OpenProgress(context_, *declaration, table, options_.adopt));
  if (topics.contains(topic)) return;
  for (const std::string& other : topics) {
    if (!EqualsIgnoreCase(TableNameOf(other), TableNameOf(topic))) continue;
    throw Error(
        ErrorKind::kConflict, Str("{} is the table of the topic {}", path, other),
        "apply this topic alone, to a table that you name, and leave it out of the pattern");
  }
}

void TopicLake::Update() {
  const auto ends = kafka_.ListTopics(options_.source.path);
  if (ends.empty() && !std::exchange(has_looked_, true)) {
    const std::string problem = Str("no topic matches {}", options_.source.path);
    if (!options_.follow)
      throw Error(ErrorKind::kNotFound, problem, "check the pattern, and that the connector runs");
    context_.Warn(problem + " yet");
  }
  std::vector<Target*> failed;
  for (const auto& [topic, end] : ends) {
    Target& target = targets_[topic];
    target.report.topic = topic;
    const bool is_due = Clock::now() >= target.due;
    if (target.report.error) {
      if (is_due) failed.push_back(&target);
    } else if (is_due || !end || end != target.applied_end) {
      Apply(target, end);
    }
  }
  // However many tables fail, their retries get a fifth of the time, and the longest due go first.
  std::ranges::sort(failed, {}, &Target::due);
  const Clock::time_point started = Clock::now();
  if (started < next_retry_) return;
  for (Target* target : failed) {
    Apply(*target, ends.at(target->report.topic));
    if (Clock::now() - started > std::chrono::seconds(1)) break;
  }
  next_retry_ = Clock::now() + (4 * (Clock::now() - started));
}

void TopicLake::Apply(Target& target, std::optional<std::int64_t> end) {
  // An idle table's progress has to be renewed before a clean-up of its log takes it.
  constexpr std::chrono::minutes kIdleBatchEvery(30);
  TopicReport& report = target.report;
  MergeReport batch;
  kafka_.turn() = {.is_limited = options_.follow && !target.is_stuck};
  try {
    const CdcOptions one = OptionsFor(report.topic);
    report.table = one.table.path;
    if (!target.applied_end) RequireOwnTable(report.topic, report.table);
    batch = ApplyBatch(context_, one, &kafka_);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    // If the brokers are to blame, every other table would wait for them in its turn.
    if (error.kind() == ErrorKind::kIo) kafka_.ListTopics(options_.source.path);
    return Stop(target, error);
  }
  if (std::exchange(report.error, std::nullopt))
    context_.Warn(Str("{} has recovered", report.table));
  AddBatch(report, batch);
  report.dry_run = batch.dry_run;
  const bool has_more = kafka_.turn().has_more;
  target.applied_end = end;
  target.is_stuck = has_more && !batch.committed;
  target.due = Clock::now() + (has_more ? Clock::duration() : kIdleBatchEvery);
  target.back_off = {};
  if (!options_.follow || !batch.committed || !options_.on_batch) return;
  options_.on_batch({batch, {{batch, report.topic, report.table}}});
}

void TopicLake::Stop(Target& target, const Error& error) {
  using std::chrono::seconds;
  TopicReport& report = target.report;
  const Error named(error.kind(), Msg("topic {}: {}", report.topic, error.message()),
                    error.advice());
  const bool is_news = !report.error || std::string_view(report.error->what()) != named.what();
  if (options_.follow && is_news) {
    context_.Warn(Msg("{}; its table is stopped and will be retried, and the others go on ({})",
                      named.message(), named.advice()));
  }
  report.error = named;
  target.back_off = std::clamp<Clock::duration>(2 * target.back_off, seconds(1), seconds(60));
  target.due = Clock::now() + target.back_off;
}

CdcReport TopicLake::Report() const {
  CdcReport total{{.dry_run = options_.dry_run}};
  for (const auto& [topic, target] : targets_) {
    const TopicReport& table = total.tables.emplace_back(target.report);
    // These describe one table.
    MergeReport counts = table;  // NOLINT(cppcoreguidelines-slicing)
    counts.key = counts.added_columns = counts.changed_columns = {};
    counts.version.reset();
    counts.run.clear();
    AddBatch(total, counts);
    const bool is_graver = table.error && table.error->kind() != ErrorKind::kViolation &&
                           total.error && total.error->kind() == ErrorKind::kViolation;
    if (!total.error || is_graver) total.error = table.error;
  }
  return total;
}

}  // namespace lakekey::cdc
