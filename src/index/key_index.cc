#include "index/key_index.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <bit>

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/allocator.h"
#include "base/clock.h"
#include "base/error.h"
#include "index/declarations.h"
#include "index/key_parts.h"
#include "index/open_run.h"
#include "index/proof.h"
#include "index/row_copies.h"
#include "index/run_writer.h"
#include "keys/nulls.h"
#include "storage/remote.h"
#include "types/batch.h"

// Which runs a table has, and their maintenance. Lookups are in lookup.cc.
namespace lakekey::index {
namespace {

// A run is joined with others of about its size once there are this many, so a row is rewritten
// once for each power of it, and a lookup opens a few runs for each.
constexpr std::size_t kRunsPerTier = 8;
// An unreadable file this young may be one that another process is still writing.
constexpr std::int64_t kWritingMs = 3'600'000;

std::vector<std::string> InIndexOrder(const table::Definition& table,
                                      std::vector<std::string> columns) {
  std::ranges::sort(columns, {},
                    [&](const std::string& name) { return DescribeParts(table, {name}); });
  return columns;
}

std::string KeySubject(const Context& context, const table::Definition& table,
                       const std::vector<std::string>& columns, bool omits_nulls) {
  return Str("{}{}key {}", context.stress().collide ? "colliding " : "",
             omits_nulls ? "unique " : "", DescribeParts(table, columns));
}

// Keeps in `batch`, and returns, the rows that have no NULL in its first `key_size` columns.
std::vector<RowId> KeepWholeKeys(BatchPtr& batch, std::size_t key_size, RowIds rows) {
  const auto key = std::span<const ArrayPtr>(batch->columns()).first(key_size);
  std::vector<std::int32_t> positions;
  std::vector<RowId> kept;
  for (std::int32_t i = 0; i < std::ssize(rows); ++i) {
    if (keys::HasNull(key, i)) continue;
    positions.push_back(i);
    kept.push_back(rows[i]);
  }
  batch = types::TakeRows(batch, positions);
  return kept;
}

std::optional<Run> TryToOpen(const Context& context, const CacheFile& file) {
  try {
    return Run(context, file);
  } catch (const CorruptCache&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool IsAbandoned(const CacheFile& file) { return file.modified_ms < NowMs() - kWritingMs; }

// Joining runs reads their data files again, so many small files count as many rows.
int TierOf(std::int64_t rows, std::int64_t files) {
  constexpr std::int64_t kRowsOfAFile = 32;
  constexpr std::uint64_t kLeastRows = 2048;
  rows += files * kRowsOfAFile;
  constexpr int kTierBits = std::countr_zero(kRunsPerTier);
  return (static_cast<int>(std::bit_width(rows / kLeastRows)) + kTierBits - 1) / kTierBits;
}

}  // namespace

KeyIndex::KeyIndex(const Context& context, table::SnapshotPtr snapshot,
                   std::vector<std::string> columns, const Rule& rule)
    : KeyIndex(context, std::move(snapshot), std::move(columns), rule, false) {}

KeyIndex KeyIndex::OfUniqueKey(const Context& context, const table::SnapshotPtr& snapshot,
                               const UniqueKey& key) {
  return {context, snapshot, FilteredParts(*snapshot->definition(), key), {}, true};
}

KeyIndex::KeyIndex(const Context& context, table::SnapshotPtr snapshot,
                   std::vector<std::string> columns, Rule rule, bool omits_nulls)
    : context_(context),
      snapshot_(std::move(snapshot)),
      columns_(InIndexOrder(*snapshot_->definition(), std::move(columns))),
      omits_nulls_(omits_nulls),
      cache_dir_(context, *snapshot_->definition(),
                 KeySubject(context, *snapshot_->definition(), columns_, omits_nulls)),
      table_(context, snapshot_->definition(), snapshot_->files(), table::Parts::kFiles),
      rule_(std::move(rule)),
      live_rows_(table_.size()) {
  const Declarations declared = ReadDeclarations(*snapshot_->definition(), true);
  is_declared_ = !omits_nulls && IsDeclared(*snapshot_->definition(), declared, columns_);
  if (is_declared_ && declared.any_key()->rule.ranks()) rule_ = declared.any_key()->rule;
  order_ = OrderSignature(keys::Ranking(rule_));
  if (order_.empty()) rule_ = {};
  for (const table::FilePtr& file : snapshot_->files()) live_rows_ -= file->DeletedRows();
}

KeyIndex::~KeyIndex() = default;

const table::TableSource& KeyIndex::TableFor(std::int64_t rows) {
  constexpr std::int64_t kManyRows = 1 << 21;
  if (rows < kManyRows) return table_;
  if (!split_table_) split_table_.emplace(context_, *snapshot_);
  return *split_table_;
}

// An expression may give another value tomorrow, so only plain columns are stored.
std::string KeyIndex::OrderSignature(const keys::Ranking& ranking) const {
  std::vector<std::string> names;
  for (const keys::Term& term : ranking.terms()) names.push_back(term.text);
  const auto columns = AsColumns(*snapshot_->definition(), names);
  if (names.empty() || !columns) return {};
  return DescribeColumns(*snapshot_->definition(), *columns) + ranking.DescribeDirections();
}

void KeyIndex::OpenRuns() {
  if (runs_) return;
  std::vector<OpenRun> runs;
  Overlap(
      context_, snapshot_->path(),
      [&] { stamps_ = snapshot_->stamps().Require(context_, table_.data_files()); },
      [&] { runs = ListRuns(); });
  runs_ = std::move(runs);
  AssignFiles();
}

bool KeyIndex::CoversAllFiles() {
  OpenRuns();
  return std::ranges::count(covered_, false) == 0;
}

void KeyIndex::OpenRuns(std::vector<table::FileStamp> stamps) {
  stamps_ = std::move(stamps);
  runs_ = ListRuns();
  AssignFiles();
}

std::vector<KeyIndex::OpenRun> KeyIndex::ListRuns() const {
  std::vector<OpenRun> runs;
  const std::vector<CacheFile> files = cache_dir_.List(kRunEnding);
  std::vector<std::optional<Run>> opened(files.size());
  storage::ParallelRequests(context_, snapshot_->path(), files.size(),
                            [&](std::size_t i) { opened[i] = TryToOpen(context_, files[i]); });
  for (std::size_t i = 0; i < files.size(); ++i) {
    const CacheFile& stored = files[i];
    std::optional<Run>& run = opened[i];
    if (run && run->label().signature == cache_dir_.signature()) {
      runs.push_back({stored, *std::move(run)});
    } else if (IsAbandoned(stored)) {
      cache_dir_.Remove(stored.path);
    }
  }
  // Where runs overlap, the one with the wanted order answers, and then the larger.
  std::ranges::stable_sort(runs, std::greater(), [&](const OpenRun& open) {
    return std::pair(open.run.label().order == order_, open.run.rows());
  });
  return runs;
}

void KeyIndex::AssignFiles() {
  std::unordered_map<std::string_view, std::size_t> positions;
  for (const table::FilePtr& file : table_.data_files()) {
    positions.emplace(file->path, positions.size());
  }
  covered_.assign(positions.size(), false);
  for (OpenRun& open : *runs_) {
    open.files.clear();
    open.used_rows = 0;
    for (const CoveredFile& file : open.run.label().files) {
      const auto found = positions.find(file.path);
      const bool is_used = found != positions.end() && !covered_[found->second] &&
                           table_.data_files()[found->second]->size == file.size &&
                           stamps_[found->second].data == file.stamp &&
                           table_.files()[found->second].rows == file.rows;
      open.files.push_back(is_used ? found->second : OpenRun::kUnused);
      if (!is_used) continue;
      covered_[found->second] = true;
      open.used_rows += file.rows;
    }
  }
}

std::int64_t KeyIndex::WriteRun(const std::vector<table::FilePtr>& files) const {
  const table::TableSource source(context_, snapshot_->definition(), files);
  const auto stamps = snapshot_->stamps().Require(context_, source.data_files());
  keys::Ranking ranking(rule_);
  std::vector<keys::Term> terms = keys::Terms(columns_, types::View::kStored);
  // A run has the deleted rows too, and an expression may fail on one of those.
  for (keys::Term& term : terms) {
    if (!AsColumns(*snapshot_->definition(), {term.text})) term.text = Str("TRY({})", term.text);
  }
  terms.insert(terms.end(), ranking.terms().begin(), ranking.terms().end());
  const keys::Projection projection(context_, source, terms);
  ranking.Bind(std::span(projection.schema()->fields()).subspan(columns_.size()));
  // The entries come on top of whatever a large merge has just freed.
  constexpr std::int64_t kManyEntries = 1 << 17;
  if (source.size() >= kManyEntries) ReleaseFreedMemory();
  RunWriter writer(context_, source.size());
  projection.ForEach(
      RowSet::All(source.size()), "indexing keys",
      [&](BatchPtr batch, RowIds rows, std::size_t worker) {
        std::vector<RowId> kept;
        if (omits_nulls_ && keys::MayHaveNulls(batch->columns()))
          rows = kept = KeepWholeKeys(batch, columns_.size(), rows);
        const std::span<const ArrayPtr> values = batch->columns();
        writer.Add(worker, {values.first(columns_.size()), batch->num_rows()},
                   ranking.Encode(values.subspan(columns_.size()), batch->num_rows()), rows);
      });
  RunLabel label{cache_dir_.signature(), order_};
  for (std::size_t i = 0; i < source.files().size(); ++i) {
    label.files.push_back({source.data_files()[i]->path, source.data_files()[i]->size,
                           source.files()[i].rows, stamps[i].data});
  }
  return writer.Write(cache_dir_.NewPath(*snapshot_, kRunEnding), label);
}

std::int64_t KeyIndex::Update() {
  OpenRuns();
  std::vector<bool> wanted = covered_;
  wanted.flip();
  std::int64_t rows = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) rows += wanted[i] ? table_.files()[i].rows : 0;

  std::vector<const OpenRun*> replaced;
  const auto replace = [&](const OpenRun* open) {
    replaced.push_back(open);
    rows += open->used_rows;
    for (const std::size_t file : open->files) {
      if (file != OpenRun::kUnused) wanted[file] = true;
    }
  };
  std::map<int, std::vector<const OpenRun*>> tiers;
  for (const OpenRun& open : *runs_) {
    // A later version's runs are for its own commands to look after.
    if (open.stored.sequence > snapshot_->sequence_number()) continue;
    const std::string& order = open.run.label().order;
    const bool lacks_order = !order_.empty() && order != order_ && (is_declared_ || order.empty());
    if (lacks_order || open.used_rows * 2 <= open.run.rows()) {
      replace(&open);
    } else {
      tiers[TierOf(open.used_rows,
                   std::ssize(open.files) - std::ranges::count(open.files, OpenRun::kUnused))]
          .push_back(&open);
    }
  }
  for (const auto& [tier, runs] : tiers) {
    if (tier == TierOf(rows, std::ranges::count(wanted, true)) && runs.size() + 1 >= kRunsPerTier)
      std::ranges::for_each(runs, replace);
  }

  std::int64_t bytes = 0;
  cache_dir_.Write([&] {
    std::vector<table::FilePtr> files;
    rows = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::int64_t more = table_.files()[i].rows;
      if (!wanted[i] || more == 0 || more > kMaxRunRows) continue;
      if (rows + more > kMaxRunRows) bytes += WriteRun(std::exchange(files, {}));
      rows = files.empty() ? more : rows + more;
      files.push_back(table_.data_files()[i]);
    }
    if (!files.empty()) bytes += WriteRun(files);
    for (const OpenRun* open : replaced) cache_dir_.Remove(open->stored.path);
  });
  runs_.reset();
  return bytes;
}

std::vector<CacheFile> FindDeadFiles(const Context& context, const table::SnapshotPtr& snapshot) {
  std::unordered_set<std::string_view> live;
  for (const table::FilePtr& file : snapshot->files()) live.insert(file->path);
  const std::string ours = IndexCacheDir(context, *snapshot->definition(), "").title();
  std::unordered_set<std::string> copies;
  for (const CacheFile& copy : RowCopies(context, *snapshot).FindLive()) copies.insert(copy.path);
  std::vector<CacheFile> dead;
  for (const std::string& folder : ListCacheDirs(snapshot->path())) {
    std::ranges::move(FindSurplusProofs(context, folder, ours), std::back_inserter(dead));
    for (const CacheFile& file : ListCacheDir(folder, "")) {
      if (file.path.ends_with(kProofEnding) || copies.contains(file.path)) continue;
      bool is_dead = IsAbandoned(file) || file.path.ends_with(kRowCopyEnding);
      if (file.path.ends_with(kRunEnding)) {
        if (const auto run = TryToOpen(context, file)) {
          is_dead = !run->label().signature.starts_with(ours) ||
                    (file.sequence <= snapshot->sequence_number() &&
                     std::ranges::none_of(run->label().files, [&](const CoveredFile& covered) {
                       return live.contains(covered.path);
                     }));
        }
      }
      if (is_dead) dead.push_back(file);
    }
  }
  return dead;
}

}  // namespace lakekey::index
