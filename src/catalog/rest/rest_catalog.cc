#include "catalog/rest/rest_catalog.h"

#include <arrow/util/uri.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/text.h"
#include "catalog/rest/remote_table.h"
#include "catalog/unity/sign_in.h"
#include "iceberg/home.h"
#include "iceberg/new_table.h"
#include "iceberg/snapshot.h"

namespace lakekey::catalog::rest {
namespace {

// Without the branch or tag, or a path below.
Name TableOf(const Name& name) { return name.Sibling(name.table.substr(0, name.table.find('@'))); }

std::string RefOf(const Name& name) {
  const std::size_t at = name.table.find('@');
  return at == std::string::npos ? iceberg::kMainBranch
                                 : arrow::util::UriUnescape(name.table.substr(at + 1));
}

// A server as one user knows it.
class Connection {
 public:
  template <typename... Args>
  explicit Connection(Args&&... args) : server_(std::forward<Args>(args)...) {}

  const Server& server() const { return server_; }

  RemoteTable& Table(const Name& name) {
    const Name table = TableOf(name);
    const std::scoped_lock lock(mutex_);
    return tables_.try_emplace(table.schema + '.' + table.table, server_, table).first->second;
  }

 private:
  Server server_;
  std::mutex mutex_;
  std::map<std::string, RemoteTable> tables_;
};

// The settings are read again before each request to the catalog, but not for each file.
enum class Recheck : std::uint8_t { kNo, kYes };

class RestCatalog : public IcebergCatalog {
 public:
  std::string_view scheme() const override { return kScheme; }

  Error MalformedName() const override {
    return {ErrorKind::kUsage,
            "an Iceberg name must look like iceberg://CATALOG.NAMESPACE.TABLE, or "
            "iceberg://CATALOG.NAMESPACE for a lake",
            "the catalog's URL and credentials belong in .pyiceberg.yaml"};
  }

  bool IsIceberg(const std::string& /*name*/) override { return true; }

  bool HasTable(const std::string& name) override {
    const Name parts = ParseTable(name);
    return parts.below.empty() && TableAt(parts, Recheck::kYes).Exists();
  }

  table::SnapshotPtr Open(const std::string& name,
                          std::optional<table::SnapshotId> version) override {
    const iceberg::HomePtr home = HomeOf(name);
    iceberg::MetadataPtr metadata;
    try {
      metadata = home->Load();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kNotFound) ThrowNoTable(TableOf(ParseName(name)));
      throw;
    }
    return iceberg::Snapshot::Open(home, std::move(metadata), version);
  }

  table::SnapshotPtr Find(const std::string& name) override {
    const iceberg::HomePtr home = HomeOf(name);
    const auto loaded = home->client()->Load();
    return loaded ? iceberg::Snapshot::Open(home, home->Adopt(*loaded)) : nullptr;
  }

  table::DefinitionPtr Define(const std::string& name, const table::NewTable& table) override {
    RequireWritable(name);
    return iceberg::NewDefinition(ClientOf(name), table);
  }

  table::SnapshotPtr Import(const std::string& name, std::string_view bytes) override {
    return iceberg::Snapshot::Import(HomeOf(name), bytes);
  }

  void RequireWritable(const std::string& name) override {
    const Name parts = ParseTable(name);
    if (!parts.below.empty()) {
      throw Error(ErrorKind::kUsage, Str("{} is inside an Iceberg table", name),
                  Str("name a table, as {}.TABLE", parts.Sibling("").url()));
    }
    if (RefOf(parts) == iceberg::kMainBranch) return;
    throw Error(ErrorKind::kUnsupported,
                Str("cannot write to {}: lakekey commits only to the main branch", name),
                Str("write to {}", TableOf(parts).url()));
  }

  std::string PhysicalPath(const std::string& name) override {
    const Name parts = ParseTable(name);
    return TableAt(parts, Recheck::kNo).PhysicalPath(parts.below);
  }

  std::shared_ptr<storage::VendedCredentials> Authorize(const std::string& name,
                                                        storage::Access access) override {
    const Name parts = ParseTable(name);
    RemoteTable& table = TableAt(parts, Recheck::kNo);
    return table.Authorize(table.PhysicalPath(parts.below), access);
  }

  // The name, and not the location, which a table has only once it is created.
  std::string Canonical(const std::string& name) override {
    Name parts = ParseName(name);
    std::string below = std::filesystem::path(parts.below).lexically_normal();
    if (below.starts_with("..") || IsOutside(below)) return storage::Canonical(PhysicalPath(name));
    parts.catalog = Lower(parts.catalog);
    if (RefOf(parts) == iceberg::kMainBranch) parts = TableOf(parts);
    if (below.ends_with('/')) below.pop_back();
    return below.empty() || below == "." ? parts.url() : storage::JoinPath(parts.url(), below);
  }

  bool HasSchema(const Name& schema) override {
    return Connect(schema.catalog, Recheck::kYes).server().FindNamespace(schema).has_value();
  }

  std::vector<Name> ListTables(const Name& schema) override {
    std::vector<Name> names;
    for (const std::string& table :
         Connect(schema.catalog, Recheck::kYes).server().ListTables(schema)) {
      if (IsPart(table)) names.push_back(schema.Sibling(table));
    }
    return names;
  }

