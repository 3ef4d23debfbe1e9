#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "format/text/writer.h"
#include "index/hints.h"
#include "io/command_text.h"
#include "keys/kernel.h"
#include "lakekey/report.h"
#include "query/guard/findings.h"
#include "query/guard/grain.h"
#include "query/guard/joins.h"
#include "sql/lexer.h"

namespace lakekey::query {
namespace {

std::string Text(const arrow::RecordBatch& batch, int column, std::int64_t row = 0) {
  return Describe(Cell{format::ValueText(*batch.column(column), row)});
}

std::int64_t Number(const arrow::RecordBatch& batch, int column, std::int64_t row = 0) {
  return static_cast<const arrow::Int64Array&>(*batch.column(column)).Value(row);
}

// The table as a command would name it, with those of the lake's options that apply to it.
Source SourceOf(const Workspace& workspace, const LakeTable& table) {
  Source source{.path = table.path()};
  if (format::IsText(table.input().format))
    source.text = ForColumns(workspace.lake.options().text, table.columns());
  return source;
}

// A dedup to preview, unless the joined columns are plainly no key of the table.
Message OfferPreview(const Workspace& workspace, const TableSubset& subset,
                     const std::set<int>& positions) {
  const LakeTable& table = subset.table();
  if (table.path().empty() || table.hides_columns() || table.key()) return "";
  index::RepeatedKey repeated{.source = SourceOf(workspace, table), .columns = table.columns()};
  keys::DedupSpec spec{.group_nulls = false, .examples = 0};
  repeated.key.columns = table.NamesAt({positions.begin(), positions.end()});
  for (const std::string& name : repeated.key.columns) spec.key.push_back({sql::QuoteName(name)});
  const keys::Duplicates duplicates =
      keys::FindDuplicates(workspace.context, *subset.input().rows, *subset.rows(), spec);
  repeated.key.allow_null = duplicates.null_keys.Count() > 0;
  repeated.rows = subset.row_count() - duplicates.null_keys.Count();
  repeated.surplus_rows = duplicates.losers.Count();
  if (index::IsBusinessKeyOfHistory(repeated.columns, repeated.key.columns)) {
    return Str(". {} keeps history: join on the period too, or only where {} IS NULL", table.name(),
               index::kEndColumn);
  }
  if (index::WhyNotDuplicates(repeated)) return "";
  return Msg(". If {} should have one row for each ({}), compare its rows: {}", table.name(),
             Join(repeated.key.columns), index::PreviewCommand(repeated));
}

// Gives the keys with the most rows, their numbers of rows, and how many keys repeat.
std::string WorstKeysSql(const std::vector<std::string>& keys, const std::string& count,
                         const std::string& from) {
  return Str(
      "SELECT {0}, {1} AS copies, count(*) OVER () FROM {2} GROUP BY {0} HAVING copies > 1 "
      "ORDER BY copies DESC, {0} LIMIT 3",
      Join(keys), count, from);
}

std::string DescribeWorst(const std::string& owner, const std::vector<std::string>& names,
                          const arrow::RecordBatch& keys) {
  if (keys.num_rows() == 0) return "";
  std::vector<std::string> examples;
  const int width = static_cast<int>(names.size());
  for (std::int64_t row = 0; row < keys.num_rows(); ++row) {
    std::vector<std::string> values;
    for (int i = 0; i < width; ++i) values.push_back(Str("{}={}", names[i], Text(keys, i, row)));
    examples.push_back(Str("{} ({})", Join(values), Counted(Number(keys, width, row), "row")));
  }
  return Str("{} repeats {}: {}", owner, Counted(Number(keys, width + 1), "key"),
             Join(examples, "; "));
}

class FanOutExplainer {
 public:
  FanOutExplainer(Prober& prober, const UniquenessRequirement& requirement,
                  const Relation& repeated, const Relations& absent)
      : prober_(prober), requirement_(requirement), repeated_(repeated) {
    std::tie(rows_, where_) = requirement.Select(absent);
    where_ += " AND " + rows_.HasAny({&repeated});
  }

