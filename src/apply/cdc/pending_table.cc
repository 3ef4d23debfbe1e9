#include "apply/appends.h"
#include "apply/cdc/pending_events.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "table/change_feed.h"

// The events of a table: its appended rows, or its change feed.
namespace lakekey::apply {
namespace {

// Format version 1 knew a source by its path.
void MigrateTablePositions(table::Positions& positions) {
  for (const auto& [name, id] : positions.List("id:")) {
    const std::string place = name.substr(name.find(':') + 1);
    if (const auto version = positions.Get("version:" + place)) {
      table::TableCursor::Import(positions, "",
                                 {place, id, *version, positions.Get("commit:" + place)});
    }
    for (const char* what : {"id:", "version:", "commit:"}) positions.Erase(what + place);
  }
}

}  // namespace

void PendingEvents::OpenTable() {
  const std::string& path = options_.source.path;
  if (options_.debezium) {
    throw Error(ErrorKind::kUsage,
                Msg("`--debezium` reads lines of JSON, and {} is a Delta table", path),
                Msg("leave out `--debezium`"));
  }
  const Message resynchronise =
      Msg("add `--adopt`, which brings {} to the source's current rows", options_.table.path);
  const table::SnapshotPtr source = catalog::OpenTable(context_, path, options_.source.version);
  MigrateTablePositions(progress_);
  table::TableCursor cursor(context_, progress_, source,
                            {.reader = options_.table.path,
                             .is_replica = true,
                             .may_be_behind = options_.source.version.has_value()});
  if (!options_.adopt) cursor.RequireContinuity(resynchronise);
  has_restarted_ = !cursor.discontinuity().empty();
  cursor.Adopt();
  if (const auto since = cursor.last()) {
    if (!source->Successor(since)) return;
    try {
      input_ = options_.change_feed
                   ? io::Input{table::OpenChanges(context_, *source, since)}
                   : OpenAppends(context_, source, *since,
                                 {.hint = Msg("add `--change-feed` to follow its changes")});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kUnsupported) throw;
      const std::string problem =
          Str("{} cannot catch up with its source: {}", options_.table.path, error.what());
      if (!options_.adopt) throw Error(error.kind(), problem, resynchronise);
      context_.Warn(Str("{}; it is read from its start", problem));
      has_restarted_ = true;
      cursor.Restart();
    }
  }
  if (!cursor.last()) {
    input_ = options_.change_feed ? io::Input{table::OpenAsChanges(context_, *source)}
                                  : io::OpenInput(context_, source);
  }
  input_ = io::WithTypes(context_, input_, options_.source.text);
  cursor.Advance(source->version());
}

}  // namespace lakekey::apply