  std::optional<Name> LookUp(const Name& table) override {
    return TableAt(table, Recheck::kYes).Exists() ? std::optional(table) : std::nullopt;
  }

 protected:
  struct Account {
    std::string identity;  // Differs between servers and between users. It is a secret.
    std::vector<std::string> uris;
    Settings settings;
  };

  virtual Account ReadAccount(const std::string& catalog) const {
    Account account{.settings = ReadSettings(catalog)};
    account.uris = {account.settings.at("uri")};
    for (const auto& [key, value] : account.settings)
      account.identity.append(key).append(1, '\0').append(value).append(1, '\0');
    return account;
  }

  virtual std::unique_ptr<SignIn> SignInTo(const std::string& catalog,
                                           const Settings& settings) const {
    return NewSignIn(catalog, settings);
  }

 private:
  class Client final : public iceberg::CatalogClient {
   public:
    Client(RestCatalog& catalog, const std::string& name)
        : catalog_(catalog), name_(name), parts_(ParseTable(name)) {}

    const std::string& name() const override { return name_; }

    std::string Locate(std::string_view uri) const override {
      std::string physical = iceberg::StoragePath(uri);
      const auto below = catalog_.TableAt(parts_, Recheck::kNo).Below(physical);
      if (!below) return physical;
      return below->empty() ? name_ : storage::JoinPath(name_, *below);
    }

    std::optional<iceberg::LoadedTable> Load() const override {
      if (!parts_.below.empty()) return std::nullopt;
      return catalog_.TableAt(parts_, Recheck::kYes).Load();
    }

    std::optional<iceberg::LoadedTable> Create(const std::string& body) const override {
      catalog_.RequireWritable(name_);
      return catalog_.TableAt(parts_, Recheck::kNo).Create(body);
    }

    iceberg::CommitReply Commit(const std::string& body) const override {
      catalog_.RequireWritable(name_);
      return catalog_.TableAt(parts_, Recheck::kNo).Commit(body);
    }

   private:
    RestCatalog& catalog_;
    std::string name_;
    Name parts_;
  };

  static Name ParseTable(const std::string& name) {
    Name parts = ParseName(name);
    if (!parts.table.empty()) return parts;
    throw Error(ErrorKind::kUsage, Str("{} is a namespace, which holds only tables", parts.url()),
                Msg("name one as {}.TABLE, or give the namespace to `--lake`", parts.url()));
  }

  iceberg::ClientPtr ClientOf(const std::string& name) {
    return std::make_shared<Client>(*this, name);
  }

  iceberg::HomePtr HomeOf(const std::string& name) {
    return std::make_shared<iceberg::Home>(ClientOf(name), RefOf(ParseName(name)));
  }

  RemoteTable& TableAt(const Name& name, Recheck recheck) {
    return Connect(name.catalog, recheck).Table(name);
  }

  Connection& Connect(const std::string& catalog, Recheck recheck) {
    std::unique_lock lock(mutex_);
    Connection*& current = current_[Lower(catalog)];
    if (current != nullptr && recheck == Recheck::kNo) return *current;
    lock.unlock();
    const Account account = ReadAccount(catalog);
    lock.lock();
    std::unique_ptr<Connection>& known = connections_[Lower(catalog) + '\0' + account.identity];
    if (!known) {
      // A slow server must not hold up the others.
      lock.unlock();
      auto made = std::make_unique<Connection>(catalog, account.uris, account.settings,
                                               SignInTo(catalog, account.settings));
      lock.lock();
      if (!known) known = std::move(made);
    }
    return *(current = known.get());
  }

  [[noreturn]] void ThrowNoTable(const Name& name) {
    std::vector<std::string> others;
    for (const Name& table : ListTables(name)) others.push_back(table.table);
    Message hint = "check the name";
    if (const auto nearest = NearestName(others, name.table)) {
      hint = Str("did you mean {}?", name.Sibling(*nearest).url());
    } else if (others.empty() && !HasSchema(name)) {
      hint = Str("check the name: it has no namespace {} either", name.schema);
    } else if (scheme() == kScheme && HasSchema(ParseLakeName(name.url()))) {
      hint = Msg("that is a namespace: name one of its tables, or give it to `--lake`");
    }
    throw Error(ErrorKind::kNotFound, Str("the catalog has no table {}", name.url()), hint);
  }

  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Connection>> connections_;
  std::map<std::string, Connection*> current_;  // By the catalog's name.
};

class UnityIceberg final : public RestCatalog {
 public:
  std::string_view scheme() const override { return "uc://"; }

 private:
  Account ReadAccount(const std::string& catalog) const override {
    // Databricks' older path only reads, and the open-source server has no other.
    const std::string root = unity::ServerUrl() + "/api/2.1/unity-catalog/iceberg";
    return {unity::Identity(), {root + "-rest", root}, {{"warehouse", catalog}}};
  }

  std::unique_ptr<SignIn> SignInTo(const std::string& /*catalog*/,
                                   const Settings& /*settings*/) const override {
    return NewUnitySignIn();
  }
};

}  // namespace

std::unique_ptr<NamedCatalog> NewCatalog() { return std::make_unique<RestCatalog>(); }

std::unique_ptr<NamedCatalog> NewUnityCatalog() { return std::make_unique<UnityIceberg>(); }

}  // namespace lakekey::catalog::rest
