#include "apply/merge/match.h"

#include <arrow/type.h>

#include <vector>

#include "apply/examples.h"
#include "base/error.h"
#include "base/text.h"
#include "index/hints.h"
#include "index/prove.h"

namespace lakekey::apply {
namespace {

[[noreturn]] void RefuseRepeats(const Context& context, const index::KeyIndex& index,
                                const std::vector<keys::KeyRows>& worst,
                                index::RepeatedKey repeated) {
  repeated.source.path = index.snapshot()->path();
  repeated.columns = index.table().column_names();
  if (context.resources().allow_spark_writers) repeated.flags += Msg(" `--allow-spark-writers`");
  const keys::Projection key(context, index.table(), keys::Terms(index.columns()));
  throw Error(ErrorKind::kViolation,
              Str("{} already repeats its key ({}):{}", index.snapshot()->path(),
                  Join(index.columns()), DescribeExamples(key.names(), MakeExamples(key, worst))),
              index::RepairHint("fix it first", repeated));
}

}  // namespace

bool RequireUniqueKey(const Context& context, index::KeyIndex& index, const Rule& rule,
                      bool remember) {
  const index::KeyFindings found = index::ProveKey(context, index, {.remember = remember});
  if (found.repeated_keys > 0) {
    RefuseRepeats(context, index, found.worst,
                  {.key = {index.columns(), found.null_key_rows > 0, rule},
                   .rows = index.table().LiveRows().Count() - found.null_key_rows,
                   .surplus_rows = found.surplus_rows});
  }
  return found.null_key_rows > 0;
}

RowSet Matching::StoredRows(const RowSet& rows) const {
  constexpr RowId kRowsOfAPage = 1 << 15;
  const RowId size = index->table().size();
  const std::int64_t count = rows.Count();
  RowSet stored =
      count > 0 && count < 2 * size / kRowsOfAPage ? RowSet::Sparse(size) : RowSet(size);
  if (!pairs) return stored;
  pairs->ForEach([&](std::span<const Pair> some) {
    for (const Pair& pair : some) {
      if (rows.Contains(pair.source)) stored.AddUnsynchronized(pair.target);
    }
  });
  return stored;
}

Matching Match(const Context& context, const Batch& batch, const RowSet& rows,
               index::KeyIndex& index, const Rule& rule) {
  Matching matching{RowSet(rows.size()), RowSet(rows.size()), RowSet(rows.size()), {}, &index};
  if (index.live_rows() == 0 || rows.Count() == 0) return matching;

  // Both sides' orders get the types that the table gives them, so that their bytes compare.
  keys::Ranking ranking(rule);
  const SchemaPtr order = keys::Projection(context, index.table(), ranking.terms()).schema();
  ranking.Bind(order->fields());
  std::vector<keys::Term> terms = keys::Terms(index.columns());
  for (int i = 0; i < order->num_fields(); ++i) {
    terms.push_back({ranking.terms()[i].text, types::View::kStored, order->field(i)->type()});
  }
  const keys::Projection columns(context, *batch.input.rows, terms);

  // The source's rows come after the table's, as its input does in time.
  const RowId offset = index.table().size();
  matching.pairs = std::make_shared<Pairs>(context, offset);
  keys::WorstKeys repeated(1);
  const auto repeats = [&](const keys::Group& group) {
    return group.rows > 2 && group.last >= offset;
  };
  index.Probe({.columns = &columns, .rows = &rows, .ranking = &ranking, .offset = offset})
      ->Resolve(rule.ties != Ties::kFirst, [&](const keys::Groups& groups, std::size_t /*worker*/) {
        std::vector<Pair> pairs;
        for (const keys::Group& group : groups.all()) {
          if (group.first >= offset || group.last < offset) continue;
          const RowId source = group.last - offset;
          pairs.push_back({source, group.first});
          matching.matched.Add(source);
          if (group.winner != group.last) matching.stale.Add(source);
          if (group.tied > 1) matching.tied.Add(source);
        }
        repeated.Offer(groups, repeats);
        matching.pairs->Add(pairs);
      });
  // A unique key lets NULL repeat, but then there is no one row for the batch's to replace.
  if (std::vector<keys::KeyRows> worst = repeated.Take(); !worst.empty()) {
    --worst.front().group.rows;
    std::erase_if(worst.front().rows, [&](RowId row) { return row >= offset; });
    RefuseRepeats(context, index, worst,
                  {.key = {index.columns(), false, rule}, .flags = Msg(" `--null-keys group`")});
  }
  return matching;
}

}  // namespace lakekey::apply
