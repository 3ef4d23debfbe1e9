#include "index/hints.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "catalog/name.h"
#include "index/declarations.h"
#include "io/command_text.h"
#include "storage/storage.h"

namespace lakekey::index {
namespace {

// "customer" for customer_id and CustomerID, "" for id, and nothing for other names.
std::optional<std::string> IdentifiedThing(const std::string& column) {
  std::string name = Lower(column);
  if (name == "id") return "";
  if (!name.ends_with("_id") && !column.ends_with("Id") && !column.ends_with("ID")) {
    return std::nullopt;
  }
  name.resize(name.size() - (name.ends_with("_id") ? 3 : 2));
  return name;
}

bool IsNamedAfterTable(const std::string& column, const std::string& path) {
  auto thing = IdentifiedThing(column);
  if (!thing) return false;
  // As in categories and category_id.
  if (thing->ends_with('y')) thing->pop_back();
  const std::string table = path.substr(0, path.find_last_not_of('/') + 1);
  return Lower(table.substr(table.rfind('/') + 1)).find(*thing) != std::string::npos;
}

// A part of a key is a column, or else an expression.
std::string KeyList(const RepeatedKey& repeated) {
  std::vector<std::string> parts = repeated.key.columns;
  for (std::string& part : parts) {
    if (FindName(repeated.columns, part)) part = io::SqlColumn(part);
  }
  return Join(parts, ",");
}

Message DedupOf(const RepeatedKey& repeated) {
  const std::string key = KeyList(repeated);
  return Msg("`lakekey dedup` {}{}{}{}{}{}", io::SourceWords(repeated.source),
             key.empty() ? Msg(" `--exact`") : io::Flag("--key", key), RuleFlags(repeated.key.rule),
             repeated.key.allow_null ? Msg(" `--null-keys keep`") : "",
             io::Flag("--where", repeated.where), repeated.flags);
}

}  // namespace

bool IsBusinessKeyOfHistory(std::span<const std::string> columns,
                            std::span<const std::string> key) {
  const auto is_period = [](const std::string& part) {
    return EqualsIgnoreCase(Unquote(part), kStartColumn) ||
           EqualsIgnoreCase(Unquote(part), kEndColumn);
  };
  return FindName(columns, kStartColumn) && FindName(columns, kEndColumn) && !key.empty() &&
         std::ranges::none_of(key, is_period);
}

Message CurrentRowsCommand(const Source& source, const std::string& where) {
  const std::string current = Str("{} IS NULL", kEndColumn);
  return Msg("`lakekey cat` {}{}", io::SourceWords(source),
             io::Flag("--where", where.empty() ? current : Str("({}) AND {}", where, current)));
}

std::optional<Message> WhyNotDuplicates(const RepeatedKey& repeated) {
  const std::vector<std::string>& key = repeated.key.columns;
  if (IsBusinessKeyOfHistory(repeated.columns, key)) {
    return Msg(
        "this is history (SCD 2), where a key has a row for each version; add {} to the key, or "
        "read the current rows: {}",
        kStartColumn, CurrentRowsCommand(repeated.source, repeated.where));
  }
  if (key.empty() || repeated.rows == 0) return std::nullopt;
  const std::string& path = repeated.source.path;
  const bool is_own_id = key.size() == 1 && IsNamedAfterTable(key.front(), path);
  // As customer_id in a table that starts with order_id.
  const bool is_reference = key.size() == 1 && !is_own_id && IdentifiedThing(key.front()) &&
                            !repeated.columns.empty() &&
                            !EqualsIgnoreCase(repeated.columns.front(), key.front()) &&
                            IdentifiedThing(repeated.columns.front());
  const std::int64_t distinct = repeated.rows - repeated.surplus_rows;
  constexpr std::int64_t kFewRows = 2;
  const bool is_coarse =
      repeated.surplus_rows > kFewRows && distinct * (is_own_id ? 4 : 2) < repeated.rows;
  if (!is_reference && !is_coarse) return std::nullopt;
  return Msg("({}) may not be the key, with {} in {}; to find one: `lakekey profile` {}{}",
             Join(key), Counted(distinct, "value"), Counted(repeated.rows, "row"),
             io::SourceWords(repeated.source), io::Flag("--where", repeated.where));
}

Message PreviewCommand(const RepeatedKey& repeated) {
  return DedupOf(repeated) + Msg(" `--dry-run`");
}

Message RepairHint(const std::string& lead, const RepeatedKey& repeated) {
  if (auto why = WhyNotDuplicates(repeated)) return std::move(*why);
  // Without a rule, an in-place dedup removes only identical rows.
  return Msg("{}: {} `--in-place`{}", lead, DedupOf(repeated),
             repeated.key.rule.empty() ? "" : QuarantineFlag(repeated.source.path));
}

std::string QuarantineBeside(const std::string& table) {
  std::string folder;
  std::string name;
  if (storage::IsName(table)) {
    name = catalog::ParseName(table).dotted();
  } else {
    name = storage::BaseName(table);
    std::string path = table.substr(0, table.find_last_not_of('/') + 1);
    if (!path.ends_with(name)) path = storage::Canonical(path);
    folder = path.substr(0, path.rfind('/', path.size() - 2) + 1);
  }
  return folder + io::CopyName("_removed", name, Format::kDelta);
}

Message QuarantineFlag(const std::string& table) {
  return io::Flag("--quarantine", QuarantineBeside(table));
}

}  // namespace lakekey::index
