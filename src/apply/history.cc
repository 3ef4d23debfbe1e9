#include "apply/history.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "apply/examples.h"
#include "apply/periods.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/name.h"
#include "index/declarations.h"
#include "index/proof.h"
#include "io/command_text.h"
#include "storage/storage.h"

namespace lakekey::apply {
namespace {

bool IsKeptByCdc(const table::Definition& table, const HistoryKey& key) {
  const auto cdc = ReadCdcDeclaration(table);
  return cdc && cdc->scd == 2 && HistoryKeyOf(*cdc) == key;
}

index::IndexCacheDir HistoryProofDir(const Context& context, const table::Definition& table,
                                     const HistoryKey& key) {
  std::string subject = "history " + index::DescribeColumns(table, ColumnsOf(key));
  if (!IsKeptByCdc(table, key)) {
    subject += Str(" key size {} allows NULL {} inclusive {}", key.columns.size(), key.allow_null,
                   key.inclusive_end.value_or(false));
  }
  return {context, table, subject};
}

Message HistoryHint(const HistoryKey& key, const VersionCounts& counts, const std::string& path) {
  if (counts.null_key_rows > 0 && !key.allow_null)
    return Msg("give those rows a key, or declare it with `--allow-null`");
  const bool is_name = catalog::IsBareName(path);
  const std::string name = is_name ? catalog::ParseName(path).table : storage::BaseName(path);
  const std::string query =
      HistoryRepairQuery(key, counts, is_name ? Quote(name, '"') : Quote(path, '\''));
  if (query.empty()) {
    return Msg("no row needs to go: correct {} and {} in those versions{}", key.from, key.to,
               counts.backwards > 0 && !key.inclusive_end.value_or(false)
                   ? Msg("; if periods include their end, declare `--period-end inclusive`")
                   : "");
  }
  return Msg(
      "no row needs to go; to write a copy in which each version ends where the next begins: "
      "`lakekey sql {}`{}{}",
      query, io::Flag("--lake", is_name ? catalog::ParseName(path).Sibling("").url() : ""),
      io::Flag("--output", io::CopyName("repaired", name, Format::kDelta)));
}

HistoryReport ReportVersions(const Context& context, const HistoryKey& key,
                             const types::RowSource& source, const VersionFindings& found) {
  HistoryReport report{.broken_keys = found.counts.broken_keys,
                       .null_key_rows = key.allow_null ? 0 : found.counts.null_key_rows,
                       .fault = DescribeFaults(key, found.counts)};
  if (report.holds()) return report;
  if (report.null_key_rows > 0)
    report.fault += Str(" ({})", keys::DescribePlace(source, found.first_null_key));
  report.examples = MakeExamples({context, source, keys::Terms(key.columns)}, found.worst);
  report.hint = HistoryHint(key, found.counts, source.name());
  return report;
}

// Checks all versions of the keys of `added`.
VersionFindings CheckKeysOf(const Context& context, index::KeyIndex& index, const HistoryKey& key,
                            const RowSet& added, std::size_t examples) {
  const std::int64_t count = added.Count();
  const RowSet rows =
      count == index.live_rows() ? added.Copy() : index.FindRows(index.TableFor(count), added);
  const std::int64_t versions = rows.Count();
  index.CountScanned(versions);
  return CheckVersions(context, key, index.TableFor(versions), rows, examples,
                       IsKeptByCdc(*index.snapshot()->definition(), key));
}

// Those of `added` that are more than copies of rows that the commit removes, as a rewrite of a
// file makes them, in the key, the period and the flag.
RowSet NewVersions(const Context& context, const HistoryKey& key, const table::Snapshot& base,
                   const table::TableSource& table, const RowSet& added) {
  const table::TableSource before(context, table.definition(), base.files(), table::Parts::kFiles);
  const RowSet removed = index::RowsBeyond(before, table.data_files());
  keys::Grouper grouper(context, added.Count() + removed.Count());
  const auto add = [&](const table::TableSource& source, const RowSet& rows, RowId offset) {
    keys::Projection(context, source, keys::Terms(ColumnsOf(key)))
        .ForEach(rows, "reading versions",
                 [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
                   const keys::EncodedRows encoded(batch->columns(), batch->num_rows());
                   for (std::size_t i = 0; i < ids.size(); ++i)
                     grouper.Add(worker, encoded[i], {}, ids[i] + offset);
                 });
  };
  add(table, added, 0);
  add(before, removed, table.size());
  RowSet changed(table.size());
  grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
    std::vector<std::int64_t> gained(groups.all().size());
    groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
      gained[group] += row < table.size() ? 1 : -1;
    });
    for (std::size_t i = 0; i < gained.size(); ++i) {
      if (gained[i] > 0) changed.Add(groups.all()[i].first);
    }
  });
  return changed;
}

}  // namespace

