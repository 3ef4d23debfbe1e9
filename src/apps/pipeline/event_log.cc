#include "apps/pipeline/event_log.h"

#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table_builder.h>

#include "base/arrow_status.h"
#include "base/error.h"
#include "io/table_sink.h"
#include "types/text/json_object.h"

namespace lakekey::pipeline {
namespace {

constexpr const char* kVersionProperty = "lakekey.eventLog.version";
constexpr const char* kEventLogFormat = "1";

using Value = std::shared_ptr<arrow::Scalar>;
using Event = std::vector<std::pair<const char*, Value>>;

// Empty text is NULL. Messages may quote bytes from the data.
Value Text(std::string_view text) {
  if (text.empty()) return arrow::MakeNullScalar(arrow::utf8());
  std::string valid(text);
  if (!types::IsUtf8(valid))
    std::ranges::replace_if(valid, [](char c) { return (c & 0x80) != 0; }, '?');
  return arrow::MakeScalar(std::move(valid));
}

Value Number(std::optional<std::int64_t> number) {
  return number ? arrow::MakeScalar(*number) : arrow::MakeNullScalar(arrow::int64());
}

Event EventOf(const RunReport& report, std::int64_t started_ms, const StepReport& step,
              const ExpectationReport* expectation) {
  const bool has = expectation != nullptr;
  return {{"run", Text(report.run)},
          {"timestamp", std::make_shared<arrow::TimestampScalar>(started_ms * 1000,
                                                                 arrow::TimeUnit::MICRO, "UTC")},
          {"step", Number(&step - report.steps.data() + 1)},
          {"dataset", Text(step.table)},
          {"kind", Text(step.kind)},
          {"place", Text(step.place)},
          {"status", Text(ToString(step.status))},
          {"version", Number(step.version)},
          {"rows", Number(step.rows)},
          {"inserted", Number(step.inserted)},
          {"updated", Number(step.updated)},
          {"deleted", Number(step.deleted)},
          {"dropped_records", Number(step.dropped)},
          {"expectation", Text(has ? expectation->name : "")},
          {"action", Text(has ? ToString(expectation->action) : "")},
          {"passed_records", Number(has ? std::optional(expectation->passed) : std::nullopt)},
          {"failed_records", Number(has ? std::optional(expectation->failed) : std::nullopt)},
          {"seconds", arrow::MakeScalar(step.seconds)},
          {"error", Text(step.error ? step.error->what() : "")},
          {"rejected_records", Number(step.rejected)}};
}

}  // namespace

void RequireEventLog(const Context& context, const std::string& path) {
  const table::SnapshotPtr table = io::OpenTableIfPresent(context, path);
  if (!table || table->definition()->Property(kVersionProperty) == kEventLogFormat) return;
  throw Error(ErrorKind::kExists, Str("{} is no event log that this lakekey can write", path),
              Msg("choose another table with `--event-log`"));
}

void LogEvents(const Context& context, const std::string& path, const RunReport& report,
               std::int64_t started_ms) {
  std::vector<Event> events;
  for (const StepReport& step : report.steps) {
    if (step.expectations.empty()) events.push_back(EventOf(report, started_ms, step, nullptr));
    for (const ExpectationReport& expectation : step.expectations)
      events.push_back(EventOf(report, started_ms, step, &expectation));
  }
  if (events.empty()) return;
  arrow::FieldVector fields;
  for (const auto& [name, value] : events.front())
    fields.push_back(arrow::field(name, value->type));
  const auto builder =
      Ok(arrow::RecordBatchBuilder::Make(arrow::schema(fields), arrow::default_memory_pool()));
  for (const Event& event : events) {
    for (int i = 0; i < builder->num_fields(); ++i)
      Ok(builder->GetField(i)->AppendScalar(*event[i].second));
  }
  const auto sink = io::OpenTableSink(
      context, {.path = path, .append = true, .properties = {{kVersionProperty, kEventLogFormat}}},
      {.add_columns = true});
  sink->Stage(io::FeedOf(builder->schema(), {Ok(builder->Flush())}));
  sink->Publish();
}

}  // namespace lakekey::pipeline
