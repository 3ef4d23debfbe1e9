#include "apps/server/mcp/tables.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <set>
#include <utility>

#include "apply/cdc_declaration.h"
#include "apply/check.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "index/key_parts.h"
#include "query/lake_table.h"
#include "sql/lexer.h"
#include "storage/storage.h"

namespace lakekey::mcp {
namespace {

// Some columns of a source. Its files go by the table's name, since paths hold partition values.
class SomeColumns final : public types::RowSource {
 public:
  SomeColumns(std::shared_ptr<const types::RowSource> all, const std::string& name,
              const std::vector<std::string>& columns)
      : all_(std::move(all)) {
    name_ = name;
    files_ = all_->files();
    parts_ = all_->parts();
    for (types::SourceFile& file : files_) file.name = name;
    std::set<std::size_t> shown;
    for (const std::string& column : columns)
      shown.insert(RequireName(all_->column_names(), column, name));
    column_names_ = Map(shown, [&](std::size_t at) { return all_->column_names()[at]; });
  }

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override {
    return all_->Prepare(columns);
  }
  RowSet LiveRows() const override { return all_->LiveRows(); }

 private:
  std::shared_ptr<const types::RowSource> all_;
};

}  // namespace

Tables::Tables(const McpOptions& options)
    : options_(options),
      caller_(options.resources),
      recorder_(caller_),
      lake_(options.lake),
      redactor_(lake_),
      connection_(sql::Database({.memory_limit_bytes = context().memory_limit_bytes()})) {}

std::vector<std::string> Tables::Warnings(const std::vector<std::string>& of_guard) const {
  std::vector<std::string> shown = of_guard;
  std::int64_t room = options_.max_bytes / 4;
  std::int64_t left_out = 0;
  for (const std::string& warning : recorder_.warnings()) {
    std::string text = redactor_.RedactWarning(warning);
    if (Contains(of_guard, warning) || Contains(shown, text)) continue;
    room -= std::ssize(text);
    if (room < 0) {
      ++left_out;
    } else {
      shown.push_back(std::move(text));
    }
  }
  if (left_out > 0) shown.push_back(Str("{} not shown", Counted(left_out, "more warning")));
  return shown;
}

std::string Tables::Spell(const query::TableName& name) const {
  return sql::DottedName(name, options_.query.dialect);
}

Table Tables::Open(const query::LakeEntry& entry) const {
  // The table is opened as a query would open it, so that it is confined in the same way.
  query::Workspace workspace{context(), lake_, connection_};
  io::Input whole = query::LakeTable::Open(workspace, entry, {}, nullptr)->input();
  if (whole.snapshot) whole = io::OpenInput(context(), whole.snapshot);
  Table table{entry, Spell(entry.name), whole, whole.format};
  if (!entry.columns.empty()) {
    table.input = {std::make_shared<SomeColumns>(whole.rows, table.name, entry.columns),
                   whole.snapshot ? Format::kParquet : whole.format};
  }
  if (whole.snapshot) {
    table.version = whole.snapshot->version().number();
    AdoptDeclarations(*whole.snapshot->definition(), table);
  }
  return table;
}

Table Tables::Open(const std::string& name) const {
  return Open(lake_.Require(SplitName(name, "\"`")));
}

void Tables::AdoptDeclarations(const table::Definition& definition, Table& table) const {
  const index::Declarations declared = index::ReadDeclarations(definition, true);
  const bool hides_columns = !table.entry.columns.empty();
  if (declared.key && HasNames(table.columns(), declared.key->columns)) {
    table.key = declared.key;
    if (hides_columns) table.key->rule = {};
  }
  const auto is_visible = [&](const UniqueKey& key) {
    return HasNames(table.columns(), index::ColumnsMentioned(definition.column_names(), key));
  };
  if (declared.computed_key) table.unique_keys = {{declared.computed_key->columns}};
  std::ranges::copy(declared.unique_keys, std::back_inserter(table.unique_keys));
  std::erase_if(table.unique_keys, std::not_fn(is_visible));
  if (declared.history &&
      HasNames(table.columns(), index::ColumnsOfProperty(definition, index::kHistoryKeyProperty)))
    table.history = declared.history;
  const auto history = apply::ReadCdcDeclaration(definition);
  if (history && history->scd == 2 && HasNames(table.columns(), history->key) &&
      FindName(table.columns(), index::kEndColumn)) {
    table.history_key = history->key;
  }
  const auto entries = declared.references.empty() ? std::vector<query::LakeEntry>() : lake_.List();
  for (const Reference& reference : declared.references) {
    const auto parent = std::ranges::find_if(entries, [&](const query::LakeEntry& entry) {
      return storage::IsSamePlace(entry.path, reference.parent);
    });
    if (parent != entries.end() && HasNames(table.columns(), reference.columns) &&
        (parent->columns.empty() || HasNames(parent->columns, reference.parent_columns))) {
      table.references.push_back(
          {reference.columns, Spell(parent->name), reference.parent_columns});
    }
  }
  table.hides_declarations = hides_columns || table.references.size() < declared.references.size();
}

CheckReport Tables::Check(const Table& table, CheckOptions options) const {
  const bool is_plain = apply::NamesNoKey(options);
  if (is_plain && !table.key && table.references.empty() && table.unique_keys.empty() &&
      !table.history) {
    throw Error(ErrorKind::kUsage, Str("{} declares no key to check", table.name),
                "name one with the key argument, or let profile find candidates");
  }
  if (is_plain) options.references = table.references;
  std::vector<std::string> parents;
  for (Reference& reference : options.references) {
    const Table parent = Open(reference.parent);
    for (std::string& column : reference.parent_columns) {
      column = parent.columns()[RequireName(parent.columns(), Unquote(column), parent.name)];
    }
    parents.push_back(parent.name);
    reference.parent = parent.entry.path;
  }
  if (is_plain && !table.hides_declarations) {
    options.references.clear();
  } else if (is_plain) {
    options.key = table.key.value_or(DeclaredKey()).columns;
    options.allow_null = table.key && table.key->allow_null;
    options.unique_keys = table.unique_keys;
    options.history = table.history;
  }
  options.source = {.text = options_.lake.text};
  CheckReport report = apply::CheckInput(context(), options, table.input);
  report.version = table.version;
  for (std::size_t i = 0; i < report.references.size(); ++i) {
    report.references[i].reference.parent = parents.at(i);
  }
  return report;
}

}  // namespace lakekey::mcp
