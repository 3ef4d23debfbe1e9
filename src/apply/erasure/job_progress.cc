#include "apply/erasure/job_progress.h"

#include <set>
#include <string>

#include "apply/cdc_declaration.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "table/cursor/progress.h"

namespace lakekey::apply {
namespace {

// Those that record a summary of the table's files, but for cdc.
std::set<std::string> ListJobs(const table::SnapshotPtr& table) {
  constexpr std::string_view kSummary = ".files";
  std::set<std::string> jobs;
  for (const auto& [id, app] : table->app_versions()) {
    if (!table::IsOwnApp(id) || !id.ends_with(kSummary) || id.starts_with(kCdcProperty)) continue;
    const std::string job = id.substr(0, id.size() - kSummary.size());
    if (table::AppVersionOf(table, job + ".time")) jobs.insert(job);
  }
  return jobs;
}

}  // namespace

void RecordJobs(const Context& context, const table::SnapshotPtr& table,
                std::optional<std::int64_t> state, table::Transaction& transaction) {
  const auto record = [&](table::Progress progress) {
    progress.SetDue();
    progress.Record(transaction);
  };
  if (const auto cdc = ReadCdcDeclaration(*table->definition())) {
    table::Progress progress = OpenProgress(context, *cdc, table, false);
    if (state) progress.Set(kStatePosition, state);
    record(std::move(progress));
  }
  for (const std::string& job : ListJobs(table)) {
    const bool appends = table::AppVersionOf(table, job + ".rows").has_value();
    try {
      record({context,
              table,
              {.job = job,
               .ownership = appends ? table::Ownership::kAppended : table::Ownership::kShared,
               .open = catalog::OpenTable}});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict) throw;
      context.Warn(Str("the progress of {} stays in doubt: {}", job, error.what()));
    }
  }
}

}  // namespace lakekey::apply
