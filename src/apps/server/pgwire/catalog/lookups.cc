#include "apps/server/pgwire/catalog/lookups.h"

#include <algorithm>
#include <array>

#include "apps/server/pgwire/catalog/names.h"
#include "apps/server/pgwire/settings.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/lake_table.h"
#include "sql/postgres/runtime/scalar.h"
#include "sql/postgres/runtime/system_types.h"
#include "sql/postgres/translate.h"
#include "table/snapshot.h"

namespace lakekey::serve {
namespace {

using sql::postgres::Kind;
using sql::postgres::PgError;
using sql::postgres::QuoteIdentifier;
using sql::postgres::Scalar;
using MaybeText = std::optional<std::string>;

LakeObjects*& ScopedObjects() {
  thread_local LakeObjects* objects = nullptr;
  return objects;
}

LakeObjects& InScope() {
  Require(ScopedObjects() != nullptr, "a query of the catalog runs on its caller's thread");
  return *ScopedObjects();
}

std::optional<ObjectId> LookUpObject(std::int32_t kind, std::string_view text, bool may_lack) {
  return ReadObject(InScope(), static_cast<Kind>(kind), text, may_lack);
}

std::string LookUpText(std::int32_t kind, ObjectId oid) {
  return ObjectText(InScope(), static_cast<Kind>(kind), oid);
}

ObjectId LookUpSchema(const std::string& name) { return RequireSchema(InScope(), name); }

ObjectId LookUpRole(std::string_view name) {
  return name == "public" ? 0 : RequireRole(InScope(), name);
}

ObjectId LookUpDatabase(std::string_view name) {
  if (name == InScope().settings().database()) return kDatabaseOid;
  throw PgError("3D000", Str("database \"{}\" does not exist", name));
}

std::string LookUpUser(ObjectId oid) {
  return RoleName(InScope(), oid).value_or(Str("unknown (OID={})", oid));
}

MaybeText LookUpSetting(const std::string& name, bool may_lack) {
  return InScope().Setting(name, may_lack);
}

std::optional<bool> LookUpVisibility(ObjectId relation) { return IsVisible(InScope(), relation); }

bool HasSchema(ObjectId oid) {
  InScope().Load(Detail::kNames);
  return std::ranges::any_of(InScope().schemas(),
                             [&](const auto& schema) { return schema.second == oid; });
}

bool HasRelation(ObjectId oid) { return IsVisible(InScope(), oid).has_value(); }

bool HasColumnAt(ObjectId table, std::int32_t number) {
  const Relation* relation = InScope().FindRelation(table);
  return relation != nullptr && number > 0 &&
         number <= std::ssize(InScope().Opened(*relation).columns);
}

bool HasColumn(ObjectId table, std::string_view name) {
  const Relation* relation = InScope().FindRelation(table);
  if (relation == nullptr) return false;
  if (Contains(InScope().Opened(*relation).columns, name, &Attribute::name)) return true;
  throw PgError(PgError::kUndefinedColumn,
                Str(R"(column "{}" of relation "{}" does not exist)", name, relation->name));
}

// Whether `asked` lists the first of the `known` privileges. The others would allow a change.
bool GrantsReading(std::string_view known, std::string_view asked) {
  const std::vector<std::string> privileges = SplitList(known);
  bool is_granted = false;
  for (const std::string& item : asked.empty() ? std::vector{std::string()} : SplitList(asked)) {
    const std::string privilege = Lower(item);
    if (!Contains(privileges, privilege.substr(0, privilege.find(" with grant option")))) {
      throw PgError(PgError::kBadValue, Str("unrecognized privilege type: \"{}\"", item));
    }
    is_granted |= privilege == privileges[0];
  }
  return is_granted;
}

std::string ColumnList(const Relation& relation, const std::vector<int>& positions) {
  return Join(Map(positions, [&](int at) { return QuoteIdentifier(relation.columns[at].name); }));
}

MaybeText ConstraintDefinition(ObjectId oid, bool /*is_pretty*/) {
  LakeObjects& objects = InScope();
  const TableConstraint* found = objects.FindConstraint(oid);
  if (found == nullptr) return std::nullopt;
  const std::string columns = ColumnList(*objects.FindRelation(found->table), found->columns);
  if (found->kind == 'n') return "NOT NULL " + columns;
  if (found->kind != 'f')
    return Str("{} ({})", found->kind == 'p' ? "PRIMARY KEY" : "UNIQUE", columns);
  return Str("FOREIGN KEY ({}) REFERENCES {}({})", columns,
             ObjectText(objects, Kind::kRegClass, found->parent),
             ColumnList(*objects.FindRelation(found->parent), found->parent_columns));
}

MaybeText IndexDefinition(ObjectId oid, std::int32_t number, bool is_pretty) {
  LakeObjects& objects = InScope();
  const Relation* index = objects.FindRelation(oid);
  if (index == nullptr || index->indexed_table == 0) return std::nullopt;
  const auto columns =
      Map(index->columns, [](const Attribute& column) { return QuoteIdentifier(column.name); });
  if (number != 0) return number > 0 && number <= std::ssize(columns) ? columns[number - 1] : "";
  const Relation& table = *objects.FindRelation(index->indexed_table);
  return Str("CREATE UNIQUE INDEX {} ON {} USING btree ({})", QuoteIdentifier(index->name),
             is_pretty ? ObjectText(objects, Kind::kRegClass, table.oid)
                       : QuoteIdentifier(table.schema) + "." + QuoteIdentifier(table.name),
             Join(columns));
}

MaybeText FunctionArguments(ObjectId oid) {
  const BuiltinFunction* function = FindBuiltinFunction(oid);
  if (function == nullptr) return std::nullopt;
  return Join(Map(function->parameters, sql::postgres::RegTypeText));
}

MaybeText FunctionResult(ObjectId oid) {
  const BuiltinFunction* function = FindBuiltinFunction(oid);
  if (function == nullptr) return std::nullopt;
  return sql::postgres::RegTypeText(function->result);
}

// The size of a table with hidden columns would tell of them.
std::optional<std::int64_t> RelationBytes(ObjectId oid) {
  const Relation* relation = InScope().FindRelation(oid);
  if (relation == nullptr) return std::nullopt;
  if (relation->indexed_table != 0) return 0;
  const auto& table = InScope().Opened(*relation).table;
  if (!table || table->hides_columns() || !table->input().snapshot) return std::nullopt;
  std::int64_t bytes = 0;
  for (const auto& file : table->input().snapshot->files()) bytes += file->size;
  return bytes;
}

constexpr auto kLookups = std::array{
    Scalar<LookUpObject>("catalog_object"),
    Scalar<LookUpText>("catalog_object_text"),
    Scalar<LookUpSchema>("catalog_schema"),
    Scalar<LookUpRole>("catalog_role"),
    Scalar<LookUpDatabase>("catalog_database"),
    Scalar<LookUpSetting>("catalog_setting"),
    Scalar<HasSchema>("catalog_has_schema"),
    Scalar<HasRelation>("catalog_has_relation"),
    Scalar<HasColumn>("catalog_has_column"),
    Scalar<HasColumnAt>("catalog_has_column_at"),
    Scalar<GrantsReading>("catalog_grants"),
    Scalar<RelationBytes>("catalog_bytes"),
    // These have the name and the parameters of a function of Postgres.
    Scalar<LookUpUser>("catalog_pg_get_userbyid"),
    Scalar<LookUpVisibility>("catalog_pg_table_is_visible"),
    Scalar<ConstraintDefinition>("catalog_pg_get_constraintdef"),
    Scalar<IndexDefinition>("catalog_pg_get_indexdef"),
    Scalar<FunctionArguments>("catalog_pg_get_function_arguments"),
    Scalar<FunctionArguments>("catalog_pg_get_function_identity_arguments"),
    Scalar<FunctionResult>("catalog_pg_get_function_result"),
};

}  // namespace

const sql::postgres::RuntimeFunction* FindLookup(std::string_view name) {
  const auto* found = std::ranges::find(kLookups, name, &sql::postgres::RuntimeFunction::name);
  return found != kLookups.end() ? found : nullptr;
}

LookupScope::LookupScope(LakeObjects& objects) { ScopedObjects() = &objects; }

LookupScope::~LookupScope() { ScopedObjects() = nullptr; }

}  // namespace lakekey::serve
