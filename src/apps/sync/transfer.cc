#include "apps/sync/transfer.h"

#include <arrow/record_batch.h>

#include <numeric>

#include "apply/examples.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "io/postgres_copy.h"
#include "sql/lexer.h"

namespace lakekey::sync {

Transfer::Transfer(const Context& context, Target& target, const Plan& plan)
    : context_(context), target_(target), plan_(plan), all_(plan.terms.size()) {
  std::iota(all_.begin(), all_.end(), 0);
  key_ = Map(plan.layout.key, [&](const std::string& name) { return *plan.layout.Find(name); });
  same_key_ = List(key_, "t.{1} = s.c{0}", " AND ");
  // Bytes are compared, so NULL equals NULL, and 0 differs from -0.
  differs_ = Str("record_image_ne(ROW({}), ROW({}))", List(all_, "t.{1}"), List(all_, "s.c{0}"));
}

// In the pattern, {0} is a column's position, {1} its name in the table and {2} its type.
std::string Transfer::List(const Columns& columns, const char* pattern,
                           const char* separator) const {
  std::vector<std::string> items;
  for (const std::size_t i : columns) {
    const Column& column = plan_.layout.columns[i];
    const std::string name = sql::QuoteName(column.name);
    items.push_back(FormatArgs(pattern, fmt::make_format_args(i, name, column.type)));
  }
  return Join(items, separator);
}

void Transfer::Send(const std::string& copy, const types::RowSource& source, const RowSet& rows,
                    const Columns& columns) {
  // A slice of this many rows, once encoded, stays in the CPU cache.
  constexpr std::int64_t kSliceRows = 4096;
  std::vector<keys::Term> terms;
  std::vector<bool> replace_nul;
  for (const std::size_t i : columns) {
    terms.push_back(plan_.terms[i]);
    replace_nul.push_back(plan_.replace_nul && !Contains(plan_.key, terms.back().text));
  }
  const auto encode = [&](const arrow::RecordBatch& batch, RowIds ids) {
    try {
      return io::EncodeCopyRows(batch, replace_nul);
    } catch (const io::UnfitValue& unfit) {
      const RowId row = ids[unfit.row];
      const keys::Projection key(context_, source, keys::Terms(plan_.key, types::View::kWritten));
      throw Error(ErrorKind::kViolation,
                  Str("column \"{}\" of {} {}: {}", terms[unfit.column].text,
                      apply::DescribeKey(plan_.key, apply::ReadCells(key, {row})[row]),
                      unfit.problem, keys::DescribePlace(source, row)),
                  unfit.hint);
    }
  };
  const keys::Projection values(context_, source, terms);
  target_.connection().Copy(copy, [&](const Connection::Send& send) {
    send(io::kCopyHeader);
    values.ForEach(rows, "sending rows", [&](const BatchPtr& batch, RowIds ids) {
      for (std::int64_t at = 0; at < batch->num_rows(); at += kSliceRows) {
        send(encode(*batch->Slice(at, kSliceRows), ids.subspan(at)));
      }
    });
    send(io::kCopyTrailer);
  });
}

// Frozen rows are visible to a transaction that began earlier, which would otherwise find the
// table empty.
void Transfer::Load(const types::RowSource& source, const RowSet& rows) {
  Send(Str("COPY {} ({}) FROM STDIN (FORMAT binary, FREEZE)", target_.sql(), List(all_, "{1}")),
       source, rows, all_);
}

void Transfer::Stage(const std::string& table, const types::RowSource& source, const RowSet& rows,
                     const Columns& columns) {
  target_.connection().Run(
      Str("CREATE TEMP TABLE {} ({}) ON COMMIT DROP", table, List(columns, "c{0} {2}")));
  Send(Str("COPY {} FROM STDIN (FORMAT binary, FREEZE)", table), source, rows, columns);
}

void Transfer::StageRows(const types::RowSource& source, const RowSet& rows) {
  rows_ = "pg_temp.lakekey_rows";
  Stage(rows_, source, rows, all_);
}

void Transfer::StageRemovals(const types::RowSource& source, const RowSet& rows) {
  removals_ = "pg_temp.lakekey_removals";
  Stage(removals_, source, rows, key_);
}

// One join finds all three kinds of difference. A key that only the table has is in k0, k1...
void Transfer::Compare() {
  const std::size_t first = key_.front();
  target_.connection().Run(Str(R"(
      CREATE TEMP TABLE pg_temp.lakekey_difference ON COMMIT DROP AS
        SELECT s.*, {} FROM {} s FULL JOIN {} t ON {} WHERE s.c{} IS NULL OR {};
      ANALYZE pg_temp.lakekey_difference (c{}))",
                               List(key_, "t.{1} AS k{0}"), rows_, target_.sql(), same_key_, first,
                               differs_, first, first));
  rows_ = Str("(SELECT * FROM pg_temp.lakekey_difference WHERE c{} IS NOT NULL)", first);
  removals_ = Str("(SELECT {} FROM pg_temp.lakekey_difference WHERE c{} IS NULL)",
                  List(key_, "k{0} AS c{0}"), first);
}

