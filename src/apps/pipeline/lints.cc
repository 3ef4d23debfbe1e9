#include "apps/pipeline/lints.h"

#include <arrow/type.h>

#include <algorithm>

#include "apps/pipeline/queries.h"
#include "base/error.h"
#include "base/text.h"
#include "index/declarations.h"
#include "keys/ranking.h"

namespace lakekey::pipeline {
namespace {

// A call of ROW_NUMBER, RANK or DENSE_RANK.
struct Window {
  Span span;
  std::vector<Span> order;  // Empty if the window goes by a name.
  std::string alias;
};

std::vector<Window> WindowsIn(const Span& span) {
  std::vector<Window> windows;
  for (std::size_t i = span.begin; i < span.end; ++i) {
    if (!IsAny(span.At(i), {"ROW_NUMBER", "RANK", "DENSE_RANK"}) || !span.At(i + 1).Is("("))
      continue;
    Cursor in(span.Part(span.script->Closing(i + 1) + 1, span.end));
    if (!in.Take("OVER") || in.AtEnd()) continue;
    Window& window = windows.emplace_back();
    if (in.Sees("(")) {
      const Span inside = in.Bracketed();
      const Span order = inside.Part(inside.Find({"ORDER"}) + 2, inside.end);
      if (!order.empty()) window.order = order.Split(",");
    } else {
      in.Next();
    }
    window.span = in.Since(i);
    in.Take("AS");
    if (in.Peek().IsName() && !in.Sees("FROM")) window.alias = in.Peek().value;
  }
  return windows;
}

// Whether the tokens at `at` tell the first place from the others.
bool ComparesWithOne(const Span& span, std::size_t at) {
  return (IsAny(span.At(at), {"=", "==", "<=", ">", "!=", "<>"}) && span.At(at + 1).text == "1") ||
         (IsAny(span.At(at), {"<", ">="}) && span.At(at + 1).text == "2");
}

bool IsComparedWithOne(const Span& span, const std::string& name) {
  for (std::size_t i = span.begin; i < span.end; ++i) {
    if (span.At(i).IsName() && EqualsIgnoreCase(span.At(i).value, name) &&
        (ComparesWithOne(span, i + 1) || (span.At(i - 1).Is("=") && span.At(i - 2).text == "1"))) {
      return true;
    }
  }
  return false;
}

bool HasWord(const std::string& name, std::initializer_list<std::string_view> words) {
  const std::string spaced = "_" + Lower(name) + "_";
  return std::ranges::any_of(words, [&](std::string_view word) {
    return spaced.find(Str("_{}_", word)) != std::string::npos;
  });
}

bool NamesTime(const std::string& name) {
  return HasWord(name, {"at", "ts", "time", "timestamp", "date", "datetime", "dt", "day", "updated",
                        "modified"});
}

// The column that an item of ORDER BY is, if it is one.
std::string ColumnOf(const Span& item) {
  const Span term = item.Part(item.begin, item.Find({"ASC", "DESC", "NULLS"}));
  return AsColumn(term, term.At(term.begin).value).value_or("");
}

void WarnOfWindow(Workspace& workspace, const Statement& statement, const Window& window,
                  bool picks_first) {
  const std::string function(window.span.At(window.span.begin).text);
  if (EqualsIgnoreCase(function, "ROW_NUMBER")) {
    if (!picks_first || window.order.size() != 1 || !NamesTime(ColumnOf(window.order.front())))
      return;
    workspace.Warn(window.span,
                   Str("this window has no tie-breaker, so of rows with the same {} any may come "
                       "first; add a column that tells them apart to its ORDER BY",
                       ColumnOf(window.order.front())));
    return;
  }
  const auto* create = std::get_if<Create>(&statement.body);
  const bool is_expected =
      create != nullptr && std::ranges::any_of(create->expectations, [&](const Expectation& each) {
        return Mentions(each.condition, window.alias);
      });
  if (is_expected || HasWord(window.alias, {"cnt", "count", "num", "occurrences"})) {
    workspace.Warn(
        window.span,
        Str("{} is no count: the first row of a repeated key gets 1, and so does every row "
            "that ties with it; count with count(*) OVER (PARTITION BY ...), or keep one "
            "row with ROW_NUMBER()",
            function));
  } else if (picks_first) {
    workspace.Warn(window.span,
                   Str("{} gives 1 to every row that ties for first place, so a key can "
                       "keep several rows; use ROW_NUMBER() to keep one",
                       function));
  }
}

// The columns, of both the source and the table, that seem to tell which row is the newer.
std::vector<std::string> OrderColumns(const Job& job, const MergeInto& merge,
                                      const SchemaPtr& source) {
  std::vector<std::string> names;
  const auto add_windows = [&](const Span& span) {
    for (const Window& window : WindowsIn(span))
      std::ranges::transform(window.order, std::back_inserter(names), ColumnOf);
  };
  add_windows(merge.source->span);
  ForEachSource(*merge.source, [&](const Source& each) {
    if (each.name.view != nullptr) add_windows(each.name.view->span);
  });
  if (const auto key = index::ReadDeclarations(job.Table()).key) {
    const keys::Ranking ranking(key->rule);
    for (const keys::Term& term : ranking.terms()) names.push_back(Unquote(term.text));
  }
  for (const FieldPtr& field : source->fields()) {
    if (field->type()->id() == arrow::Type::TIMESTAMP ||
        HasWord(field->name(), {"updated", "modified", "ts", "version", "seq", "sequence", "lsn"}))
      names.push_back(field->name());
  }
  std::erase_if(names, [&](const std::string& name) {
    return !FindField(source, name) || !FindField(job.Table().schema(), name);
  });
  return names;
}

// Whether a condition requires the stored row to have the greater value of the column.
bool PrefersStored(const Span& condition, const MergeInto& merge, const std::string& column) {
  return std::ranges::any_of(Conjuncts(condition), [&](const Span& part) {
    const std::size_t sign = part.Find({"<", "<=", ">", ">="});
    if (sign == part.end) return false;
    Span greater = part.Part(part.begin, sign);
    Span less = part.Part(sign + 1, part.end);
    if (part.At(sign).text.starts_with('<')) std::swap(greater, less);
    return IsColumn(greater, column, merge.target_alias) &&
           IsColumn(less, column, merge.source_alias);
  });
}

bool Orders(const Span& span, const std::string& alias) {
  bool compares = false;
  for (std::size_t i = span.begin; i < span.end; ++i)
    compares |= IsAny(span.At(i), {"<", "<=", ">", ">=", "greatest"});
  return compares && Mentions(span, alias);
}

}  // namespace

void WarnOfWindows(Workspace& workspace, const std::vector<Statement>& statements) {
  for (const Statement& statement : statements) {
    for (const Window& window : WindowsIn(statement.span)) {
      // The number may be filtered by a statement that reads this one's table or view.
      const auto* create = std::get_if<Create>(&statement.body);
      const bool picks_first =
          ComparesWithOne(statement.span, window.span.end) ||
          std::ranges::any_of(statements, [&](const Statement& other) {
            return (&other == &statement ||
                    (create != nullptr && Mentions(other.span, create->target.parts.back()))) &&
                   IsComparedWithOne(other.span, window.alias);
          });
      WarnOfWindow(workspace, statement, window, picks_first);
    }
  }
}

void WarnOfOlderWinners(const Job& job, const MergeInto& merge, const SchemaPtr& source) {
  const std::vector<std::string> order = OrderColumns(job, merge, source);
  // Rows that are joined on their time are equally old.
  if (order.empty() || Mentions(merge.on, order.front())) return;
  bool is_ordered = Orders(merge.on, merge.target_alias);
  for (const MergeClause& clause : merge.clauses) {
    if (clause.when != MergeClause::When::kMatched) continue;
    const bool is_reversed = PrefersStored(clause.condition, merge, order.front());
    is_ordered |= Orders(clause.span, merge.target_alias);
    if (clause.deletes || (is_ordered && !is_reversed)) continue;
    job.workspace.Warn(clause.span,
                       Str("this MERGE lets an older row overwrite a newer one; update only WHEN "
                           "MATCHED AND {0}.{2} > {1}.{2}",
                           merge.source_alias, merge.target_alias, order.front()));
  }
}

}  // namespace lakekey::pipeline
