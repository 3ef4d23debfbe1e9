#include <algorithm>
#include <utility>

#include "apply/history.h"
#include "apps/audit/findings.h"
#include "base/error.h"
#include "base/text.h"
#include "io/command_text.h"

namespace lakekey::audit {
namespace {

std::string KeyAdd(const Table& table, const Message& flags) {
  return Msg("`lakekey key add {}`{}", table.entry().path, flags).text();
}

bool IsHistoryOf(const Table& table, const AuditKey& key) {
  return table.report.history && key.history_column == table.report.history->from;
}

void DeclareKeys(const Table& table, const std::vector<Relation>& relations,
                 std::vector<std::string>& commands) {
  bool has_key = table.declared().any_key().has_value();
  for (const AuditKey& key : table.report.keys) {
    if (key.declared || !key.holds) continue;
    // A second key that no join uses is more often unique by chance.
    const auto is_referring = [&](const Relation& relation) {
      return relation.link.parent == &table && relation.link.parent_columns == key.columns;
    };
    if (IsHistoryOf(table, key)) {
      commands.push_back(KeyAdd(table, apply::HistoryKeyFlags(*table.report.history)));
    } else if (!std::exchange(has_key, true)) {
      commands.push_back(KeyAdd(table, io::Flag("--key", io::SqlColumns(key.columns))));
    } else if (std::ranges::any_of(relations, is_referring)) {
      commands.push_back(KeyAdd(table, io::Flag("--unique", io::SqlColumns(key.columns))));
    }
  }
}

bool CanBeDeclared(const Relation& relation) {
  const AuditRelation& report = relation.report;
  if (report.declared || report.orphan_rows > 0) return false;
  const Table& parent = *relation.link.parent;
  // A declaration does not record how its parent is to be read.
  return (parent.snapshot() || io::TextFlags(parent.job().options.text).empty()) &&
         std::ranges::any_of(parent.report.keys, [&](const AuditKey& key) {
           return key.holds && ReferredColumns(key) == relation.link.parent_columns;
         });
}

}  // namespace

std::vector<std::string> ListDeclarations(std::span<const std::unique_ptr<Table>> tables,
                                          const std::vector<Relation>& relations) {
  std::vector<std::string> commands;
  std::vector<std::string> references;
  for (const auto& table : tables) {
    if (!table->IsReadable() || !table->snapshot()) continue;
    if (!table->cdc()) DeclareKeys(*table, relations, commands);
    Message flags;
    for (const Relation& relation : relations) {
      if (relation.link.child == table.get() && CanBeDeclared(relation))
        flags += io::Flag("--references", ReferenceText(relation.link));
    }
    if (!flags.empty()) references.push_back(KeyAdd(*table, flags));
  }
  commands.insert(commands.end(), references.begin(), references.end());
  return commands;
}

}  // namespace lakekey::audit
