#include "apps/sync/plan.h"

#include <arrow/type.h>

#include <algorithm>
#include <array>

#include "apply/dedup.h"
#include "apply/examples.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "io/postgres_copy.h"
#include "keys/kernel.h"
#include "keys/ranking.h"
#include "keys/text_order.h"

namespace lakekey::sync {
namespace {

constexpr std::array<std::string_view, 6> kSystemColumns = {"tableoid", "xmin", "cmin",
                                                            "xmax",     "cmax", "ctid"};

// Postgres cuts a long name in the same way wherever it is used, so queries can give it in full.
std::string ColumnName(const std::string& name) {
  if (name.empty() || name.find('\0') != std::string::npos || Contains(kSystemColumns, name)) {
    throw Error(ErrorKind::kUnsupported, Str("Postgres allows no column named \"{}\"", name),
                Msg("rename it in the source, or leave it out with `--except`"));
  }
  if (name.size() <= kMaxNameBytes) return name;
  std::size_t end = kMaxNameBytes;
  while (end > 0 && (name[end] & 0xc0) == 0x80) --end;
  return name.substr(0, end);
}

std::vector<std::string> Resolve(const types::RowSource& source,
                                 const std::vector<std::string>& names) {
  const std::vector<std::string>& columns = source.column_names();
  std::vector<std::string> found;
  for (const std::string& name : names) {
    const auto exact = FindName(columns, name);
    found.push_back(columns[exact ? *exact : RequireName(columns, Unquote(name), source.name())]);
    if (std::ranges::count(found, found.back()) > 1) {
      throw Error(ErrorKind::kUsage, Str("\"{}\" is named twice", name), "name it once");
    }
  }
  return found;
}

void ChooseKey(const SyncOptions& options, const io::Input& input, const Choices* last,
               Choices& plan) {
  DedupOptions given{.key = options.key, .rule = options.rule};
  std::vector<std::string> except = options.except;
  if (given.key.empty() && last != nullptr) {
    if (!last->is_declared || !input.snapshot ||
        !index::ReadDeclarations(*input.snapshot->definition()).key) {
      given.key = last->key;
      given.rule = index::Completed(given.rule, last->rule);
    }
    if (except.empty()) {
      std::ranges::copy_if(last->except, std::back_inserter(except), [&](const std::string& name) {
        return FindName(input.rows->column_names(), name).has_value();
      });
    }
    plan.replace_nul |= last->replace_nul;
  }
  plan.is_declared = given.key.empty() && given.rule.empty();
  given = apply::WithDeclaredKey(std::move(given), input);
  if (given.key.empty()) {
    throw Error(ErrorKind::kUsage, "a synced table needs a primary key, and none is declared",
                Msg("add `--key a,b`"));
  }
  if (given.rule.ties == Ties::kAll) {
    throw Error(ErrorKind::kUsage, Msg("`--ties all` would keep several rows of one primary key"),
                Msg("choose `--ties last`, `first` or `error`"));
  }
  plan.key = Resolve(*input.rows, given.key);
  plan.rule = given.rule;
  plan.except = Resolve(*input.rows, except);
}

// Whether the column's type is inferred from text, so that its scale can differ between files.
bool IsInferred(const SyncOptions& options, const io::Input& input, const std::string& column) {
  return format::IsText(input.format) &&
         std::ranges::none_of(options.source.text.types, [&](const auto& named) {
           return EqualsIgnoreCase(named.first, column);
         });
}

}  // namespace

Plan MakePlan(const Context& context, const SyncOptions& options, const io::Input& input,
              const std::optional<Record>& last) {
  if (input.IsBlank()) {
    throw Error(ErrorKind::kBadInput, Str("{} is empty: it has no columns", input.rows->name()),
                "check the path");
  }
  Plan plan{{.replace_nul = options.replace_nul}};
  plan.text = options.source.text;
  ChooseKey(options, input, last ? &last->choices : nullptr, plan);
  for (const std::string& name : input.rows->column_names()) {
    const bool is_key = Contains(plan.key, name);
    if (!Contains(plan.except, name)) {
      plan.terms.push_back({name, is_key ? types::View::kStoredKey : types::View::kStored});
    } else if (is_key) {
      throw Error(ErrorKind::kUsage, Str("\"{}\" is in the key, so it cannot be left out", name),
                  Msg("take it out of `--except`"));
    }
  }
  const keys::Projection columns(context, *input.rows, plan.terms);
  for (const FieldPtr& field : columns.schema()->fields()) {
    Column column{ColumnName(field->name()), io::PostgresType(*field)};
    if (column.type.starts_with("numeric") && IsInferred(options, input, field->name())) {
      column.type = "numeric";
    }
    if (const auto twin = plan.layout.Find(column.name)) {
      throw Error(ErrorKind::kUnsupported,
                  Str("columns \"{}\" and \"{}\" are alike in the {} bytes that Postgres keeps",
                      plan.terms[*twin].text, field->name(), kMaxNameBytes),
                  Msg("rename one in the source, or leave it out with `--except`"));
    }
    plan.layout.columns.push_back(std::move(column));
  }
  plan.layout.key = Map(plan.key, ColumnName);
  return plan;
}

Winners ChooseWinners(const Context& context, const Plan& plan, const types::RowSource& source,
                      RowSet rows, bool compares_ties) {
  keys::DedupSpec spec{
      .key = keys::Terms(plan.key, types::View::kWritten), .rule = plan.rule, .group_nulls = false};
  const keys::Ranking ranking(plan.rule);
  const bool is_unruled = plan.rule.empty();
  const Ties ties = plan.rule.ties.value_or(Ties::kLast);
  // Under kError the last row wins as well, and the ties between rows that differ are counted.
  if (compares_ties && ties == Ties::kLast && !is_unruled) spec.rule.ties = Ties::kError;
  const keys::Duplicates duplicates = keys::FindDuplicates(context, source, rows, spec);

  if (duplicates.repeated_keys > 0)
    keys::RequireValueOrder(context, plan.rule, &plan.text, source, rows);
  const keys::Projection key(context, source, spec.key);
  if (is_unruled && duplicates.repeated_keys > 0) {
    throw Error(
        ErrorKind::kViolation,
        Str("({}) cannot be a primary key: {} repeated in {}{}", Join(plan.key),
            Counted(duplicates.repeated_keys, "key"), source.name(),
            apply::DescribeExamples(plan.key, apply::MakeExamples(key, duplicates.worst))),
        Msg("say which row to serve, with `--latest COLUMN`, `--order-by` or `--ties last`"));
  }
  if (ties == Ties::kError && duplicates.conflicts > 0)
    apply::ThrowConflicts(key, duplicates, false);

  rows.RemoveAll(duplicates.losers);
  rows.RemoveAll(duplicates.null_keys);
  const bool orders_by_file = std::ranges::any_of(
      ranking.terms(), [](const keys::Term& term) { return Contains(Lower(term.text), "_file"); });
  const std::int64_t tied =
      spec.rule.ties == Ties::kError ? duplicates.conflicts : duplicates.tied_keys;
  return {std::move(rows), duplicates.null_keys.Count(), tied > 0 || orders_by_file};
}

}  // namespace lakekey::sync
