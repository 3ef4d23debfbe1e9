#include "apps/server/pgwire/open_tables.h"

#include <algorithm>

#include "apps/server/pgwire/catalog/pg_catalog.h"
#include "apps/server/pgwire/lake_tables.h"
#include "apps/server/pgwire/pinned_lake.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/lake_table.h"
#include "sql/postgres/translate.h"

namespace lakekey::serve {
namespace {

// The lake ignores the case of letters, which may not be what the client means.
std::optional<query::LakeEntry> FindInAnyCase(const query::Lake& lake, const std::string& schema,
                                              const std::string& table) {
  if (schema == kTopSchema) {
    if (auto entry = lake.Find({table})) return entry;
  }
  if (auto entry = lake.Find({schema, table})) return entry;
  const std::size_t dot = schema.find('.');
  if (dot == std::string::npos) return std::nullopt;
  return lake.Find({schema.substr(0, dot), schema.substr(dot + 1), table});
}

std::string SpellName(const std::vector<std::string>& name) {
  return Join(Map(name, sql::postgres::QuoteIdentifier), ".");
}

}  // namespace

void OpenTables::StartQuery() {
  used_.clear();
  if (!transaction_.StartQuery()) return;
  Release();
  transaction_.pinned() = std::make_shared<PinnedLake>(backend_.engine().workspace());
}

void OpenTables::Release() {
  used_.clear();
  open_.clear();
  found_.clear();
}

const query::LakeEntry* OpenTables::FindInSchema(const std::string& schema,
                                                 const std::string& table) {
  auto known = found_.find({schema, table});
  if (known == found_.end()) {
    known = found_.emplace(std::pair(schema, table), FindInAnyCase(backend_.lake(), schema, table))
                .first;
  }
  const std::optional<query::LakeEntry>& entry = known->second;
  return entry && entry->name.back() == table && SchemaOf(entry->name) == schema ? &*entry
                                                                                 : nullptr;
}

void OpenTables::ThrowNotFound(const std::vector<std::string>& name) {
  if (transaction_.pinned()) transaction_.pinned()->RequireNotRemoved(name.back());
  const std::vector<std::string> path = settings_.SearchPath();
  std::vector<std::string> spellings;
  std::optional<std::string> meant;
  for (const query::LakeEntry& entry : backend_.lake().List()) {
    const std::string schema = SchemaOf(entry.name);
    spellings.push_back(name.size() == 1 && Contains(path, schema)
                            ? SpellName({entry.name.back()})
                            : SpellName({schema, entry.name.back()}));
    if (!meant && EqualsIgnoreCase(entry.name.back(), name.back())) meant = spellings.back();
  }
  if (!meant) meant = NearestName(spellings, SpellName(name));
  throw PgError(PgError::kUndefinedTable, Str("there is no table {} in the lake", SpellName(name)),
                meant ? Str("did you mean {}?", *meant) : "SHOW TABLES lists those that there are");
}

sql::postgres::Table OpenTables::Find(std::vector<std::string> name,
                                      std::optional<std::int64_t> version) {
  if (name.size() == 3) {
    if (name[0] != settings_.database())
      sql::postgres::Refuse(Str("a table of another database, as in {},", SpellName(name)));
    name.erase(name.begin());
  }
  std::vector<std::string> schemas = {name.size() == 1 ? "pg_catalog" : name[0]};
  if (name.size() == 1) std::ranges::move(settings_.SearchPath(), std::back_inserter(schemas));
  for (const std::string& schema : schemas) {
    if (auto table = FindCatalogTable(schema, name.back())) return std::move(*table);
    if (schema == "pg_catalog") continue;
    if (const query::LakeEntry* entry = FindInSchema(schema, name.back())) {
      used_.push_back({*entry, version, Open(*entry, version)});
      return DescribeTable(*entry, used_.back().table);
    }
  }
  if (name.size() == 2 && (name[0] == "pg_catalog" || name[0] == "information_schema"))
    sql::postgres::Refuse(Str("the relation {}", SpellName(name)));
  ThrowNotFound(name);
}

std::shared_ptr<query::LakeTable> OpenTables::Open(const query::LakeEntry& entry,
                                                   std::optional<std::int64_t> version) {
  std::shared_ptr<query::LakeTable>& table = open_[{entry.name, version}];
  if (table) return table;
  query::Workspace& workspace = backend_.engine().workspace();
  if (version) return table = query::LakeTable::Open(workspace, entry, version, nullptr);
  std::shared_ptr<query::LakeTable>& last = backend_.LastOpened(entry.path);
  const std::shared_ptr<PinnedLake>& pinned = transaction_.pinned();
  last = pinned ? pinned->Open(entry, last) : query::LakeTable::Open(workspace, entry, {}, last);
  return table = last;
}

query::Engine& OpenTables::EngineFor(const std::string& sql) {
  std::int64_t rows = 0;
  for (const Used& used : used_) rows += used.table->input().rows->size();
  backend_.Prepare(sql, rows);
  query::Engine& engine = backend_.engine();
  engine.FindTablesWith([this](const query::TableName& name) {
    const auto found =
        std::ranges::find(used_, name, [](const Used& used) { return used.entry.name; });
    Require(found != used_.end(), "a translation names only the tables that it has found");
    return found->entry;
  });
  engine.OpenTablesWith(std::bind_front(&OpenTables::Open, this));
  return engine;
}

std::string OpenTables::DescribeContent() const {
  std::string content;
  for (const Used& used : used_) {
    PackText(content, used.entry.path);
    Pack(content, used.table->ContentHash());
  }
  return content;
}

bool OpenTables::AreUnchanged() {
  const std::shared_ptr<PinnedLake>& pinned = transaction_.pinned();
  return std::ranges::all_of(used_, [&](const Used& used) {
    if (pinned && !used.version) return pinned->Open(used.entry, used.table) != nullptr;
    const std::optional<std::string> listing = used.table->listing();
    return !listing || listing == query::DescribeListing(backend_.engine().workspace(), used.entry);
  });
}

}  // namespace lakekey::serve
