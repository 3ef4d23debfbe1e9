#include "apply/cdc/pending_events.h"

#include "base/error.h"
#include "catalog/catalog.h"

namespace lakekey::apply {

PendingEvents::PendingEvents(const Context& context, const CdcOptions& options,
                             const table::SnapshotPtr& table, table::Progress& progress,
                             std::optional<io::Input>& once, io::KafkaSession* kafka)
    : context_(context),
      options_(options),
      table_(table),
      progress_(progress),
      kafka_(kafka),
      files_(progress, "") {
  const Source& source = options.source;
  if (source.path.empty() && source.stream == nullptr) return;
  if (options.snapshot_version) {
    const auto last = progress.Get("snapshot");
    if (last >= options.snapshot_version) {
      context.Warn(Str("{} already has snapshot {}, so snapshot {} is skipped", options.table.path,
                       *last, *options.snapshot_version));
      return;
    }
    progress.Set("snapshot", options.snapshot_version);
    if (!once)
      once = io::OpenInput(context, source,
                           {.translate = std::bind_front(&PendingEvents::PrepareText, this)});
    input_ = *once;
  } else if (kafka != nullptr) {
    OpenTopic();
  } else if (source.stream == nullptr && source.path != "-" && catalog::IsTable(source.path)) {
    OpenTable();
  } else {
    OpenFiles(once);
  }
}

void PendingEvents::Record(table::Transaction& transaction) const {
  files_.Record();
  if (options_.step) transaction.SetAppVersion(options_.step->app, options_.step->version);
}

}  // namespace lakekey::apply
