// The steps that run on the driver, which holds the table's list of files and none of its rows.

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>

#include "apply/dedup.h"
#include "apply/examples.h"
#include "apply/reference_guard.h"
#include "apply/rows.h"
#include "apps/spark/job.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/pack_fields.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "io/table_sink.h"
#include "keys/ranking.h"
#include "keys/text_order.h"
#include "types/input_order.h"

namespace lakekey::cluster {
namespace {

// The bytes of a record, on average, in the first rows of some files from all over the table.
double MeasureRecords(const Context& context, const DedupOptions& options,
                      const table::SnapshotPtr& table) {
  constexpr std::size_t kSampledFiles = 8;
  constexpr std::int64_t kSampledRows = 1000;
  constexpr double kPositionBytes = 4;
  std::vector<table::FilePtr> files;
  const std::size_t stride = (table->files().size() / kSampledFiles) + 1;
  for (std::size_t i = 0; i < table->files().size(); i += stride)
    files.push_back(table->files()[i]);
  const io::Input sample = io::OpenInput(context, table, std::move(files));
  const keys::DedupSpec spec = apply::DedupSpecOf(options, sample, nullptr);
  keys::Ranking ranking(spec.rule);
  const keys::Projection columns(context, *sample.rows,
                                 keys::ConcatTerms(spec.key, ranking.terms()));
  // A mistake in the options shows here, before any task starts.
  const std::span fields(columns.schema()->fields());
  if (!spec.whole_row) keys::RequireComparable(fields.first(spec.key.size()), "a key");
  ranking.Bind(fields.subspan(spec.key.size()));
  if (!options.where.empty())
    keys::RowsWhere(context, *sample.rows, RowSet(sample.rows->size()), options.where);

  std::vector<RowId> rows;
  for (const types::SourceFile& file : sample.rows->files()) {
    for (RowId row = 0; row < std::min(file.rows, kSampledRows); ++row)
      rows.push_back(file.first + row);
  }
  const BatchPtr batch = columns.Take(rows);
  const keys::EncodedRows encoded(batch->columns(), batch->num_rows());
  double bytes = 0;
  for (std::size_t i = 0; i < encoded.size(); ++i) bytes += static_cast<double>(encoded[i].size());
  return kPositionBytes + (bytes / std::max<double>(1, encoded.size()));
}

// The version that the job was planned on.
io::Input Reopen(const Context& context, const Job& job) {
  const std::string& path = job.options.source.path;
  const table::SnapshotPtr table = catalog::OpenTable(context, path, job.version);
  if (table->definition()->id() != job.table_id) {
    throw Error(ErrorKind::kConflict, Str("{} was replaced while the job ran", path),
                "run it again");
  }
  return io::OpenInput(context, table, table::Parts::kFiles);
}

// Rows that others have only added cannot turn a loser into a winner.
bool OnlyAdded(const table::SnapshotPtr& /*latest*/, std::span<const table::Commit> winners) {
  return std::ranges::all_of(
      winners, [](const table::Commit& winner) { return winner.files.removed.empty(); });
}

}  // namespace

Packets Plan(const Context& context, const Job& request, Inbox /*inbox*/) {
  Job job = request;
  job.options.key = SplitList(Join(job.options.key, ","));
  apply::ValidateDedup(job.options);
  const table::SnapshotPtr table = apply::OpenLatest(context, job.options.source);
  const io::Input input = io::OpenInput(context, table, table::Parts::kFiles);
  job.options = apply::WithDeclaredKey(job.options, input);
  job.table_id = table->definition()->id();
  job.version = table->version().number();
  table::Transaction trial(context, table);
  io::ApplySettings({.deletion_vectors = job.options.deletion_vectors}, trial);
  trial.Stage();

  const RowId rows = input.rows->size();
  job.measured_bytes = static_cast<std::int64_t>(MeasureRecords(context, job.options, table) *
                                                 static_cast<double>(rows));
  job.partitions = std::max<std::int64_t>(1, DivideUp(job.measured_bytes, job.partition_bytes));
  // A whole number of waves keeps every core busy to the end.
  const std::int64_t wanted_tasks = DivideUp(job.partitions, job.min_tasks) * job.min_tasks;
  const std::int64_t task_rows = std::max<std::int64_t>(1, DivideUp(rows, wanted_tasks));

  const table::SnapshotPtr planned = trial.Preview();
  std::vector<table::FilePtr> share;
  Packets packets(2);
  job.firsts = {0};
  const types::InputOrder* moved = input.rows->input_order();
  job.has_ranks = moved != nullptr && !job.ListsTies();
  for (std::size_t i = 0; i < input.rows->files().size(); ++i) {
    const RowId end = input.rows->files()[i].first + input.rows->files()[i].rows;
    share.push_back(input.table().data_files()[i]);
    if (end < task_rows * (job.tasks() + 1) && i + 1 < input.rows->files().size()) continue;
    std::string task;
    RankRuns ranks;
    for (RowId row = job.firsts.back(); job.has_ranks && row < end; row = moved->EndOfRun(row))
      ranks[row - job.firsts.back()] = moved->Rank(row);
    PackFields(task, std::pair(job.tasks(), ranks));
    packets.push_back(Wrap(job.AddressOf(job.tasks()), Kind::kTask, task + planned->Export(share)));
    job.firsts.push_back(end);
    share.clear();
  }
  // Each task sees that its own values are of one form, so their first ones stand for the rest.
  constexpr RowId kSampledRows = 1000;
  keys::TextOrderCheck order(context, job.options.rule, *input.rows, nullptr);
  for (std::size_t i = 0; i < input.rows->files().size() && order.IsOpen(); ++i) {
    if (!std::ranges::binary_search(job.firsts, input.rows->files()[i].first)) continue;
    const io::Input file =
        io::OpenInput(context, table, std::vector{input.table().data_files()[i]});
    RowSet sample(file.rows->size());
    sample.AddRange(0, std::min(sample.size(), kSampledRows));
    sample.KeepOnly(file.rows->LiveRows());
    order.Add(*file.rows, sample);
  }
  order.Require();
  packets[0] = {job.driver(), job.Serialize()};
  packets[1] = {job.driver(), Str("{} {}", job.partitions, job.measured_bytes)};
  return packets;
}

Packets CheckRule(const Context& context, const Job& job, Inbox inbox) {
  const Counters counters = Counters::Sum(inbox);
  const bool rejects_nulls =
      counters.null_key_rows > 0 && apply::NullKeysOf(job.options) == NullKeys::kReject;
  if (rejects_nulls || counters.conflicts > 0) {
    const io::Input input = Reopen(context, job);
    const keys::Projection key(context, *input.rows,
                               apply::DedupSpecOf(job.options, input, nullptr).key);
    if (rejects_nulls)
      apply::ThrowNullKeys(key, counters.null_key_rows, counters.first_null_key,
                           apply::NullKeysHint());
    apply::ThrowConflicts(
        key, {.conflicts = counters.conflicts, .worst_conflicts = counters.worst_conflicts},
        apply::HasNoRule(job.options));
  }
  const bool compares = job.ListsTies() && job.ties() == Ties::kError;
  return Packets(compares && counters.compared_keys < counters.tied_keys ? 1 : 0);
}

Packets Commit(const Context& context, const Job& job, Inbox inbox) {
  Require(CheckRule(context, job, inbox).empty(), "tied rows are compared before the commit");
  const DedupOptions& options = job.options;
  const Counters counters = Counters::Sum(inbox);
  const io::Input input = Reopen(context, job);
  const bool has_ties = !options.key.empty() && !options.drop_all && !job.ListsTies();
  DedupReport report{
      .key = keys::Projection(context, *input.rows, keys::Terms(options.key, types::View::kWritten))
                 .names(),
      .dry_run = options.dry_run,
      .rows_in = counters.rows_in,
      .rows_out = counters.rows_in - counters.removed,
      .removed = counters.removed,
      .duplicate_keys = counters.repeated_keys,
      .ties_by_position = has_ties ? counters.tied_keys : 0,
      .null_key_rows = counters.null_key_rows,
      .bytes_to_rewrite = counters.bytes_to_rewrite,
      .version = job.version};
  if (report.removed > 0 && !options.dry_run) {
    table::Transaction transaction(context, input.snapshot);
    io::ApplySettings({.deletion_vectors = options.deletion_vectors}, transaction);
    for (const std::string_view share : Unwrap(inbox, Kind::kShare)) transaction.Adopt(share);
    apply::ReferenceGuard guard(context, input.snapshot);
    guard.CheckChange(transaction, apply::FindChildren(context, input.snapshot),
                      Msg("move those rows to the winners, with `lakekey dedup --repoint`"));
    const table::CommitResult result = guard.Commit(transaction, [&] {
      return transaction.Commit(apply::DescribeDedup(report, options.where), OnlyAdded);
    });
    if (result.lost_race()) return {};
    report.run = transaction.id();
    report.bytes_written = transaction.bytes_written();
    report.version = result.snapshot->version().number();
    report.undo_version = result.snapshot->Parent()->number();
    if (report.undo_version != job.version) {
      context.Warn(
          Str("others have committed to {} since version {}, and the rows that they added were not "
              "checked",
              options.source.path, job.version));
    }
  }
  if (!options.deletion_vectors) apply::SuggestDeletionVectors(context, report.bytes_to_rewrite);
  return {{job.driver(), ToJson(report)}};
}

}  // namespace lakekey::cluster
