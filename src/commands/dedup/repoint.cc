#include "commands/dedup/repoint.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <numeric>

#include "apply/cdc_declaration.h"
#include "apply/check.h"
#include "apply/declaration_check.h"
#include "apply/dependents.h"
#include "apply/examples.h"
#include "apply/references.h"
#include "apply/rows.h"
#include "base/arrow_status.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "io/table_sink.h"
#include "keys/nulls.h"
#include "storage/storage.h"
#include "types/batch.h"

namespace lakekey::dedup {
namespace {

// `values` are for the `chosen` positions of `column`.
ArrayPtr Scatter(const ArrayPtr& column, const ArrayPtr& values,
                 std::span<const std::int32_t> chosen) {
  if (std::ssize(chosen) == column->length()) return values;
  std::vector<std::int32_t> positions(column->length());
  std::iota(positions.begin(), positions.end(), 0);
  auto next = static_cast<std::int32_t>(positions.size());
  for (const std::int32_t position : chosen) positions[position] = next++;
  const ArrayPtr both = Ok(arrow::Concatenate({types::Decode(column), values}));
  const BatchPtr batch =
      arrow::RecordBatch::Make(arrow::schema({{"", both->type()}}), both->length(), {both});
  return types::TakeRows(batch, positions)->column(0);
}

bool ShareColumn(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  return std::ranges::any_of(
      a, [&](const std::string& name) { return FindName(b, Unquote(name)).has_value(); });
}

// The moves in one table, which may have several references to the parent.
class TableMove {
 public:
  TableMove(const Context& context, const io::Input& parent, const RowSet& losers,
            const apply::Winners& winners, const table::SnapshotPtr& child)
      : context_(context),
        parent_(parent),
        losers_(losers),
        winners_(winners),
        child_(io::OpenInput(context, child)),
        table_(*child->definition()),
        rows_(child_.rows->size()) {}

  void Add(const apply::Child& child) {
    RowSet rows = apply::FindOrphansOfRemoval(context_, child, parent_, losers_);
    if (rows.Count() == 0) return;
    apply::RequireListed(child, rows.Count());
    apply::RequireNoCdc(table_, "moving its rows");
    auto values = ReadNewValues(child.reference, rows);
    rows_.AddAll(rows);
    moves_.push_back({child.reference, std::move(rows), std::move(values)});
  }

  std::int64_t count() const { return rows_.Count(); }

  void Stage(table::Transaction& transaction, bool dry_run) const {
    transaction.Delete(child_.table(), rows_, table::Change::kUpdate);
    if (dry_run) return;
    try {
      Write(transaction);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kViolation) throw;
      Refuse(error.message(), error.advice());
    }
    transaction.Stage();
    CheckResult(transaction.Preview());
  }

 private:
  struct Move {
    Reference reference;
    RowSet rows;
    std::unique_ptr<apply::PairedValues> values;
  };

  [[noreturn]] void Refuse(const Message& why, const Message& hint) const {
    throw Error(ErrorKind::kViolation,
                Msg("cannot move the rows of {} to the winners: {}", table_.path(), why), hint);
  }

  std::unique_ptr<apply::PairedValues> ReadNewValues(const Reference& reference,
                                                     const RowSet& rows) const {
    const apply::KeyPair terms = apply::PairKeys(context_, child_, parent_, reference);
    const keys::Projection key(context_, *child_.rows, terms.child);
    const keys::Projection parent_key(context_, *parent_.rows, terms.parent);
    apply::Pairs pairs(context_, losers_.size());
    if (const auto row = winners_.Follow(key, rows, parent_key, losers_, pairs)) {
      Refuse(Str("{} is in losers that have different winners",
                 apply::DescribeKey(key.names(), apply::ReadCells(key, {*row})[*row])),
             "make the columns that it refers to unique first");
    }

    RowSet used(losers_.size());
    pairs.ForEach([&](std::span<const apply::Pair> some) {
      for (const apply::Pair& pair : some) used.AddUnsynchronized(pair.target);
    });
    if (const RowSet nulls = keys::TakeNulls(parent_key, used, false); nulls.Count() > 0) {
      Refuse(Str("the winner at {} has a NULL in ({})",
                 keys::DescribePlace(*parent_.rows, nulls.Next(0)), Join(reference.parent_columns)),
             Msg("choose a rule that prefers a row without one, as `--latest {}` does",
                 Join(reference.parent_columns, ",")));
    }

    std::vector<keys::Term> values = keys::Terms(reference.parent_columns);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const table::Field& column =
          table_.columns()[RequireName(table_.column_names(), reference.columns[i], table_.path())];
      if (column.origin == table::Field::Origin::kGenerated) {
        Refuse(Str("its column {} is generated", column.name),
               Msg("change what it is computed from, with the help of `--map`"));
      }
      values[i].type = column.type;
    }
    return std::make_unique<apply::PairedValues>(
        context_, keys::Projection(context_, *parent_.rows, values), pairs, rows.size());
  }

  // As updates, under which rows keep their ids. A generated column is computed anew.
  void Write(table::Transaction& transaction) const {
    std::vector<keys::Term> terms;
    for (const table::Field& column : table_.columns()) {
      if (column.origin != table::Field::Origin::kGenerated) terms.push_back({column.name});
    }
    if (table_.TracksRows()) terms.push_back({.text = table::kRowIdColumn, .is_hidden = true});
    const keys::Projection columns(context_, *child_.rows, terms);
    io::Feed feed = apply::MakeFeed(columns, rows_);
    feed.read = [&](std::size_t part, const io::Feed::Visitor& visit) {
      columns.ReadPart(part, rows_, [&](const BatchPtr& batch, RowIds rows) {
        std::vector<ArrayPtr> arrays = batch->columns();
        for (const Move& move : moves_) Apply(move, rows, columns.names(), arrays);
        visit(types::MakeBatch(columns.schema(), batch->num_rows(), std::move(arrays)));
      });
    };
    io::WriteFeed(context_, feed, transaction, table::Change::kUpdate);
  }