void Transfer::DescribeDifference(VerifySyncReport& report) {
  constexpr int kExamples = 5;
  const std::string kinds = Str(R"((SELECT CASE WHEN c{0} IS NULL THEN 'extra'
        WHEN k{0} IS NULL THEN 'missing' ELSE 'different' END AS kind, {1}
      FROM pg_temp.lakekey_difference) d)",
                                key_.front(), List(key_, "coalesce(c{0}, k{0}) AS c{0}"));
  Connection& connection = target_.connection();
  const Result counts = connection.Run(Str("SELECT kind, count(*) FROM {} GROUP BY 1", kinds));
  for (const std::vector<std::string>& row : counts.rows) {
    (row[0] == "extra"     ? report.extra
     : row[0] == "missing" ? report.missing
                           : report.different) = std::stoll(row[1]);
  }
  std::vector<std::string> cells;
  for (const std::size_t i : key_) {
    const bool is_decimal = plan_.layout.columns[i].type.starts_with("numeric");
    cells.push_back(Str("c{0} AS v{0}, to_jsonb(c{0}{1})", i, is_decimal ? "::text" : ""));
  }
  const Result examples = connection.Run(Str("SELECT kind, {} FROM {} ORDER BY {} LIMIT {}",
                                             Join(cells), kinds, List(key_, "c{0}"), kExamples));
  for (const std::vector<std::string>& row : examples.rows) {
    report.examples.push_back({row[0]});
    for (std::size_t i = 1; i < row.size(); i += 2) {
      report.examples.back().key.push_back(row[i + 1].empty() ? Cell{std::nullopt, "null"}
                                                              : Cell{row[i], row[i + 1]});
    }
  }
}

// Deletes come first, to make room in users' unique indexes.
Transfer::Applied Transfer::Apply() {
  const auto run = [&](const std::string& sql) { return target_.connection().Run(sql).affected; };
  const std::string& table = target_.sql();
  Applied applied;
  if (!removals_.empty()) {
    applied.deleted = run(Str("DELETE FROM {} t USING {} s WHERE {}", table, removals_, same_key_));
  }
  if (rows_.empty()) return applied;
  applied.updated = run(Str("UPDATE {} t SET {} FROM {} s WHERE {} AND {}", table,
                            List(all_, "{1} = s.c{0}"), rows_, same_key_, differs_));
  applied.inserted =
      run(Str("INSERT INTO {0} ({1}) SELECT {2} FROM {3} s "
              "WHERE NOT EXISTS (SELECT FROM {0} t WHERE {4})",
              table, List(all_, "{1}"), List(all_, "c{0}"), rows_, same_key_));
  return applied;
}

}  // namespace lakekey::sync
