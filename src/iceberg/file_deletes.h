// Which deletes apply to which data file.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "iceberg/delete_files.h"

namespace lakekey::iceberg {

/// The deletes of one data file, of which there is at least one. Threads may share it.
class FileDeletes {
 public:
  struct Sources {
    std::vector<EntryPtr> entries;
    std::vector<std::shared_ptr<const PositionDeletes>> positions;
    std::vector<std::shared_ptr<const EqualityDeletes>> equalities;
    std::uint64_t hash = 0;  ///< The sum of those of the entries.
  };

  explicit FileDeletes(Sources sources) : sources_(std::move(sources)) {}

  const std::vector<EntryPtr>& entries() const { return sources_.entries; }
  std::string Id() const;
  /// Read on the first call.
  const table::RowBitmap& Rows(const Definition& table, const EntryPtr& data) const;

 private:
  Sources sources_;
  mutable std::mutex mutex_;
  mutable std::optional<table::RowBitmap> rows_;
};
using DeletesPtr = std::shared_ptr<const FileDeletes>;

/// For each data file, those of a snapshot's `deletes` that apply to it, or null if none does.
std::vector<DeletesPtr> MatchDeletes(const DefinitionPtr& definition,
                                     std::span<const EntryPtr> data,
                                     std::span<const EntryPtr> deletes);

/// Gives data files the deletes that are known to apply to them. Those with the same ones share
/// what is read of them.
class KnownDeletes {
 public:
  explicit KnownDeletes(DefinitionPtr definition) : definition_(std::move(definition)) {}

  /// Null for no entries.
  DeletesPtr Make(const EntryPtr& data, std::vector<EntryPtr> entries);

 private:
  DefinitionPtr definition_;
  std::map<std::string, std::shared_ptr<const PositionDeletes>> positions_;  // By identity.
  std::map<std::uint64_t, std::shared_ptr<EqualityDeletes>> equalities_;     // By hash.
};

}  // namespace lakekey::iceberg
