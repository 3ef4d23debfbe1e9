#include "lakekey/cat.h"

#include "apply/check.h"
#include "apply/ordered_rows.h"
#include "apply/rows.h"
#include "apply/supplied_columns.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "table/change_feed.h"

namespace lakekey {

namespace {

// The version before the one whose id, or else whose sequence number, is `first`. One more than the
// last sequence number is where a reader that is up to date goes on from.
table::Snapshot::Since VersionBefore(const table::Snapshot& last, std::int64_t first) {
  if (const auto later = last.CountCommitsSince(table::SnapshotId(first)))
    return last.Ancestor(*later + 1);
  if (first < 0 || first > last.sequence_number() + 1) {
    throw Error(ErrorKind::kNotFound, Str("{} has no version {}", last.path(), first),
                Str("the last is {}", last.version().number()));
  }
  for (std::int64_t steps = 0;; ++steps) {
    const auto version = last.Ancestor(steps);
    if (!version) return version;
    const std::int64_t number =
        steps == 0 ? last.sequence_number() : SequenceNumberOf(last.DescribeCommit(*version));
    if (number <= first) return number < first ? version : last.Ancestor(steps + 1);
  }
}

io::Input OpenChanges(const Context& context, const Source& source, std::int64_t first) {
  const table::SnapshotPtr last = catalog::OpenTable(context, source.path, source.version);
  const auto since = VersionBefore(*last, first);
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
  const io::Input values = apply::WithDefaults(context, input, options.output);
  const keys::Projection columns(context, *values.rows, apply::OutputColumns(values, *sink));
  sink->Stage(apply::MakeOrderedFeed(columns, rows));
  const io::Written written = sink->Publish();
  return {rows.Count(), written.bytes, written.version};
}

}  // namespace lakekey
