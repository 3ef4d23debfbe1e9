#include "apps/server/pgwire/catalog/objects.h"

#include <arrow/type.h>

#include <algorithm>

#include "apps/server/pgwire/lake_tables.h"
#include "apps/server/pgwire/settings.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/lake_table.h"
#include "sql/postgres/runtime/system_types.h"

namespace lakekey::serve {
namespace {

bool IsKey(const TableConstraint& constraint) {
  return constraint.kind == 'p' || constraint.kind == 'u';
}

}  // namespace

LakeObjects::LakeObjects(const Context& context, const query::Lake& lake, const Settings& settings,
                         OpenTable open)
    : context_(context), lake_(lake), settings_(settings), open_(std::move(open)) {
  Forget();
}

void LakeObjects::Forget() {
  detail_ = Detail::kNothing;
  schemas_ = {{kCatalogSchema, 11}, {kTopSchema, 2200}, {kStandardSchema, 13'000}};
  taken_.clear();
  relations_.clear();
  by_oid_.clear();
  by_name_.clear();
  opened_.clear();
  constraints_.clear();
  constraint_positions_.clear();
}

void LakeObjects::Load(Detail detail) {
  if (detail <= detail_) return;
  if (detail_ < Detail::kNames) ListTables();
  if (detail >= Detail::kColumns) {
    for (const Relation& table : relations_) Opened(table);
  }
  if (detail == Detail::kKeys) ProveKeys();
  detail_ = detail;
}

// An object keeps its number while others come and go, unless their hashes collide.
ObjectId LakeObjects::NewOid(const std::string& identity) {
  ObjectId oid = sql::postgres::kFirstUserOid +
                 static_cast<ObjectId>(std::hash<std::string>()(identity) % 2'000'000'000);
  while (!taken_.insert(oid).second) ++oid;
  return oid;
}

void LakeObjects::Add(Relation relation) {
  Relation& added = relations_.emplace_back(std::move(relation));
  by_oid_[added.oid] = &added;
  by_name_.try_emplace({added.schema, added.name}, &added);
}

void LakeObjects::ListTables() {
  for (const query::LakeEntry& entry : lake_.List()) {
    const std::string schema = SchemaOf(entry.name);
    if (!schemas_.contains(schema)) schemas_[schema] = NewOid("schema " + schema);
    Add({.oid = NewOid(query::Describe(entry.name)),
         .schema = schema,
         .name = entry.name.back(),
         .entry = entry});
  }
  detail_ = Detail::kNames;
}

// One table that cannot be read must not hide the others.
void LakeObjects::OrWarn(const Relation& table, const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    context_.Warn(
        Str("{} is described in part: {}", query::Describe(table.entry.name), error.what()));
  }
}

const Relation& LakeObjects::Opened(const Relation& relation) {
  Relation& listed = *by_oid_.at(relation.oid);
  if (listed.indexed_table != 0 || opened_.contains(listed.oid)) return listed;
  OrWarn(listed, [&] {
    std::shared_ptr<query::LakeTable> table = open_(listed.entry);
    for (const auto& column : DescribeTable(listed.entry, table).columns) {
      const FieldPtr& field = table->schema()->field(static_cast<int>(listed.columns.size()));
      listed.columns.push_back({column.name, column.type, !field->nullable()});
    }
    listed.table = std::move(table);
  });
  opened_.insert(listed.oid);
  return listed;
}

void LakeObjects::ProveKeys() {
  if (auto tables = Map(relations_, &Relation::table); tables != proven_tables_) {
    proven_tables_.reset();
    proven_.clear();
    for (const Relation& table : relations_) {
      if (!table.table) continue;
      AddRequiredColumns(table);
      OrWarn(table, [&] { AddKey(table); });
    }
    std::vector<TableConstraint> keys = proven_;
    std::erase_if(keys, std::not_fn(IsKey));
    for (const Relation& child : relations_) {
      if (!child.table) continue;
      for (const Reference& reference : child.table->references()) {
        OrWarn(child, [&] {
          for (const TableConstraint& key : keys) AddReference(child, reference, key);
        });
      }
    }
    proven_tables_ = std::move(tables);
  }
  constraints_ = proven_;
  for (const TableConstraint& constraint : constraints_) {
    constraint_positions_.emplace(constraint.oid, constraint_positions_.size());
    if (!IsKey(constraint)) continue;
    const Relation& table = *by_oid_.at(constraint.table);
    const auto column = [&](int at) {
      return Attribute{table.columns[at].name, table.columns[at].type};
    };
    Add({.oid = constraint.index,
         .schema = table.schema,
         .name = constraint.name,
         .columns = Map(constraint.columns, column),
         .indexed_table = table.oid});
  }
}

void LakeObjects::AddRequiredColumns(const Relation& table) {
  for (int at = 0; at < std::ssize(table.columns); ++at) {
    if (!table.columns[at].is_required) continue;
    const std::string name = Str("{}_{}_not_null", table.name, table.columns[at].name);
    proven_.push_back({NewOid(Str("{} {}", table.oid, name)), name, 'n', table.oid, {at}});
  }
}

void LakeObjects::AddKey(const Relation& table) {
  const auto positions = table.table->KeyPositions();
  if (!positions || !table.table->KeyHolds()) return;
  const bool is_primary = !table.table->KeyHasNulls();
  proven_.push_back({.oid = NewOid(Str("key {}", table.oid)),
                     .name = table.name + (is_primary ? "_pkey" : "_key"),
                     .kind = is_primary ? 'p' : 'u',
                     .table = table.oid,
                     .columns = *positions,
                     .index = NewOid(Str("index {}", table.oid))});
}

// As in Postgres, the parent's columns must be its key.
void LakeObjects::AddReference(const Relation& child, const Reference& reference,
                               const TableConstraint& key) {
  const Relation& parent = *by_oid_.at(key.table);
  const auto ours = child.table->Positions(reference.columns);
  const auto theirs = parent.table->Positions(reference.parent_columns);
  if (!ours || !theirs || !std::ranges::is_permutation(*theirs, key.columns)) return;
  std::vector<std::pair<int, int>> pairs;
  for (const int column : *ours) pairs.emplace_back(column, (*theirs)[pairs.size()]);
  if (!child.table->ReferenceHolds(pairs, *parent.table)) return;
  // Two references of the same columns both hold for each of their parents.
  const auto is_same = [&](const TableConstraint& other) {
    return other.table == child.oid && other.parent == parent.oid && other.columns == *ours &&
           other.parent_columns == *theirs;
  };
  if (std::ranges::any_of(proven_, is_same)) return;
  const std::string name =
      Str("{}_{}_{}_fkey", child.name, Join(child.table->NamesAt(*ours), "_"), parent.name);
  proven_.push_back({NewOid(Str("{} {} {}", child.oid, name, parent.oid)), name, 'f', child.oid,
                     *ours, key.index, parent.oid, *theirs});
}

const Relation* LakeObjects::FindRelation(ObjectId oid) {
  if (oid < sql::postgres::kFirstUserOid) return nullptr;
  Load(Detail::kNames);
  if (!by_oid_.contains(oid)) Load(Detail::kKeys);
  return by_oid_.contains(oid) ? by_oid_.at(oid) : nullptr;
}

const Relation* LakeObjects::FindRelation(const std::string& schema, const std::string& name) {
  Load(Detail::kNames);
  const std::pair place(schema, name);
  if (!by_name_.contains(place) && (name.ends_with("_pkey") || name.ends_with("_key"))) {
    Load(Detail::kKeys);
  }
  return by_name_.contains(place) ? by_name_.at(place) : nullptr;
}

const TableConstraint* LakeObjects::FindConstraint(ObjectId oid) {
  Load(Detail::kKeys);
  const auto found = constraint_positions_.find(oid);
  return found != constraint_positions_.end() ? &constraints_[found->second] : nullptr;
}

std::optional<ObjectId> LakeObjects::FindSchema(const std::string& name) {
  if (!schemas_.contains(name)) Load(Detail::kNames);
  return schemas_.contains(name) ? std::optional(schemas_.at(name)) : std::nullopt;
}

std::vector<std::string> LakeObjects::SearchPath() {
  std::vector<std::string> path;
  for (std::string& schema : settings_.SearchPath()) {
    if (!Contains(path, schema) && FindSchema(schema)) path.push_back(std::move(schema));
  }
  return path;
}

bool LakeObjects::WasIndex(ObjectId oid) const {
  return oid != 0 && Contains(proven_, oid, &TableConstraint::index);
}

const std::string& LakeObjects::user() const {
  return settings_.Get("session_authorization").value;
}

std::optional<std::string> LakeObjects::Setting(const std::string& name, bool may_lack) const {
  try {
    return settings_.Get(name).value;
  } catch (const sql::postgres::PgError&) {
    if (!may_lack) throw;
    return std::nullopt;
  }
}

}  // namespace lakekey::serve
