#include "apply/dedup.h"

#include <algorithm>

#include "apply/cdc_declaration.h"
#include "apply/examples.h"
#include "apply/history.h"
#include "apply/rows.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "format/registry.h"
#include "index/declarations.h"
#include "io/table_folders.h"
#include "keys/kernel.h"
#include "keys/ranking.h"
#include "keys/text_order.h"
#include "sql/duckdb/collation.h"

namespace lakekey::apply {
namespace {

// Rows are compared as they will be stored, so that the output has no repeated key.
std::vector<keys::Term> KeyTerms(const DedupOptions& options, const io::Input& input,
                                 const io::Sink* sink) {
  if (options.key.empty()) {
    return sink != nullptr && !format::IsText(sink->format())
               ? OutputColumns(input, *sink)
               : keys::AllColumns(*input.rows, types::View::kWritten);
  }
  std::vector<keys::Term> terms = keys::Terms(options.key, types::View::kWritten);
  for (keys::Term& term : terms) {
    if (sink != nullptr) term.type = sink->TypeOf(Unquote(term.text));
  }
  return terms;
}

std::vector<DedupExample> ShowWinners(const Context& context, const keys::Projection& key,
                                      const keys::Duplicates& duplicates, bool whole_row) {
  const types::RowSource& source = key.source();
  std::vector<std::vector<RowId>> shown;
  std::vector<RowId> all;
  for (const keys::KeyRows& item : duplicates.worst) {
    shown.push_back({item.group.winner});
    std::ranges::remove_copy(item.rows, std::back_inserter(shown.back()), item.group.winner);
    all.insert(all.end(), shown.back().begin(), shown.back().end());
  }
  auto cells = ReadCells({context, source, keys::AllColumns(source, types::View::kWritten)}, all);
  std::vector<DedupExample> examples;
  for (const KeyExample& example : MakeExamples(key, duplicates.worst)) {
    DedupExample item{whole_row ? std::vector<Cell>() : example.key, example.rows};
    for (const RowId row : shown[examples.size()]) {
      item.shown.push_back({PlaceOf(source, row), !duplicates.losers.Contains(row), cells[row]});
    }
    examples.push_back(std::move(item));
  }
  return examples;
}

// A copy of chosen rows, such as the current ones, may be deduplicated by the business key.
void RequireVersionsKept(const DedupOptions& options, const io::Input& input) {
  if (input.snapshot && (options.in_place || options.where.empty()))
    RefuseBusinessKey(*input.snapshot->definition(), options.key);
  if (!index::IsBusinessKeyOfHistory(input.rows->column_names(), options.key)) return;
  if (!options.in_place && !options.where.empty()) return;
  // sync deletes nothing at its source, and so refuses only the tables that cdc keeps.
  const bool is_sync = !options.output && !options.in_place && !options.dry_run;
  if (is_sync && !(input.snapshot && ReadCdcDeclaration(*input.snapshot->definition()))) return;
  const Source source = is_sync ? Source{.path = input.rows->name()} : options.source;
  throw Error(ErrorKind::kViolation,
              Str("{} keeps history (SCD 2), so its rows of one ({}) are versions, not duplicates",
                  input.rows->name(), Join(options.key)),
              Msg("add {} to the key; or for the current rows: {}", index::kStartColumn,
                  index::CurrentRowsCommand(source, options.where)));
}

// The usual hint asks for a rule, with which a mistaken key would delete most of the table.
[[noreturn]] void RefuseConflicts(const DedupOptions& options, const keys::Projection& key,
                                  const keys::Duplicates& duplicates, std::int64_t rows) {
  try {
    ThrowConflicts(key, duplicates, HasNoRule(options));
  } catch (const Error& error) {
    if (!HasNoRule(options)) throw;
    const auto why = index::WhyNotDuplicates({.source = options.source,
                                              .columns = key.source().column_names(),
                                              .key = {key.names()},
                                              .rows = rows,
                                              .surplus_rows = duplicates.losers.Count(),
                                              .where = options.where});
    throw Error(error.kind(), error.message(), why.value_or(error.advice()));
  }
}

}  // namespace

void ValidateDedup(const DedupOptions& options) {
  RefuseIf(!options.output && !options.in_place && !options.dry_run, "the result has nowhere to go",
           "add `-o OUT`, or `--in-place` for a Delta table, or `--dry-run` to only look");
  RefuseIf(options.output && options.in_place,
           "`-o` and `--in-place` both say where the result goes", "use one of them");
  RefuseIf(options.exact && !options.key.empty(),
           "`--exact` makes whole rows the key, and `--key` names another", "use one of them");
  RefuseIf(options.drop_all && !options.rule.empty(),
           "`--drop-all` keeps no row of a repeated key, so there is no winner to choose",
           "leave out either `--drop-all` or the rule");
  RefuseIf(options.repoint && !options.in_place,
           "`--repoint` changes the children of a table that loses its losers",
           "add `--in-place`; for a copy, `--map OUT` says which rows went where");
}

NullKeys NullKeysOf(const DedupOptions& options) {
  if (options.key.empty()) return NullKeys::kGroup;
  return options.null_keys.value_or(options.in_place ? NullKeys::kReject : NullKeys::kGroup);
}

bool HasNoRule(const DedupOptions& options) { return options.in_place && options.rule.empty(); }

keys::DedupSpec DedupSpecOf(const DedupOptions& options, const io::Input& input,
                            const io::Sink* sink) {
  if (options.key.empty() && input.snapshot) {
    sql::RefuseCollatedRows(*input.snapshot->definition()->schema());
  }
  keys::DedupSpec spec{.key = KeyTerms(options, input, sink),
                       .whole_row = options.key.empty(),
                       .rule = options.rule,
                       .group_nulls = NullKeysOf(options) == NullKeys::kGroup,
                       .drop_all = options.drop_all,
                       .examples = options.examples};
  if (HasNoRule(options)) spec.rule.ties = Ties::kError;
  return spec;
}

DedupPlan PlanDedup(const Context& context, const DedupOptions& options, const io::Input& input,
                    const io::Sink* sink) {
  const bool whole_row = options.key.empty();
  const keys::Ranking ranking(options.rule);
  DedupPlan plan{
      .kept = SelectRows(context, input, options.where),
      .removed = RowSet(input.rows->size()),
      .report = {
          .key = options.key, .columns = input.rows->column_names(), .dry_run = options.dry_run}};
  if (input.IsBlank()) return plan;

  const keys::DedupSpec spec = DedupSpecOf(options, input, sink);
  keys::Duplicates duplicates = keys::FindDuplicates(context, *input.rows, plan.kept, spec);

  const keys::Projection key(context, *input.rows, spec.key);
  if (NullKeysOf(options) == NullKeys::kReject)
    RejectNullKeys(key, duplicates.null_keys, NullKeysHint());
  if (duplicates.conflicts > 0) RefuseConflicts(options, key, duplicates, plan.kept.Count());
  if (!whole_row) WarnOfNullLosers(context, duplicates);
  if (duplicates.repeated_keys > 0)
    keys::RequireValueOrder(context, options.rule, &options.source.text, *input.rows, plan.kept);

  DedupReport& report = plan.report;
  if (!whole_row) report.key = key.names();
  for (const keys::Term& term : ranking.terms()) {
    if (const auto column = FindName(report.columns, Unquote(term.text))) {
      report.order_columns.push_back(report.columns[*column]);
    }
  }
  if (options.dry_run) report.examples = ShowWinners(context, key, duplicates, whole_row);
  report.rows_in = plan.kept.Count();
  report.removed = duplicates.losers.Count();
  report.rows_out = report.rows_in - report.removed;
  report.duplicate_keys = duplicates.repeated_keys;
  report.null_key_rows = whole_row ? 0 : duplicates.null_keys.Count();
  if (!options.drop_all && spec.rule.ties != Ties::kAll && spec.rule.ties != Ties::kError) {
    report.ties_by_position = duplicates.tied_keys;
  }
  plan.kept.RemoveAll(duplicates.losers);
  plan.removed = std::move(duplicates.losers);
  return plan;
}

DedupOptions WithDeclaredKey(DedupOptions options, const io::Input& input) {
  if (input.snapshot && !options.exact) {
    const table::Definition& table = *input.snapshot->definition();
    const index::Declarations declared = index::ReadDeclarations(table, !options.key.empty());
    const std::optional<DeclaredKey>& key = declared.any_key();
    if (key && (options.key.empty() || index::IsDeclared(table, declared, options.key))) {
      options.key = key->columns;
      if (!options.drop_all) options.rule = index::Completed(options.rule, key->rule);
      if (options.in_place && key->allow_null && !options.null_keys) {
        options.null_keys = NullKeys::kKeep;
      }
    }
  }
  RequireVersionsKept(options, input);
  // A rule without a key would be ignored, and its user would think that it had been applied.
  RefuseIf(options.key.empty() && (options.rule.ranks() || options.rule.ties == Ties::kAll),
           "a rule chooses among the rows of a key, but there is no key",
           "add `--key a,b`; without one, only identical rows are removed");
  RefuseIf(options.map && options.key.empty(),
           "without a key each loser equals its winner, so `--map` would say nothing",
           "add `--key a,b`, or keep the removed rows with `--quarantine`");
  RefuseIf(
      (options.map || options.repoint) && (options.drop_all || options.rule.ties == Ties::kAll),
      "`--map` and `--repoint` need one winner for each key",
      "leave out `--drop-all` or `--ties all`");
  return options;
}

RejectedRows RejectsOf(const DedupOptions& options, const io::Input& input, const DedupPlan& plan) {
  return {&input, options.key, {{options.drop_all ? "repeated_key" : "duplicate", &plan.removed}}};
}

table::SnapshotPtr OpenLatest(const Context& context, const Source& source) {
  if (source.stream != nullptr || !catalog::IsTable(source.path)) {
    if (source.stream == nullptr && source.path != "-") io::RequirePlainFiles(source.path);
    throw Error(ErrorKind::kUsage,
                Msg("`--in-place` needs a Delta table, and {} is not one", source.path),
                Msg("write the result elsewhere with `-o OUT`"));
  }
  RefuseIf(source.version.has_value(),
           "`--in-place` changes the latest version, not an earlier one",
           "leave out `--version`, or write the result elsewhere with `-o OUT`");
  return catalog::OpenTable(context, source.path);
}

table::Operation DescribeDedup(const DedupReport& report, const std::string& where) {
  table::Operation operation{.name = "DELETE",
                             .parameters = {{"predicate", "[]"},
                                            {"lakekey.command", "dedup"},
                                            {"lakekey.key", Join(report.key, ",")}},
                             .metrics = {{"numDeletedRows", report.removed}}};
  if (!where.empty()) operation.parameters["lakekey.where"] = where;
  return operation;
}

}  // namespace lakekey::apply