HistoryKey CompleteHistoryKey(const Context& context, const table::SnapshotPtr& snapshot,
                              HistoryKey key) {
  const std::vector<std::string> columns =
      index::RequireColumns(*snapshot->definition(), ColumnsOf(key));
  const std::size_t size = key.columns.size();
  std::copy_n(columns.begin(), size, key.columns.begin());
  key.from = columns[size];
  key.to = columns[size + 1];
  if (!key.current.empty()) key.current = columns.back();
  const table::TableSource table(context, *snapshot);
  const bool has_ticks = PeriodReader(context, table, key).has_ticks();
  if (!key.inclusive_end) {
    key.inclusive_end =
        has_ticks && !IsToolsPeriod(key) &&
        SuggestsInclusiveEnds(CheckVersions(context, key, table, table.LiveRows(), 0).counts);
  }
  return key;
}

HistoryReport ProveHistory(const Context& context, const table::SnapshotPtr& snapshot,
                           const HistoryKey& key, const index::ProveOptions& options) {
  const table::Definition& definition = *snapshot->definition();
  const index::IndexCacheDir proof_dir = HistoryProofDir(context, definition, key);
  const std::optional<index::Proof> proof = index::LoadProof(proof_dir, *snapshot);
  index::KeyIndex index(context, snapshot, key.columns);
  RowSet added = proof && !options.full ? index::RowsBeyond(index.table(), proof->files)
                                        : index.table().LiveRows();
  // Past this share of a large table, reading every version is quicker than finding some.
  constexpr std::int64_t kLargeTableRows = 1 << 20;
  if (index.live_rows() > kLargeTableRows && added.Count() * 8 > index.live_rows())
    added = index.table().LiveRows();
  HistoryReport report;
  if (added.Count() > 0) {
    report = ReportVersions(context, key, index.table(),
                            CheckKeysOf(context, index, key, added, options.examples));
  }
  report.rows_scanned = index.rows_scanned();
  if (!report.holds() && IsKeptByCdc(definition, key)) {
    report.hint =
        Msg("find the other writer's commit with `lakekey table history {}`, restore the version "
            "before it, and apply the events again",
            snapshot->path());
  }
  if (!options.remember || !report.holds()) return report;
  if (!proof || proof->needs_new_stamps || !index::SameRows(proof->files, snapshot->files()))
    index::SaveProof(proof_dir, *snapshot);
  // cdc finds a key's versions through its own state.
  if (!options.full && !IsKeptByCdc(definition, key)) index.Update();
  return report;
}

HistoryReport CheckHistory(const Context& context, const HistoryKey& key,
                           const types::RowSource& source, const RowSet& rows,
                           std::size_t examples) {
  HistoryReport report =
      ReportVersions(context, key, source, CheckVersions(context, key, source, rows, examples));
  report.rows_scanned = rows.Count();
  return report;
}

void RequireHistory(const Context& context, const HistoryKey& key, const table::SnapshotPtr& base,
                    const table::SnapshotPtr& proposed) {
  constexpr std::size_t kExamples = 5;
  index::KeyIndex index(context, proposed, key.columns);
  const auto check = [&](const RowSet& added) {
    if (added.Count() == 0) return HistoryReport();
    return ReportVersions(context, key, index.table(),
                          CheckKeysOf(context, index, key, added, kExamples));
  };
  const RowSet added =
      base ? index::RowsBeyond(index.table(), base->files()) : index.table().LiveRows();
  HistoryReport report = check(added);
  if (!report.holds() && base)
    report = check(NewVersions(context, key, *base, index.table(), added));
  if (report.holds()) return;
  throw Error(
      ErrorKind::kViolation,
      Str("{} would break what it declares: {}", proposed->path(),
          DescribeHistoryFailure(key, report.fault, report.examples)),
      report.broken_keys == 0
          ? Message("give those rows a key")
          : Msg("end the old version in the batch that adds the new one, and apply both "
                "with `lakekey merge`{}",
                io::Flag("--key", io::SqlColumns(key.columns) + "," + io::SqlColumn(key.from))));
}

