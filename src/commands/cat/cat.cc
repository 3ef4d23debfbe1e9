#include "lakekey/cat.h"

#include "apply/check.h"
#include "apply/rows.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "table/change_feed.h"

namespace lakekey {

namespace {

io::Input OpenChanges(const Context& context, const Source& source, std::int64_t first) {
  const table::SnapshotPtr last = catalog::OpenTable(context, source.path, source.version);
  // The bookmark of the last version is where a reader that is up to date goes on from.
  const auto later = last->CountCommitsSince(table::SnapshotId(first));
  if (!later && first != last->version().bookmark()) {
    throw Error(ErrorKind::kNotFound, Str("{} has no version {}", source.path, first),
                Str("the last is {}", last->version().number()));
  }
  const auto since = later ? last->Ancestor(*later + 1) : last->version();
  return io::WithTypes(context, {table::OpenChanges(context, *last, since)}, source.text);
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
