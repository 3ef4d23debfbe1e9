// What a table asks of its catalog. The bodies are those of the REST catalog's API.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace lakekey::iceberg {

struct LoadedTable {
  std::string metadata_location;  ///< Empty for a table whose creation is only staged.
  std::string metadata;           ///< JSON.
};

struct CommitReply {
  enum class Outcome : std::uint8_t {
    kCommitted,
    kConflict,  ///< A requirement failed.
    kUnknown,   ///< It may have landed, or may still land.
  };

  Outcome outcome = Outcome::kUnknown;
  LoadedTable table;   ///< If it is committed.
  std::string reason;  ///< Otherwise.
};

/// One table of a catalog, which need not exist. Every method is thread-safe.
class CatalogClient {
 public:
  virtual ~CatalogClient() = default;

  /// As a path in storage, it stands for the table's location.
  virtual const std::string& name() const = 0;
  /// The path in storage of a URI in the metadata.
  virtual std::string Locate(std::string_view uri) const = 0;

  /// Nothing if there is no such table.
  virtual std::optional<LoadedTable> Load() const = 0;
  /// Stages the table's creation, or creates it where the catalog cannot stage. Either way name()
  /// then has a location. `body` is a CreateTableRequest without a name. Nothing if it exists.
  virtual std::optional<LoadedTable> Create(const std::string& body) const = 0;
  /// Sends requirements and updates, once. It throws only if nothing can have landed.
  virtual CommitReply Commit(const std::string& body) const = 0;
};
using ClientPtr = std::shared_ptr<const CatalogClient>;

}  // namespace lakekey::iceberg