void MaintainHistory(const Context& context, const table::SnapshotPtr& snapshot,
                     const HistoryKey& key) {
  // Without a proof, every commit to a broken table would read all of it.
  const bool has_proof =
      index::LoadProof(HistoryProofDir(context, *snapshot->definition(), key), *snapshot)
          .has_value();
  if (!has_proof ||
      !ProveHistory(context, snapshot, key, {.remember = true, .examples = 0}).holds())
    index::KeyIndex(context, snapshot, key.columns).Update();
}

void RefuseBusinessKey(const table::Definition& table, const std::vector<std::string>& columns) {
  const std::optional<HistoryKey> key = index::ReadDeclarations(table, true).history;
  const auto named = index::AsColumns(table, columns);
  if (!key || !named || named->empty() || !HasNames(key->columns, *named)) return;
  throw Error(
      ErrorKind::kViolation,
      Str("{} keeps history (SCD 2), so its rows of one ({}) are versions, not duplicates",
          table.path(), Join(*named)),
      Msg("tell the versions apart with{}",
          io::Flag("--key", io::SqlColumns(key->columns) + "," + io::SqlColumn(key->from))));
}

std::string DescribeHistoryKey(const HistoryKey& key) {
  return Str("history key ({}), from {} {} {}{}", Join(key.columns), key.from,
             key.inclusive_end.value_or(false) ? "through" : "until", key.to,
             key.current.empty() ? "" : Str(", current if {}", key.current));
}

Message HistoryKeyFlags(const HistoryKey& key) {
  return io::Flag("--key", io::SqlColumns(key.columns)) +
         io::Flag("--history", io::SqlColumn(key.from) + "," + io::SqlColumn(key.to)) +
         io::Flag("--current", key.current.empty() ? "" : io::SqlColumn(key.current)) +
         io::Flag("--period-end", key.inclusive_end.value_or(false) ? "inclusive" : "") +
         (key.allow_null ? Msg(" `--allow-null`") : "");
}

std::string DescribeFaults(const HistoryKey& key, const VersionCounts& counts) {
  std::vector<std::string> faults;
  const auto add = [&](std::int64_t count, const char* noun, const std::string& what) {
    if (count > 0)
      faults.push_back(Str("{} {} {}", Counted(count, noun), count == 1 ? "has" : "have", what));
  };
  add(counts.open_twice, "key", "more than one open version");
  add(counts.overlapping, "key", "versions that overlap");
  add(counts.backwards, "key", "a version that does not end after it starts");
  add(counts.without_start, "key", Str("a version that lacks its {}", key.from));
  add(counts.stale_flag, "key", Str("{} set in a version that is not the last", key.current));
  add(key.allow_null ? 0 : counts.null_key_rows, "row", "a NULL in the key");
  return Join(faults, ", and ");
}

std::string DescribeHistoryFailure(const HistoryKey& key, const std::string& fault,
                                   const std::vector<KeyExample>& examples) {
  return Str("in the history of ({}), {}{}{}", Join(key.columns), fault,
             examples.empty() ? "" : ":", DescribeExamples(key.columns, examples));
}

std::string HistoryRepairQuery(const HistoryKey& key, const VersionCounts& counts,
                               const std::string& table) {
  const bool is_inclusive = key.inclusive_end.value_or(false);
  if (counts.backwards > 0 || counts.without_start > 0 || counts.null_key_rows > 0 ||
      counts.has_text || (is_inclusive && !counts.has_times)) {
    return {};
  }
  const std::string from = io::SqlColumn(key.from);
  const std::string to = io::SqlColumn(key.to);
  // Empty versions are kept apart, since one must not end the version around it.
  const std::string is_empty = Str("({} {} {}) IS TRUE", to, is_inclusive ? "<" : "<=", from);
  std::string changes =
      is_inclusive
          ? Str("least({0}, cast_to_type(lead({1}) OVER w - INTERVAL 1 MICROSECOND, {0})) AS {0}",
                to, from)
          : Str("least({0}, lead({1}) OVER w) AS {0}", to, from);
  if (!key.current.empty()) {
    changes += Str(", if(lead(1) OVER w = 1 OR {0}, {1}, {2}) AS {2}", is_empty,
                   counts.cleared_flag, io::SqlColumn(key.current));
  }
  return Str(
      "SELECT * REPLACE ({}) FROM {} WINDOW w AS (PARTITION BY {}, {} ORDER BY {} NULLS FIRST, {})",
      changes, table, io::SqlColumns(key.columns), is_empty, from, to);
}

}  // namespace lakekey::apply
