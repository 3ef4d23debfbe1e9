#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "apps/server/pgwire/catalog/builtins.h"
#include "apps/server/pgwire/catalog/pg_catalog.h"
#include "lakekey/check.h"

namespace lakekey::serve {

inline constexpr const char* kCatalogSchema = "pg_catalog";
inline constexpr const char* kStandardSchema = "information_schema";

/// How much is known of the lake. Each level costs more than the last, and includes it.
enum class Detail : std::uint8_t { kNothing, kNames, kColumns, kKeys };

struct Attribute {
  std::string name;
  sql::postgres::Type type;
  bool is_required = false;
};

/// A table, or the index that stands for its key.
struct Relation {
  ObjectId oid = 0;
  std::string schema;
  std::string name;
  std::vector<Attribute> columns;
  ObjectId indexed_table = 0;  ///< Of an index.
  query::LakeEntry entry;
  std::shared_ptr<query::LakeTable> table;  ///< Null unless it has been opened.
};

struct TableConstraint {
  ObjectId oid = 0;
  std::string name;
  char kind = 'p';  ///< As in pg_constraint: p, u, f or n.
  ObjectId table = 0;
  std::vector<int> columns;  ///< From 0.
  ObjectId index = 0;        ///< Of a foreign key, the parent's.
  ObjectId parent = 0;
  std::vector<int> parent_columns;
};

/// The lake's schemas, tables and proven keys as Postgres's objects. It finds out only as much as
/// it is asked, and keeps that until Forget. It borrows its arguments.
class LakeObjects {
 public:
  LakeObjects(const Context& context, const query::Lake& lake, const Settings& settings,
              OpenTable open);

  void Forget();
  void Load(Detail detail);
  Detail detail() const { return detail_; }

  // What has been loaded:
  const std::map<std::string, ObjectId>& schemas() const { return schemas_; }
  const std::deque<Relation>& relations() const { return relations_; }
  const std::vector<TableConstraint>& constraints() const { return constraints_; }

  // These load what they need, and give null if there is no such object.
  const Relation* FindRelation(ObjectId oid);
  const Relation* FindRelation(const std::string& schema, const std::string& name);
  const TableConstraint* FindConstraint(ObjectId oid);
  std::optional<ObjectId> FindSchema(const std::string& name);
  /// The relation with its columns, if they can be read.
  const Relation& Opened(const Relation& relation);

  /// The schemas of the search path that exist.
  std::vector<std::string> SearchPath();
  /// Whether an index had this number when the keys were last proven.
  bool WasIndex(ObjectId oid) const;
  const Settings& settings() const { return settings_; }
  const std::string& user() const;
  /// Throws if there is no such setting, or gives nothing if `may_lack`.
  std::optional<std::string> Setting(const std::string& name, bool may_lack) const;

 private:
  void ListTables();
  void ProveKeys();
  void AddRequiredColumns(const Relation& table);
  void AddKey(const Relation& table);
  void AddReference(const Relation& child, const Reference& reference, const TableConstraint& key);
  void Add(Relation relation);
  ObjectId NewOid(const std::string& identity);
  void OrWarn(const Relation& table, const std::function<void()>& work) const;

  const Context& context_;
  const query::Lake& lake_;
  const Settings& settings_;
  OpenTable open_;

  Detail detail_ = Detail::kNothing;
  std::set<ObjectId> taken_;
  std::map<std::string, ObjectId> schemas_;
  std::deque<Relation> relations_;
  std::map<ObjectId, Relation*> by_oid_;
  std::map<std::pair<std::string, std::string>, Relation*> by_name_;
  std::set<ObjectId> opened_;
  std::vector<TableConstraint> constraints_;
  std::map<ObjectId, std::size_t> constraint_positions_;

  // The keys are proven again only when a table has changed.
  std::optional<std::vector<std::shared_ptr<query::LakeTable>>> proven_tables_;
  std::vector<TableConstraint> proven_;
};

}  // namespace lakekey::serve
