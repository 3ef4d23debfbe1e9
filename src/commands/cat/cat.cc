#include "lakekey/cat.h"

#include "apply/check.h"
#include "apply/rows.h"
#include "base/error.h"
#include "delta/change_feed.h"
#include "io/typed_input.h"

namespace lakekey {

namespace {

io::Input OpenChanges(const Context& context, const Source& source, delta::Version first) {
  const delta::SnapshotPtr last = delta::Snapshot::Open(source.path, source.version);
  // The version after the last is where a reader that is up to date goes on from.
  if (first > last->version() + 1) {
    throw Error(ErrorKind::kNotFound, Str("{} has no version {}", source.path, first),
                Str("the last is {}", last->version()));
  }
  return io::WithTypes(context, {delta::OpenChanges(context, *last, first)}, source.text);
}

}  // namespace

CatReport Cat(const CatOptions& options) {
  const Context context(options.resources);
  const auto sink = apply::OpenOutput(context, options.output);
  const io::Input input = options.changes_since
                              ? OpenChanges(context, options.source, *options.changes_since)
                              : io::OpenInput(context, options.source);
  const RowSet rows = apply::SelectRows(context, input, options.where);
  const keys::Projection columns(context, *input.rows, apply::OutputColumns(input, *sink));
  sink->Stage(apply::MakeFeed(columns, rows));
  const io::Written written = sink->Publish();
  return {rows.Count(), written.bytes, written.version};
}

}  // namespace lakekey
