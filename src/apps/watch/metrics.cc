#include "apps/watch/metrics.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakekey::watch {
namespace {

std::string Label(const std::string& text) {
  return ReplaceAll(ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
}

std::string Heading(std::string_view name, std::string_view help) {
  return Str("# HELP lakekey_watch_{0} {1}\n# TYPE lakekey_watch_{0} {2}\n", name, help,
             name.ends_with("_total") ? "counter" : "gauge");
}

}  // namespace

std::string FormatMetrics(const WatchReport& total, const LookCounts& looks) {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    text += Heading(name, help) + Str("lakekey_watch_{} {}\n", name, value);
  };
  add("looks_total", "Looks at the lake.", looks.looks);
  add("failed_looks_total", "Looks that failed as a whole.", looks.failed_looks);
  add("commits_total", "Versions that were checked.", total.commits);
  add("rows_scanned_total", "Rows that the checks read.", total.rows_scanned);
  add("repaired_rows_total", "Rows that were moved to a quarantine.", total.repaired_rows);
  add("messages_total", "Messages that the webhook accepted.", total.notified);
  // Before the first look, a zero would pass for good news.
  if (looks.last_ms == 0) return text;
  add("last_look_timestamp_seconds", "When the last whole look ended.", looks.last_ms / 1000);
  add("look_duration_seconds", "How long it took.", Ratio(looks.duration_ms, 1000));
  add("tables", "Tables in the lake.", total.tables);
  add("unreadable_tables", "Tables that cannot be checked.", total.unreadable.size());
  add("violations", "Declarations that are broken.", total.violations);
  add("queued_messages", "Messages that wait for the webhook.", total.undelivered);
  return text;
}

std::string FormatKeyMetrics(const std::vector<const Row*>& keys) {
  std::string text;
  const auto add_for_keys = [&](std::string_view name, std::string_view help, auto value_of) {
    text += Heading(name, help);
    for (const Row* row : keys) {
      text += Str("lakekey_watch_{}{{table=\"{}\",kind=\"{}\",key=\"{}\"}} {}\n", name,
                  Label(row->table), row->kind, Label(row->key), value_of(*row));
    }
  };
  add_for_keys("key_holds", "1 if the declaration holds.",
               [](const Row& row) { return row.status == "holds" ? 1 : 0; });
  add_for_keys("violating_keys", "Values that break it.",
               [](const Row& row) { return row.violating_keys; });
  add_for_keys("violating_rows", "Surplus rows, orphans and rows with a NULL key.",
               [](const Row& row) { return row.violating_rows + row.null_key_rows; });
  return text;
}

}  // namespace lakekey::watch
