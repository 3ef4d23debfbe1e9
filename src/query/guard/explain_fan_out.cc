#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>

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
#include "sql/stand_ins.h"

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
  FanOutExplainer(Prober& prober, const Aggregate& aggregate, const Measure& measure)
      : prober_(prober),
        aggregate_(aggregate),
        measure_(measure),
        place_(aggregate.grouping->place),
        rows_(aggregate.grouping->Rows()),
        identity_(aggregate.grouping->AddKeys(rows_)) {
    identity_.push_back(rows_.Add(IdentityOf(prober, rows_, place_, measure.grain)));
    where_ = Str("{} AND {} IS NOT NULL", rows_.Add(Contributes(prober, rows_, place_, measure)),
                 identity_.back());
  }

  Finding Run() {
    const std::vector<JoinStep> steps =
        StepsWithin(prober_.model(), measure_.grain.Anchor(), *place_.block);
    // How many different rows there are as each source is joined.
    BlockRows rows = rows_;
    std::vector<std::string> joined = identity_;
    Counting counting{{"count(*)"}, where_};
    for (std::size_t i = 0; i <= steps.size(); ++i) {
      counting.aggregates.push_back(Str("count(DISTINCT ({}))", Join(joined)));
      if (i < steps.size()) joined.push_back(prober_.Identify(rows, Leaves(*steps[i].source)));
    }
    const std::vector<std::int64_t> counts = prober_.Count(rows, counting);

    Finding finding{.message = Headline(counts[1], counts[0], counts.back() > counts[1])};
    const Relation* finer = nullptr;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (counts[i + 2] == counts[i + 1]) continue;
      finding.message += Str("\n  {} makes {} of {}{}", Describe(prober_, steps[i]),
                             Counted(counts[i + 2], "row"), Grouped(counts[i + 1]), Keys(steps[i]));
      Advise(steps[i], finding);
      finer = steps[i].source;
    }
    if (finding.hint.empty()) {
      finding.hint = measure_.grain.place.block != nullptr
                         ? "add up the values themselves, or keep one row for each total first"
                         : "aggregate those values before they are repeated";
      finer = place_.block->PartWith(measure_.grain.Anchor());
    }
    if (aggregate_.call == nullptr) {
      finding.level = Finding::Level::kWarning;
      finding.kind = "many_to_many";
    } else {
      if (finer == nullptr && !place_.block->parts.empty()) finer = place_.block->parts[0];
      // Identical copies are not to be stated as a grain.
      finding.message += Assumption(finding.offenders.empty() ? finer : nullptr);
    }
    return finding;
  }

 private:
  bool CountsRows() const {
    return measure_.term->constant_at.block != nullptr && measure_.term->factors.size() > 1;
  }

  std::string Headline(std::int64_t before, std::int64_t after, bool is_by_join) {
    const Grain& grain = measure_.grain;
    const std::string things =
        grain.place.block != nullptr
            ? Counted(before, "value")
            : Str("{} of {}", Counted(before, "row"), grain.Anchor().Label());
    const std::string growth =
        Str("{} become{} {} ({:.4g} times as many)", things, before == 1 ? "s" : "", Grouped(after),
            static_cast<double>(after) / static_cast<double>(std::max(before, 1L)));
    if (aggregate_.call == nullptr) {
      return Str("the join is many-to-many: {}{}", after == rows_.max_rows ? "at its start, " : "",
                 growth);
    }
    const std::string call = prober_.Print(*aggregate_.call);
    if (CountsRows())
      return Str("{} counts the rows of a join that repeats every table: {}", call, growth);
    return Str("{} is inflated by {}: {}{}", call,
               is_by_join ? "a join" : "rows that repeat a value", growth, Totals());
  }

  // Which grain the guard took, and the comment that states another.
  std::string Assumption(const Relation* finer) const {
    const Grain& grain = measure_.grain;
    std::string taken = "a row of " + Join(Map(grain.rows, &Relation::Label), " with a row of ");
    if (grain.place.block != nullptr) {
      const auto keys = Map(grain.keys, [&](const Node& key) { return prober_.Print(key); });
      taken = keys.empty() ? "one value for all rows" : Str("one value for each ({})", Join(keys));
      if (!grain.rows.empty()) taken = "an element of a list of " + grain.rows[0]->Label();
    }
    std::string text = Str("\n  the grain is taken to be {}", taken);
    if (!aggregate_.call->names.empty()) return text + ", as the comment states";
    if (finer == nullptr || finer->alias.empty()) return text;
    Node stated = *aggregate_.call;
    stated.names = {finer->alias};
    if (CountsRows()) stated.names.insert(stated.names.begin(), grain.Anchor().alias);
    return Str("{}. If each {} of {} is meant to count, write {}", text,
               CountsRows() ? "pair" : "row", Join(stated.names, " and "), prober_.Print(stated));
  }

  std::string Totals() {
    if (aggregate_.terms.size() != 1 || measure_.term->factors.size() != 1 ||
        !place_.block->outer.empty() || sql::PlainName(aggregate_.call->name) != "sum") {
      return "";
    }
    BlockRows rows = rows_;
    const std::string value = rows.Add((*aggregate_.call)[0]);
    const BatchPtr totals = prober_.Query(
        rows, Str("SELECT {3}(once), {3}(total) FROM (SELECT max({0}) AS once, {3}({0}) AS total "
                  "FROM probe WHERE {1} GROUP BY {2})",
                  value, where_, Join(identity_), aggregate_.call->name));
    return Str(", and a total of {} becomes {}", Text(*totals, 0), Text(*totals, 1));
  }

  std::string Keys(const JoinStep& step) {
    if (step.keys.empty() || !place_.block->outer.empty()) return "";
    BlockRows rows = rows_;
    const auto names = Map(step.keys, [&](const Node& key) { return prober_.Print(key); });
    const auto carried = Map(step.keys, [&](const Node& key) {
      return rows.Add({{step.source->parent, Stage::kJoined}, key});
    });
    const std::string id = prober_.Identify(rows, Leaves(*step.source));
    const BatchPtr keys = prober_.Query(
        rows, WorstKeysSql(carried, Str("count(DISTINCT {})", id), "probe WHERE " + where_));
    return keys->num_rows() == 0 ? ""
                                 : "\n    " + DescribeWorst(step.source->Label(), names, *keys);
  }

  // Gives the finding a hint, if it has none, and the step's table if its copies are to blame.
  void Advise(const JoinStep& step, Finding& finding) const {
    const Model& model = prober_.model();
    const Relation* table = step.source->ref != nullptr ? step.source : nullptr;
    for (const Node& key : step.keys) {
      if (const auto origin = model.Origin(key); origin && table == nullptr)
        table = origin->relation;
    }
    const std::vector<int> joined =
        table != nullptr ? ColumnsAmong(model, step.keys, *table) : std::vector<int>();
    Message hint =
        Str("join {} on all of its key, aggregate it before the join, or test it with EXISTS",
            step.source->Label());
    if (table != nullptr) {
      const LakeTable& data = *table->ref->table;
      TableSubset& subset = *table->ref->subset;
      // The copies of a child may be facts, such as two equal refunds, unless they share its key.
      const bool may_be_facts = IsJoinedAsChild(model, *table, step.keys, step.partner_keys) &&
                                subset.RepeatedEvidentKey().empty();
      const bool has_copies =
          joined.empty() ? subset.Copies().Count() > 0 : subset.RepeatsOnlyInCopies(joined);
      if (has_copies && !may_be_facts) finding.offenders.push_back(table->ref);
      if (subset.FindKeyViolation() != nullptr && !data.hides_columns()) {
        hint = RepairDeclaredKey(data);
      } else if (has_copies && !may_be_facts) {
        hint = FixCopies(prober_.workspace(), data);
      } else if (!joined.empty() && finding.hint.empty()) {
        const auto columns =
            Map(data.NamesAt(joined), [](const auto& name) { return Describe({name}); });
        hint =
            Str("aggregate before the join, as in JOIN (SELECT {0}, … FROM {1} GROUP BY {0}), or "
                "test for a match with EXISTS",
                Join(columns), table->name) +
            OfferPreview(prober_.workspace(), subset, joined);
      }
    }
    if (finding.hint.empty()) finding.hint = std::move(hint);
  }

  Prober& prober_;
  const Aggregate& aggregate_;
  const Measure& measure_;
  Place place_;
  BlockRows rows_;
  std::vector<std::string> identity_;  // The group's keys, and then the measure's.
  std::string where_;
};

}  // namespace

Finding ExplainFanOut(Prober& prober, const Aggregate& aggregate, const Measure& measure) {
  try {
    return FanOutExplainer(prober, aggregate, measure).Run();
  } catch (const sql::SqlError& error) {
    const bool is_listing = aggregate.call == nullptr;
    return {is_listing ? Finding::Level::kWarning : Finding::Level::kRefusal,
            is_listing ? "many_to_many" : "fan_out",
            Str("a join repeats rows of {}. To say more, {}", measure.grain.Anchor().Label(),
                WhyFailed(error)),
            Msg("aggregate before the join; `--explain` shows the joins")};
  }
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

Message OfferPreview(const Workspace& workspace, const TableSubset& subset,
                     const std::vector<int>& columns) {
  const LakeTable& table = subset.table();
  if (table.path().empty() || table.hides_columns() || table.key()) return "";
  index::RepeatedKey repeated{.source = SourceOf(workspace, table), .columns = table.columns()};
  keys::DedupSpec spec{.group_nulls = false, .examples = 0};
  repeated.key.columns = table.NamesAt(columns);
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
