// A table that is yet to be made.

#pragma once

#include <mutex>
#include <optional>
#include <utility>

#include "iceberg/catalog_client.h"
#include "iceberg/definition.h"

namespace lakekey::iceberg {

/// This asks nothing of the catalog.
table::DefinitionPtr NewDefinition(ClientPtr client, const table::NewTable& table);

/// The field with the type that a table gives a new column.
FieldPtr AsColumn(const FieldPtr& field);

/// The client of such a table. Only the catalog can give it an id and a location, so its
/// definition has neither, and they are learned before the first file is written.
class NewTableClient final : public CatalogClient {
 public:
  explicit NewTableClient(ClientPtr client) : client_(std::move(client)) {}

  /// Null for the definition of a table that exists.
  static const NewTableClient* Of(const Definition& table);

  struct Reservation {
    MetadataPtr metadata;
    bool is_staged = false;  ///< No table is there until a commit creates it.
    bool is_rival = false;   ///< Another writer has made the table.
  };
  /// Asks the catalog, the first time.
  const Reservation& Reserve(const Definition& table) const;

  const std::string& name() const override { return client_->name(); }
  std::string Locate(std::string_view uri) const override { return client_->Locate(uri); }
  std::optional<LoadedTable> Load() const override { return client_->Load(); }
  std::optional<LoadedTable> Create(const std::string& body) const override {
    return client_->Create(body);
  }
  CommitReply Commit(const std::string& body) const override { return client_->Commit(body); }

 private:
  ClientPtr client_;
  mutable std::mutex mutex_;
  mutable std::optional<Reservation> reservation_;
};

/// The URI of a file, by its name relative to the table.
std::string UriIn(const Definition& table, std::string_view name);

}  // namespace lakekey::iceberg
