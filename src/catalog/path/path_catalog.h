#pragma once

#include <memory>

#include "catalog/catalog.h"
#include "catalog/folders.h"
#include "delta/snapshot.h"

namespace lakekey::catalog {

/// Tables that go by their folder, on a disk or in a store. They are Delta tables, which are
/// reached with the environment's credentials and committed to by put-if-absent.
class PathCatalog final : public Catalog {
 public:
  bool HasTable(const std::string& name) override { return delta::Log(name).Exists(); }

  table::SnapshotPtr Open(const std::string& name,
                          std::optional<table::SnapshotId> version) override {
    try {
      return delta::Snapshot::Open(std::make_shared<delta::Log>(name), version);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kNotFound && !HasTable(name)) RefuseIcebergFolder(name);
      throw;
    }
  }

  table::DefinitionPtr Define(const std::string& name, const table::NewTable& table) override {
    return delta::NewDefinition(std::make_shared<delta::Log>(name), table);
  }

  table::SnapshotPtr Import(const std::string& name, std::string_view bytes) override {
    return delta::Snapshot::Import(std::make_shared<delta::Log>(name), bytes);
  }
};

}  // namespace lakekey::catalog