  static void Apply(const Move& move, RowIds rows, const std::vector<std::string>& names,
                    std::vector<ArrayPtr>& arrays) {
    std::vector<std::int32_t> positions;
    std::vector<RowId> chosen;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (!move.rows.Contains(rows[i])) continue;
      positions.push_back(static_cast<std::int32_t>(i));
      chosen.push_back(rows[i]);
    }
    if (chosen.empty()) return;
    const BatchPtr values = move.values->For(chosen);
    for (int i = 0; i < values->num_columns(); ++i) {
      ArrayPtr& column = arrays[FindName(names, move.reference.columns[i]).value()];
      column = Scatter(column, values->column(i), positions);
    }
  }

  // The columns whose values may have changed, apart from those of one reference.
  std::vector<std::string> ChangedColumns(const Reference* except = nullptr) const {
    std::vector<std::string> changed;
    for (const table::Field& column : table_.columns()) {
      if (column.origin == table::Field::Origin::kGenerated) changed.push_back(column.name);
    }
    for (const Move& move : moves_) {
      if (except == nullptr || !index::IsSameReference(move.reference, *except))
        std::ranges::copy(move.reference.columns, std::back_inserter(changed));
    }
    return changed;
  }

  // What no move can have changed is not checked, so that an earlier fault does not stop the run.
  void CheckResult(const table::SnapshotPtr& result) const {
    const index::Declarations declared = index::ReadDeclarations(table_);
    const std::vector<std::string> changed = ChangedColumns();
    const auto is_changed = [&](std::vector<std::string> texts) {
      std::erase(texts, "");
      return ShareColumn(keys::ColumnsUsed(context_, *child_.rows, texts), changed);
    };
    CheckOptions risks;
    if (const auto& key = declared.any_key(); key && is_changed(key->columns))
      risks = {.key = key->columns, .allow_null = key->allow_null};
    for (const UniqueKey& key : declared.unique_keys) {
      if (is_changed(key.columns) || (!key.where.empty() && is_changed({key.where})))
        risks.unique_keys.push_back(key);
    }
    if (declared.history && is_changed(declared.history->columns)) risks.history = declared.history;
    for (const Reference& reference : declared.references) {
      if (ShareColumn(reference.columns, ChangedColumns(&reference)))
        risks.references.push_back(reference);
    }
    apply::DeclarationCheck check(context_, risks);
    if (const CheckReport found =
            check.empty() ? CheckReport() : check.Prove(child_.snapshot, result);
        !found.holds) {
      Refuse(apply::DescribeFailure(found),
             Msg("remove or merge those rows first; `--map` with `-o` shows which losers go to "
                 "which winners"));
    }

    for (apply::Child child : apply::FindChildren(context_, child_.snapshot)) {
      if (!is_changed(child.reference.parent_columns)) continue;
      if (child.table == child_.snapshot) child.table = result;
      const RowSet orphans = apply::FindOrphansOfChange(context_, child, child_, rows_, result);
      if (orphans.Count() == 0) continue;
      Refuse(Str("that would orphan {}", apply::DescribeOrphans(context_, child, orphans)),
             "only children move, and not their own children: let those refer to columns that "
             "stay");
    }
  }

  const Context& context_;
  const io::Input& parent_;
  const RowSet& losers_;
  const apply::Winners& winners_;
  io::Input child_;
  const table::Definition& table_;
  RowSet rows_;
  std::vector<Move> moves_;
};

}  // namespace

Repointing::Repointing(const Context& context, const io::Input& parent, const RowSet& losers,
                       const apply::Winners& winners, const std::vector<apply::Child>& children,
                       table::Transaction& removal, bool dry_run)
    : parent_(parent.snapshot->path()) {
  std::vector<table::SnapshotPtr> tables;
  for (const apply::Child& child : children) {
    if (!Contains(tables, child.table)) tables.push_back(child.table);
  }
  for (const table::SnapshotPtr& table : tables) {
    TableMove move(context, parent, losers, winners, table);
    for (const apply::Child& child : children) {
      if (child.table == table) move.Add(child);
    }
    const ChildReport report{table->path(), move.count()};
    if (report.rows == 0) continue;
    auto own =
        table == parent.snapshot ? nullptr : std::make_unique<table::Transaction>(context, table);
    move.Stage(own ? *own : removal, dry_run);
    if (own && !dry_run) {
      staged_.push_back({report, std::move(own)});
    } else {
      uncommitted_.push_back(report);
    }
  }
}

bool Repointing::Commit(std::vector<ChildReport>& moved, std::int64_t& bytes_written) {
  for (auto& [report, transaction] : staged_) {
    const table::CommitResult result =
        transaction->Commit({.name = "UPDATE",
                             .parameters = {{"lakekey.command", "dedup"},
                                            {"lakekey.parent", storage::BaseName(parent_)}},
                             .metrics = {{"numUpdatedRows", report.rows}}});
    if (result.lost_race()) return false;
    report.version = result.snapshot->version().number();
    bytes_written += transaction->bytes_written();
    apply::AddChildReport(moved, report);
  }
  return true;
}

}  // namespace lakekey::dedup
