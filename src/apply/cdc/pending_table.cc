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

Message ResyncHint(const CdcOptions& options) {
  return Msg("add `--adopt`, which brings {} to the source's current rows", options.table.path);
}

}  // namespace

void PendingEvents::OpenTable() {
  const std::string& path = options_.source.path;
  if (options_.debezium) {
    throw Error(ErrorKind::kUsage, Msg("`--debezium` reads lines of JSON, and {} is a table", path),
                Msg("leave out `--debezium`"));
  }
  MigrateTablePositions(progress_);
  cursor_.emplace(context_, progress_, catalog::OpenTable(context_, path, options_.source.version),
                  table::TableCursorOptions{.reader = options_.table.path,
                                            .is_replica = true,
                                            .follows_changes = options_.change_feed,
                                            .may_be_behind = options_.source.version.has_value()});
  if (!options_.adopt) cursor_->RequireContinuity(ResyncHint(options_));
  has_restarted_ = !cursor_->discontinuity().empty();
  cursor_->Adopt();
  const table::SnapshotPtr source = cursor_->source();
  since_ = cursor_->last();
  was_read_ = since_.has_value();
  if (!since_) return ReadFromStart();
  if (!source->Successor(since_)) {
    if (source->version() != since_ || !cursor_->HasMoved()) return;
    progress_.SetDue();
    return cursor_->Advance(*since_);
  }
  try {
    input_ = options_.change_feed
                 ? io::Input{table::OpenChanges(context_, *source, since_)}
                 : OpenAppends(context_, source, *since_,
                               {.hint = Msg("add `--change-feed` to follow its changes")});
  } catch (const Error& error) {
    return HandleLostChanges(error);
  }
  input_ = io::WithTypes(context_, input_, options_.source.text);
  cursor_->Advance(source->version());
}

void PendingEvents::ReadFromStart() {
  if (!since_ && !empty()) return;
  if (std::exchange(since_, std::nullopt)) cursor_->Restart();
  const table::SnapshotPtr& source = cursor_->source();
  input_ = io::WithTypes(context_,
                         options_.change_feed ? io::Input{table::OpenAsChanges(context_, *source)}
                                              : io::OpenInput(context_, source),
                         options_.source.text);
  cursor_->Advance(source->version());
}

void PendingEvents::HandleLostChanges(const Error& error) {
  if (!since_ || (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kUnsupported))
    throw;
  const std::string problem =
      Str("{} cannot catch up with its source: {}", options_.table.path, error.what());
  if (!options_.adopt) throw Error(error.kind(), problem, ResyncHint(options_));
  context_.Warn(Str("{}; it is read from its start", problem));
  has_restarted_ = true;
  ReadFromStart();
}

}  // namespace lakekey::apply
