#include "catalog/unity/unity_catalog.h"

#include <chrono>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/text.h"
#include "catalog/unity/api.h"
#include "catalog/unity/sign_in.h"
#include "delta/snapshot.h"

namespace lakekey::catalog::unity {
namespace {

[[noreturn]] void ThrowNoTable(const Name& name) {
  std::vector<std::string> others;
  for (const Table& table : ListTables(name)) others.push_back(table.name.table);
  const auto nearest = NearestName(others, name.table);
  throw Error(ErrorKind::kNotFound, Str("the catalog has no table {}", name.url()),
              nearest ? Str("did you mean {}?", name.Sibling(*nearest).url())
                      : "check the name; to write a new table, first register it as an external "
                        "Delta table");
}

void RefuseIfUnwritable(const Table& table, ErrorKind kind) {
  if (table.why_unwritable.empty()) return;
  throw Error(kind, Str("cannot write to {}: {}", table.name.url(), table.why_unwritable),
              Msg("lakekey writes only external Delta tables; write the result to one with `-o`"));
}

// What the catalog last said of a name.
struct Entry {
  std::shared_ptr<const Table> table;
  std::shared_ptr<storage::VendedCredentials> vended;  // Null for a table on a disk.
  std::chrono::steady_clock::time_point asked_at;
};

// A name is looked up again on the way to a table's log, where a replaced table is noticed.
enum class Age : std::uint8_t { kAny, kRecent };

class UnityCatalog final : public NamedCatalog {
 public:
  std::string_view scheme() const override { return kScheme; }

  Error MalformedName() const override {
    return {ErrorKind::kUsage,
            "a name in Unity Catalog must look like uc://CATALOG.SCHEMA.TABLE, or "
            "uc://CATALOG.SCHEMA for a lake",
            "the host and the token belong in DATABRICKS_HOST and DATABRICKS_TOKEN"};
  }

  bool HasTable(const std::string& name) override {
    Require(ParseName(name), IsBareName(name) ? Age::kRecent : Age::kAny);
    return LogOf(name)->Exists();
  }

  table::SnapshotPtr Open(const std::string& name,
                          std::optional<table::SnapshotId> version) override {
    return delta::Snapshot::Open(LogOf(name), version);
  }

  table::DefinitionPtr Define(const std::string& name, const table::NewTable& table) override {
    return delta::NewDefinition(LogOf(name), table);
  }

  table::SnapshotPtr Import(const std::string& name, std::string_view bytes) override {
    return delta::Snapshot::Import(LogOf(name), bytes);
  }

  void RequireWritable(const std::string& name) override {
    RefuseIfUnwritable(*TableOf(name), ErrorKind::kUnsupported);
  }

  std::vector<Constraint> Constraints(const std::string& name) override {
    return TableOf(name)->constraints;
  }

  std::string PhysicalPath(const std::string& name) override {
    const std::string below = ParseName(name).below;
    return below.empty() ? TableOf(name)->location
                         : storage::JoinPath(TableOf(name)->location, below);
  }

  std::shared_ptr<storage::VendedCredentials> Authorize(const std::string& name,
                                                        storage::Access access) override {
    const Entry entry = Require(ParseName(name), Age::kAny);
    // As a read-only disk fails, so that the key index goes to the user's cache folder.
    if (access == storage::Access::kWrite) RefuseIfUnwritable(*entry.table, ErrorKind::kIo);
    if (entry.vended) entry.vended->Obtain(access);
    return entry.vended;
  }

  bool HasSchema(const Name& schema) override { return unity::HasSchema(schema); }

  std::vector<Name> ListTables(const Name& schema) override {
    std::vector<Name> names;
    for (const Table& table : unity::ListTables(schema)) names.push_back(table.name);
    return names;
  }

  std::optional<Name> LookUp(const Name& table) override {
    const std::optional<Entry> entry = Find(table, Age::kRecent);
    return entry ? std::optional(entry->table->name) : std::nullopt;
  }