  Finding Run() {
    std::vector<JoinStep> steps;
    for (const Relation* at = &repeated_; at != requirement_.block; at = at->parent) {
      if (at->role != Relation::Role::kSource) continue;
      std::ranges::move(StepsFrom(prober_.model(), *at), std::back_inserter(steps));
    }
    // How many different rows there are as each source is joined.
    BlockRows rows = rows_;
    Relations joined = {&repeated_};
    std::vector<std::string> aggregates = {"count(*)"};
    for (std::size_t i = 0; i <= steps.size(); ++i) {
      aggregates.push_back(Str("count(DISTINCT {})", prober_.Identify(rows, joined)));
      if (i < steps.size()) std::ranges::copy(Leaves(*steps[i].source), std::back_inserter(joined));
    }
    const std::vector<std::int64_t> counts = prober_.Count(rows, aggregates, where_);

    Finding finding{.message = Headline(counts[1], counts[0])};
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (counts[i + 2] == counts[i + 1]) continue;
      finding.message += Str("\n  {} makes {} of {}{}", Describe(prober_, steps[i]),
                             Counted(counts[i + 2], "row"), Grouped(counts[i + 1]), Keys(steps[i]));
      if (finding.hint.empty()) finding.hint = Hint(steps[i]);
      for (const Relation& table : prober_.model().relations()) {
        if (table.ref != nullptr && steps[i].source->Contains(table)) {
          finding.offenders.push_back(table.ref);
        }
      }
    }
    if (finding.hint.empty()) finding.hint = "aggregate those values before the unnest or the join";
    return finding;
  }

 private:
  std::string Headline(std::int64_t before, std::int64_t after) {
    const std::string growth =
        Str("{} of {} become {} ({:.4g} times as many)", Counted(before, "row"), repeated_.Label(),
            Grouped(after), static_cast<double>(after) / static_cast<double>(std::max(before, 1L)));
    if (!requirement_.call) {
      return Str("the join is many-to-many: {}{}",
                 requirement_.max_rows > 0 ? "at its start, " : "", growth);
    }
    const std::string call = prober_.Print(requirement_.call);
    if (requirement_.counts_rows) {
      return Str("{} counts the rows of a join that repeats every table: {}", call, growth);
    }
    return Str("{} is inflated by a join: {}{}", call, growth, Totals());
  }

  std::string Totals() {
    if (!requirement_.value || requirement_.measured.size() != 1 ||
        !requirement_.block->outer.empty() || !requirement_.call.Calls("sum")) {
      return "";
    }
    BlockRows rows = rows_;
    rows.extras.push_back({requirement_.block, "value", requirement_.value});
    const std::string id = prober_.Identify(rows, {&repeated_});
    const BatchPtr totals = prober_.Query(
        rows,
        Str("SELECT sum(once), sum(total) FROM (SELECT max(value) AS once, sum(value) AS total "
            "FROM probe WHERE {} GROUP BY {})",
            where_, id));
    return Str(", and a total of {} becomes {}", Text(*totals, 0), Text(*totals, 1));
  }

  std::string Keys(const JoinStep& step) {
    if (step.keys.empty() || !requirement_.block->outer.empty()) return "";
    BlockRows rows = rows_;
    std::vector<std::string> names;
    std::vector<std::string> carried;
    for (const Node& key : step.keys) {
      names.push_back(prober_.Print(key));
      carried.push_back(Str("key{}", carried.size()));
      rows.extras.push_back({step.source->parent, carried.back(), key});
    }
    const std::string id = prober_.Identify(rows, Leaves(*step.source));
    const BatchPtr keys = prober_.Query(
        rows, WorstKeysSql(carried, Str("count(DISTINCT {})", id), "probe WHERE " + where_));
    return keys->num_rows() == 0 ? ""
                                 : "\n    " + DescribeWorst(step.source->Label(), names, *keys);
  }

  Message Hint(const JoinStep& step) const {
    const Relation& source = *step.source;
    std::vector<std::string> columns;
    std::set<int> positions;
    const Relation* table = source.ref != nullptr ? &source : nullptr;
    for (const Node& key : step.keys) {
      const auto origin = prober_.model().Origin(key);
      if (!origin || (table != nullptr && table != origin->relation)) continue;
      table = origin->relation;
      positions.insert(origin->column);
      columns.push_back(Describe({table->ref->table->columns()[origin->column]}));
    }
    std::string rewrite =
        columns.empty()
            ? Str("join {} on all of its key, aggregate it before the join, or test it with EXISTS",
                  source.Label())
            : Str("aggregate before the join, as in JOIN (SELECT {0}, … FROM {1} GROUP BY {0}), or "
                  "test for a match with EXISTS",
                  Join(columns), table->name);
    if (table == nullptr) return rewrite;
    LakeTable& data = *table->ref->table;
    TableSubset& subset = *table->ref->subset;
    if (subset.FindKeyViolation() != nullptr && !data.hides_columns()) {
      return RepairDeclaredKey(data);
    }
    if (subset.Copies().Count() > 0 &&
        (positions.empty() ||
         subset.Without(subset.Copies())->IsUnique({positions.begin(), positions.end()}, false))) {
      return FixCopies(prober_.workspace(), data);
    }
    return columns.empty() ? rewrite
                           : rewrite + OfferPreview(prober_.workspace(), subset, positions);
  }

