#include "lakekey/check.h"

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/summary.h"
#include "index/declarations.h"
#include "index/hints.h"
#include "io/command_text.h"
#include "io/pipes.h"

namespace lakekey::cli {
namespace {

std::string ExampleTable(const std::vector<std::string>& names,
                         const std::vector<KeyExample>& examples) {
  if (examples.empty()) return "";
  Lines rows = {names};
  rows.front().insert(rows.front().end(), {"rows", "found at"});
  for (const KeyExample& example : examples) {
    std::vector<std::string>& row = rows.emplace_back();
    for (const Cell& cell : example.key) row.push_back(Describe(cell));
    row.push_back(Grouped(example.rows));
    row.push_back(Describe(example.places) +
                  (example.rows > std::ssize(example.places) ? ", ..." : ""));
  }
  return Columns(rows);
}

Message NextStep(const CheckOptions& options, const CheckReport& report) {
  index::RepeatedKey repeated{
      .source = options.source,
      .columns = report.columns,
      .key = {options.exact ? std::vector<std::string>() : report.key, report.null_key_rows > 0},
      .where = options.where,
      .flags = io::ResourceFlags(options.resources)};
  if (!options.key.empty()) {
    repeated.rows = report.rows - report.null_key_rows;
    repeated.surplus_rows = report.surplus_rows;
  }
  // Among some rows of a history, such as the current ones, the business key can be meant to hold.
  if (!options.where.empty()) std::erase(repeated.columns, index::kEndColumn);
  if (const auto why = index::WhyNotDuplicates(repeated)) return Msg("Note: {}\n", *why);
  return Msg("To compare the rows: {}\n", index::PreviewCommand(repeated));
}

Message KeySummary(const CheckOptions& options, const CheckReport& report) {
  const std::string& source = options.source.path;
  const bool holds = report.duplicate_keys == 0 && (report.allow_null || report.null_key_rows == 0);
  Message text = Str("{} {} in {}: {}, {} distinct.\n",
                     options.exact ? "The whole-row key" : Str("Key ({})", Join(report.key)),
                     holds ? "holds" : "does not hold", source, Counted(report.rows, "row"),
                     Grouped(report.distinct_keys));
  if (report.duplicate_keys > 0) {
    text += Str("{} repeated, with {}.\n", Counted(report.duplicate_keys, "key"),
                Counted(report.surplus_rows, "surplus row"));
    text += ExampleTable(report.key, report.examples);
    if (!io::IsPipe(source) && options.source.stream == nullptr) text += NextStep(options, report);
  }
  if (report.null_key_rows > 0) {
    text += Msg("{} with a NULL in the key{}{}{}\n", Counted(report.null_key_rows, "row"),
                report.allow_null ? ", which is allowed" : Msg(" (`--allow-null` accepts that)"),
                report.null_examples.empty() ? "." : ": ", Describe(report.null_examples));
  }
  return text;
}

std::string ConstraintSummary(const ConstraintReport& item) {
  const Reference& reference = item.reference;
  return Str("The catalog's {}constraint {}, {}, {}.\n", item.rely ? "RELY " : "", item.name,
             reference.parent.empty() ? Str("primary key ({})", Join(reference.columns))
                                      : "reference " + Describe(reference),
             item.holds  ? "holds"
             : item.rely ? "is false: queries that rely on it can be wrong"
                         : "is false");
}

Message CheckSummary(const CheckOptions& options, const CheckReport& report) {
  Message text = report.key.empty() && !options.exact ? "" : KeySummary(options, report);
  for (const UniqueKeyReport& item : report.unique_keys) {
    text += Str("The {} ", index::DescribeUniqueKey(item.key));
    text += item.duplicate_keys == 0
                ? "holds.\n"
                : Str("does not hold: {} repeated, with {}.\n", Counted(item.duplicate_keys, "key"),
                      Counted(item.surplus_rows, "surplus row"));
    text += ExampleTable(item.key.columns, item.examples);
  }
  for (const ReferenceReport& item : report.references) {
    text += Str("Reference {} ", Describe(item.reference));
    text += item.orphan_rows == 0
                ? "holds.\n"
                : Str("does not hold: {}, with {}.\n", Counted(item.orphan_rows, "orphan row"),
                      Counted(item.orphan_keys, "missing key"));
    text += ExampleTable(item.reference.columns, item.examples);
  }
  if (!report.history_key.empty()) {
    text += report.history_fault.empty()
                ? Str("The history of ({}) holds: one current row each, and no overlaps.\n",
                      Join(report.history_key))
                : Str("The history of ({}) does not hold: {}.\n", Join(report.history_key),
                      report.history_fault);
    text += ExampleTable(report.history_key, report.overlap_examples);
    if (!report.history_hint.empty()) text += Str("Hint: {}\n", report.history_hint);
  }
  for (const ConstraintReport& item : report.constraints) text += ConstraintSummary(item);
  return text + WhereNote(options.where);
}

}  // namespace

void AddCheck(Commands& commands) {
  commands.push_back({.name = "check",
                      .summary = "Tell whether keys hold: exit 0 if so, 1 if not",
                      .examples = R"(  lakekey check orders.parquet --key order_id
  lakekey check 'drops/*.csv' --key shop,day --null NA
  lakekey check orders/ --references 'customer_id=customers.parquet(id)'
  lakekey check lake/orders)",
                      .prepare = Prepare(Check, CheckSummary),
                      .report = "CheckReport"});
}

}  // namespace lakekey::cli
