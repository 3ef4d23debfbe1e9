#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "apply/unique_keys.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "index/key_parts.h"
#include "index/proof.h"
#include "sql/duckdb/expressions.h"
#include "types/rejects.h"

namespace lakekey::apply {
namespace {

// A change is all that a batch does to one of its keys. It goes by its first row in the batch.
using ChangeId = RowId;

// A value of a unique key that some change wants, and another row has, had or wants too.
struct Contest {
  const UniqueKey* key = nullptr;
  bool is_taken = false;  // By a row that the batch leaves alone.
  std::vector<ChangeId> claimants;
  std::vector<ChangeId> holders;  // Their stored rows have it.
};

void AddToGroups(const keys::Projection& key, const RowSet& rows, RowId offset,
                 keys::Grouper& grouper) {
  key.ForEach(rows, "reading keys", [&](const BatchPtr& batch, RowIds ids, std::size_t worker) {
    const keys::EncodedRows values(batch->columns(), batch->num_rows());
    for (std::size_t i = 0; i < ids.size(); ++i)
      grouper.Add(worker, values[i], "", ids[i] + offset);
  });
}

// Rows have one numbering here: those of the proposed version, then the base's, then the batch's.
class ClashFinder {
 public:
  ClashFinder(const Context& context, const table::SnapshotPtr& base, table::SnapshotPtr proposed)
      : context_(context),
        proposed_(std::move(proposed)),
        after_(context, proposed_->definition(), proposed_->files(), table::Parts::kFiles),
        before_(context, proposed_->definition(),
                base ? base->files() : std::vector<table::FilePtr>(), table::Parts::kFiles),
        batch_offset_(after_.size() + before_.size()),
        written_(after_.size()),
        replaced_(before_.size()) {}

  void PairRows(const types::RowSource& batch, const RowSet& rows,
                const std::vector<keys::Term>& key) {
    keys::Grouper grouper(context_, 3 * rows.Count());
    AddToGroups({context_, after_, key}, index::RowsBeyond(after_, before_.data_files()), 0,
                grouper);
    AddToGroups({context_, before_, key}, index::RowsBeyond(before_, after_.data_files()),
                after_.size(), grouper);
    AddToGroups({context_, batch, key}, rows, batch_offset_, grouper);
    grouper.Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
      std::vector<ChangeId> firsts(groups.all().size(), rows.size());
      groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
        if (row >= batch_offset_) firsts[group] = std::min(firsts[group], row - batch_offset_);
      });
      const std::scoped_lock lock(mutex_);
      groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
        if (firsts[group] == rows.size()) return;
        changes_.emplace_back(row, firsts[group]);
        if (row < after_.size()) {
          written_.Add(row);
        } else if (row < batch_offset_) {
          replaced_.Add(row - after_.size());
        }
      });
    });
    std::ranges::sort(changes_);
  }

  // For a batch that has not been written, and only adds rows.
  void TakeAsInserts(const types::RowSource& batch, const RowSet& rows) {
    inserts_ = &batch;
    written_ = rows.Copy();
    rows.ForEach(0, rows.size(),
                 [&](RowId row) { changes_.emplace_back(batch_offset_ + row, row); });
  }

  void FindContests(const UniqueKey& key) {
    auto index = index::KeyIndex::OfUniqueKey(context_, proposed_, key);
    const std::vector<keys::Term> terms = keys::Terms(index.columns());
    const types::RowSource& source = inserts_ != nullptr ? *inserts_ : index.table();
    const RowId offset = inserts_ != nullptr ? batch_offset_ : 0;
    types::Rejects& failures = source.rejects();
    const types::Rejects::Scope collecting(failures, types::Rejects::Mode::kCollect);
    const types::Rejects::Scope ignoring(before_.rejects(), types::Rejects::Mode::kCollect);
    const keys::Projection values(context_, source, terms);
    RowSet exempt(source.size());
    const auto grouper = index.Probe(
        {.columns = &values, .rows = &written_, .null_keys = &exempt, .offset = offset});
    AddToGroups({context_, before_, terms}, replaced_, after_.size(), *grouper);
    grouper->Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
      std::map<std::size_t, Contest> found;
      groups.ForEachRow([&](std::size_t group, RowId row, bool /*tied*/) {
        if (groups.all()[group].rows < 2) return;
        Contest& contest = found.try_emplace(group, Contest{&key}).first->second;
        if (row >= after_.size() && row < batch_offset_) {
          contest.holders.push_back(ChangeOf(row));
        } else if (row >= offset && written_.Contains(row - offset)) {
          contest.claimants.push_back(ChangeOf(row));
        } else {
          contest.is_taken = true;
        }
      });
      const std::scoped_lock lock(mutex_);
      for (auto& [group, contest] : found) {
        const bool is_uncontested = !contest.is_taken && contest.claimants.size() == 1 &&
                                    contest.claimants == contest.holders;
        if (!contest.claimants.empty() && !is_uncontested) contests_.push_back(std::move(contest));
      }
    });
    for (const auto& [row, cause] : failures.rows()) {
      if (!written_.Contains(row)) continue;
      refused_.emplace(ChangeOf(row + offset), Str("the {} cannot be computed for it: {}",
                                                   index::DescribeUniqueKey(key), cause.problem));
    }
  }

  std::vector<Clash> Settle() {
    // The order in which threads found them must not choose a row's problem.
    std::ranges::stable_sort(contests_, std::less(), &Contest::key);
    std::multimap<ChangeId, Contest*> claims;
    for (Contest& contest : contests_) {
      for (const ChangeId change : contest.holders) held_.emplace(change, &contest);
      for (const ChangeId change : contest.claimants) claims.emplace(change, &contest);
    }
    for (const auto& [change, problem] : refused_) undone_.push_back(change);
    for (const Contest& contest : contests_) {
      const auto keeps_it = [&](ChangeId change) { return Contains(contest.holders, change); };
      if (contest.is_taken || std::ranges::any_of(contest.claimants, keeps_it)) Defend(contest);
    }
    RestoreStoredRows();
    std::map<const Contest*, ChangeId> winners;
    for (auto next = claims.begin(); next != claims.end();) {
      const ChangeId change = next->first;
      for (; next != claims.end() && next->first == change; ++next) {
        if (refused_.contains(change)) continue;
        const auto [winner, is_first] = winners.emplace(next->second, change);
        if (!is_first && !refused_.contains(winner->second)) Refuse(change, *next->second);
        if (!refused_.contains(change)) winner->second = change;
      }
      RestoreStoredRows();
    }
    std::vector<Clash> clashes;
    for (const auto& [row, change] : changes_) {
      if (row >= batch_offset_ && refused_.contains(change))
        clashes.push_back({row - batch_offset_, refused_.at(change)});
    }
    return clashes;
  }

 private:
  ChangeId ChangeOf(RowId row) const {
    return std::ranges::lower_bound(changes_, row, {}, &std::pair<RowId, ChangeId>::first)->second;
  }

  void Refuse(ChangeId change, const Contest& contest) {
    if (refused_.contains(change)) return;
    refused_[change] = Str("it would break the {}", index::DescribeUniqueKey(*contest.key));
    undone_.push_back(change);
  }

  // The value stays with the stored row that has it.
  void Defend(const Contest& contest) {
    for (const ChangeId change : contest.claimants) {
      if (!Contains(contest.holders, change)) Refuse(change, contest);
    }
  }

  // A change that is refused frees no value, which may in turn refuse others.
  void RestoreStoredRows() {
    while (!undone_.empty()) {
      const auto [first, end] = held_.equal_range(undone_.back());
      undone_.pop_back();
      for (auto held = first; held != end; ++held) Defend(*held->second);
    }
  }

  const Context& context_;
  table::SnapshotPtr proposed_;
  table::TableSource after_;
  table::TableSource before_;
  RowId batch_offset_;
  const types::RowSource* inserts_ = nullptr;
  RowSet written_;  // Of `inserts_`, or else of `after_`.
  RowSet replaced_;
  std::mutex mutex_;
  std::vector<std::pair<RowId, ChangeId>> changes_;  // Sorted by row.
  std::vector<Contest> contests_;
  std::multimap<ChangeId, const Contest*> held_;
  std::map<ChangeId, std::string> refused_;
  std::vector<ChangeId> undone_;  // Refused, and not yet followed up.
};

}  // namespace