  Prober& prober_;
  const UniquenessRequirement& requirement_;
  const Relation& repeated_;
  BlockRows rows_;
  std::string where_;
};

}  // namespace

std::pair<BlockRows, std::string> UniquenessRequirement::Select(const Relations& absent) const {
  BlockRows rows{.block = block, .stage = stage, .max_rows = max_rows};
  std::vector<Node> tests;
  if (filter) tests.push_back(filter);
  if (!absent.empty() && value && !call.Calls(sql::Trait::kCollectsNulls)) {
    tests.push_back(sql::MakeNode(NodeKind::kIsNotNull, {value}));
  }
  std::string where = Str("NOT {}", rows.HasAny(absent));
  if (!tests.empty()) {
    rows.extras.push_back({block, "passes", sql::MakeAnd(std::move(tests))});
    where += " AND passes";
  }
  return {std::move(rows), std::move(where)};
}

Finding ExplainFanOut(Prober& prober, const UniquenessRequirement& requirement,
                      const Relation& repeated, const Relations& absent) {
  try {
    return FanOutExplainer(prober, requirement, repeated, absent).Run();
  } catch (const sql::SqlError& error) {
    return {.message = Str("a join repeats rows of {}. To say more, {}", repeated.Label(),
                           WhyFailed(error)),
            .hint = Msg("aggregate before the join; `--explain` shows the joins")};
  }
}

std::string ExplainCopies(Prober& prober, const Relation& table, const Relation& block) {
  const Relation* at = &table;
  while (at->parent != &block && (!at->parent->from || at->parent->Sources().size() == 1)) {
    at = at->parent;
  }
  const std::vector<JoinStep> steps =
      at->parent->from ? StepsFrom(prober.model(), *at) : std::vector<JoinStep>();
  if (steps.empty()) return "";
  std::vector<int> columns;
  for (const Node& key : steps[0].partner_keys) {
    const auto origin = prober.model().Origin(key);
    if (origin && origin->relation == &table) columns.push_back(origin->column);
  }
  TableSubset& subset = *table.ref->subset;
  std::string join = "\n  " + Describe(prober, steps[0]);
  if (columns.empty()) return join;
  return Str("{}\n    {}", join,
             DescribeRepeats(prober.workspace(), subset, columns, subset.rows()));
}

std::string DescribeRepeats(Workspace& workspace, TableSubset& subset,
                            const std::vector<int>& columns, std::shared_ptr<const RowSet> rows) {
  const auto keys = Map(columns, [](int column) { return Str("c{}", column); });
  const sql::Registration registration = workspace.connection.registry().Register(std::move(rows));
  const std::string from =
      Str("{}.{} WHERE lakekey_has({}, id)", kOwnSchema, subset.View(), registration.sql());
  return DescribeWorst(subset.table().name(), subset.table().NamesAt(columns),
                       *workspace.connection.Query(WorstKeysSql(keys, "count(*)", from)));
}

Message FixCopies(const Workspace& workspace, const LakeTable& table) {
  Message removal;
  if (!table.path().empty() && !table.hides_columns()) {
    const std::string copy = io::CopyName("clean", table.name(), table.input().format);
    removal = Msg("Remove them: `lakekey dedup` {} `--exact`{}. Or read",
                  io::SourceWords(SourceOf(workspace, table)),
                  table.input().snapshot ? Msg(" `--in-place`") : io::Flag("-o", copy));
  }
  return Msg(
      "{} has identical rows. {} it without them, by `--on-fanout fix` or as (SELECT DISTINCT * "
      "FROM {})",
      table.name(), removal.empty() ? "Read" : removal, table.name());
}

Message RepairDeclaredKey(const LakeTable& table) {
  return index::RepairHint(
      "fix the table",
      {.source = {.path = table.path()}, .columns = table.columns(), .key = *table.key()});
}

}  // namespace lakekey::query
