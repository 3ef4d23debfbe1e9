#include "commands/dedup/loser_map.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <atomic>

#include "apply/check.h"
#include "apply/rows.h"
#include "apply/winners.h"
#include "base/tasks.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "io/pipes.h"
#include "keys/hash.h"
#include "storage/storage.h"
#include "types/batch.h"

namespace lakekey::dedup {
namespace {

using apply::kLoserPrefix;
using apply::kWinnerPrefix;

void RequireApart(const std::string& map, const std::string& other, const char* role) {
  if (other.empty() || map.empty()) return;
  bool overlaps = map == other;
  if (!io::IsPipe(map) && !io::IsPipe(other)) {
    const std::string ours = storage::JoinPath(storage::Canonical(map), "");
    const std::string theirs = storage::JoinPath(storage::Canonical(other), "");
    overlaps =
        storage::IsSamePlace(map, other) || ours.starts_with(theirs) || theirs.starts_with(ours);
  }
  if (!overlaps) return;
  throw Error(ErrorKind::kUsage,
              Str("the map and the {} are the same place, or one lies inside the other", role),
              "give the map a path of its own");
}

// The same for any order of the rows.
std::uint64_t DigestOf(const Context& context, const io::Feed& feed) {
  std::atomic<std::uint64_t> sum = 0;
  ParallelFor(context, feed.part_rows.size(), [&](std::size_t part, std::size_t /*worker*/) {
    feed.read(part, [&](const BatchPtr& batch) {
      const keys::EncodedRows rows(batch->columns(), batch->num_rows());
      std::uint64_t own = 0;
      for (std::size_t i = 0; i < rows.size(); ++i) own += keys::HashBytes(rows[i]);
      sum += own;
    });
  });
  return sum;
}

}  // namespace

LoserMap::LoserMap(const Context& context, const DedupOptions& options)
    : context_(context), options_(options), output_(options.map.value()) {
  if (options.source.stream == nullptr && options.source.path != "-")
    RequireApart(output_.path, options.source.path, "source");
  if (options.output) RequireApart(output_.path, options.output->path, "output");
  if (options.quarantine) RequireApart(output_.path, options.quarantine->path, "quarantine");
  RefuseIf(options.in_place && (output_.stream != nullptr || io::IsPipe(output_.path)),
           "a map that was sent down a pipe cannot be replaced if the commit must be retried",
           "give `--map` a file or a table");
  // `--overwrite` may be meant for another output.
  const auto table = Exists() ? catalog::FindTable(context, output_.path) : nullptr;
  if (table && !table->definition()->column_names().front().starts_with(kLoserPrefix)) {
    throw Error(ErrorKind::kExists, Str("{} is a table, but no map of losers", output_.path),
                "give the map a new path");
  }
  // Opening a pipe twice would end its reader.
  if (output_.stream == nullptr && !io::IsPipe(output_.path) && !(options.in_place && Exists()))
    io::OpenSink(context, output_);
}

bool LoserMap::Exists() const {
  const std::string& path = output_.path;
  if (output_.stream != nullptr || io::IsPipe(path)) return false;
  if (io::FormatOf(output_) == Format::kDelta) return catalog::IsTable(path);
  return storage::For(path).Stat(path).has_value();
}

bool LoserMap::HasRowsOf(const io::Feed& feed) const {
  try {
    const io::Input stored = io::OpenInput(context_, {.path = output_.path});
    if (stored.rows->column_names() != feed.schema->field_names()) return false;
    std::vector<keys::Term> terms = keys::AllColumns(*stored.rows, types::View::kWritten);
    for (int i = 0; i < std::ssize(terms); ++i) {
      terms[i].type = feed.schema->field(i)->type();
      if (terms[i].type->id() != arrow::Type::STRING) terms[i].view = types::View::kStored;
    }
    const keys::Projection columns(context_, *stored.rows, terms);
    const RowSet rows = stored.rows->LiveRows();
    return rows.Count() == feed.rows() &&
           DigestOf(context_, apply::MakeFeed(columns, rows)) == DigestOf(context_, feed);
  } catch (const Error&) {
    context_.CheckCancelled();
    return false;
  }
}

std::int64_t LoserMap::Write(const io::Input& input, const apply::DedupPlan& plan,
                             const apply::Winners& winners) {
  const bool may_be_rerun = options_.in_place && !is_written_ && Exists();
  if (may_be_rerun && plan.report.removed == 0) {
    context_.Warn(Str("there are no losers, so {} was left as it is", output_.path));
    return 0;
  }
  Output output = output_;
  output.overwrite |= is_written_ || may_be_rerun;
  const auto sink = apply::OpenOutput(context_, output);
  const keys::Projection columns(context_, *input.rows,
                                 apply::OutputColumns(input, *sink, plan.report.key));
  const apply::PairedValues values(context_, columns, winners.pairs(), plan.removed.size());

  io::Feed feed = apply::MakeFeed(columns, plan.removed);
  arrow::FieldVector fields;
  for (const char* prefix : {kLoserPrefix, kWinnerPrefix}) {
    for (const FieldPtr& field : columns.schema()->fields())
      fields.push_back(field->WithName(prefix + field->name()));
  }
  feed.schema = arrow::schema(std::move(fields));
  feed.read = [&](std::size_t part, const io::Feed::Visitor& visit) {
    columns.ReadPart(part, plan.removed, [&](const BatchPtr& losers, RowIds rows) {
      std::vector<ArrayPtr> both = losers->columns();
      const BatchPtr paired = values.For(rows);
      std::ranges::copy(paired->columns(), std::back_inserter(both));
      visit(types::MakeBatch(feed.schema, losers->num_rows(), std::move(both)));
    });
  };
  if (may_be_rerun && !output_.overwrite) {
    if (!HasRowsOf(feed)) {
      throw Error(ErrorKind::kExists, Str("{} already exists, with other rows", output_.path),
                  Msg("add `--overwrite`, or give the map a new path"));
    }
    is_written_ = true;
    return 0;
  }
  sink->Stage(feed);
  context_.CheckCancelled();
  is_written_ = true;
  return sink->Publish().bytes;
}

}  // namespace lakekey::dedup
