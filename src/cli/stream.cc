#include "lakekey/stream.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"

namespace lakekey::cli {
namespace {

std::string Counts(const StreamReport& report) {
  return Str("{} in, {} out, {}, {} late{}; lag {}; state {} ({})", Counted(report.rows_in, "row"),
             Grouped(report.rows_out), Counted(report.duplicates, "duplicate"),
             Grouped(report.late),
             report.rejected > 0 ? Str(", {} rejected", Grouped(report.rejected)) : "",
             Grouped(report.lag), Counted(report.state_keys, "key"), ByteSize(report.state_bytes));
}

int RunStream(StreamOptions& options, Reporter& reporter) {
  reporter.MakeWayFor(options.output);
  // With --once, --json prints one object like any other command.
  options.on_batch = [&](const StreamReport& batch) {
    if (reporter.ReportBatch(ToJson(batch), Counts(batch) + ".\n")) return;
    if (!reporter.json) {
      reporter.Status(Str("Batch {}: {}.", batch.batches, Counts(batch)));
    } else if (!options.once) {
      reporter.Report(ToJson(batch), "");
    }
  };
  const StreamReport report = Stream(options);
  if (options.once || !reporter.json) reporter.Report(ToJson(report), Counts(report) + ".\n");
  return kExitOk;
}

}  // namespace

void AddStream(Commands& commands) {
  commands.push_back(
      {.name = "stream",
       .summary = "Append the first row of each key in a window, exactly once",
       .examples =
           R"(  lakekey stream drops/ -o lake/views --key view_id --ttl 24h --checkpoint views.state --once
  lakekey stream kafka://localhost:9092/views -o lake/views --key view_id --ttl 1h \
      --event-time viewed_at --checkpoint views.state --quarantine lake/bad_views
  tail -f views.jsonl | lakekey stream - --input-format jsonl -o - --key view_id --ttl 5m --checkpoint s)",
       .prepare = Prepare<StreamOptions>(RunStream),
       .report = "StreamReport",
       .has_batches = true});
}

}  // namespace lakekey::cli