std::vector<Clash> FindClashes(const Context& context, const table::SnapshotPtr& base,
                               const table::SnapshotPtr& proposed, std::span<const UniqueKey> keys,
                               const types::RowSource& batch, const RowSet& rows,
                               const std::vector<std::string>& batch_key) {
  if (keys.empty()) return {};
  ClashFinder finder(context, base, proposed);
  finder.PairRows(batch, rows, keys::Terms(batch_key));
  for (const UniqueKey& key : keys) finder.FindContests(key);
  return finder.Settle();
}

std::vector<Clash> FindClashingInserts(const Context& context, const table::SnapshotPtr& table,
                                       const types::RowSource& batch, const RowSet& rows) {
  const table::Definition& definition = *table->definition();
  const auto is_given = [&](const std::string& name) {
    using enum table::Field::Origin;
    const table::Field& column =
        definition.columns()[FindName(definition.column_names(), name).value()];
    return (column.origin == kGiven || column.origin == kDefault) &&
           Contains(batch.column_names(), name) &&
           batch.Prepare({{name}})->schema()->field(0)->type()->Equals(column.type);
  };
  std::vector<UniqueKey> keys = index::ReadDeclarations(definition).unique_keys;
  std::erase_if(keys, [&](const UniqueKey& key) {
    return !std::ranges::all_of(index::ColumnsMentioned(definition.column_names(), key), is_given);
  });
  if (keys.empty() || rows.Count() == 0) return {};
  ClashFinder finder(context, nullptr, table);
  finder.TakeAsInserts(batch, rows);
  for (const UniqueKey& key : keys) finder.FindContests(key);
  return finder.Settle();
}

bool MayBeClash(const Error& error) {
  return error.kind() == ErrorKind::kViolation ||
         dynamic_cast<const sql::EvaluationError*>(&error) != nullptr;
}

}  // namespace lakekey::apply