  std::string NameOfPlace(const std::string& place, const Name& schema) override {
    const std::string key = Str("{}\n{}.{}\n{}", Identity(), schema.catalog, schema.schema, place);
    std::unique_lock lock(mutex_);
    std::string found = names_of_places_[key];
    lock.unlock();
    const auto is_there = [&](const Table& table) {
      return table.why_unreadable.empty() && storage::Canonical(table.location) == place;
    };
    if (storage::IsName(found)) {
      if (const auto entry = Find(ParseName(found), Age::kRecent); entry && is_there(*entry->table))
        return found;
    } else if (!found.empty()) {
      return found;
    }
    found = place;
    for (const Table& table : unity::ListTables(schema)) {
      if (is_there(table)) found = table.name.url();
    }
    lock.lock();
    return names_of_places_[key] = found;
  }

 private:
  // The log of a registered table, or of a table in a folder below one, such as cdc's state.
  class Log final : public delta::Log {
   public:
    Log(UnityCatalog& catalog, const std::string& name) : delta::Log(name), catalog_(catalog) {}

    bool IsCatalogManaged() const override {
      return IsBareName(table()) && catalog_.TableOf(table())->is_catalog_managed;
    }

    void RequireWritable() const override { catalog_.RequireWritable(table()); }

   private:
    std::optional<delta::RatifiedCommits> AskCatalog() const override {
      if (!IsBareName(table())) return std::nullopt;
      const Entry entry = catalog_.Require(ParseName(table()), Age::kRecent);
      return entry.table->is_catalog_managed ? std::optional(GetCommits(*entry.table))
                                             : std::nullopt;
    }

    UnityCatalog& catalog_;
  };

  delta::LogPtr LogOf(const std::string& name) { return std::make_shared<Log>(*this, name); }

  std::shared_ptr<const Table> TableOf(const std::string& name) {
    return Require(ParseName(name), Age::kAny).table;
  }

  std::optional<Entry> Find(const Name& name, Age age) {
    // One step of a command looks at a table several times.
    constexpr std::chrono::seconds kRecently(1);
    const std::string key = Identity() + '\n' + name.dotted();
    const std::scoped_lock lock(mutex_);
    const auto known = entries_.find(key);
    Entry entry = known != entries_.end() ? known->second : Entry();
    const std::shared_ptr<const Table> old = entry.table;
    if (old && (age == Age::kAny || std::chrono::steady_clock::now() < entry.asked_at + kRecently))
      return entry;
    const std::optional<Table> table = GetTable(name);
    if (!table) return std::nullopt;
    entry.table = std::make_shared<Table>(*table);
    entry.asked_at = std::chrono::steady_clock::now();
    // Credentials serve while the name stands for the same table.
    if (!old || old->id != table->id || old->location != table->location ||
        old->is_catalog_managed != table->is_catalog_managed) {
      const auto vend = [table](storage::Access access) { return GetCredentials(*table, access); };
      entry.vended = storage::IsRemote(table->location)
                         ? std::make_shared<storage::VendedCredentials>(vend)
                         : nullptr;
    }
    return entries_[key] = entry;
  }

  // Throws unless the name is that of a table which can be read.
  Entry Require(const Name& name, Age age) {
    if (name.table.empty()) {
      throw Error(ErrorKind::kUsage, Str("{} is a schema, which holds only tables", name.url()),
                  Msg("name one as {}.TABLE, or give the schema to `--lake`", name.url()));
    }
    const std::optional<Entry> entry = Find(name, age);
    if (!entry) ThrowNoTable(name);
    if (!entry->table->why_unreadable.empty()) {
      throw Error(ErrorKind::kUnsupported,
                  Str("cannot read {}: {}", name.url(), entry->table->why_unreadable),
                  "lakekey reads Delta and Parquet tables; copy the rows into one");
    }
    return *entry;
  }

  std::mutex mutex_;
  // By Identity and more, since the answers to one user must not serve another.
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> names_of_places_;
};

}  // namespace

std::unique_ptr<NamedCatalog> NewCatalog() { return std::make_unique<UnityCatalog>(); }

}  // namespace lakekey::catalog::unity
