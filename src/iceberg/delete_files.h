// Reads the three kinds of delete file.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "iceberg/definition.h"
#include "iceberg/manifest.h"
#include "table/row_bitmap.h"

namespace lakekey::iceberg {

/// The vector that `entry` locates in the Puffin file at `path`.
table::RowBitmap ReadDeletionVector(const std::string& path, const Entry& entry);

/// A vector, or a file of positions. One that serves several data files is read once for them all.
/// Threads may share it.
class PositionDeletes {
 public:
  explicit PositionDeletes(EntryPtr entry) : entry_(std::move(entry)) {}

  const EntryPtr& entry() const { return entry_; }
  table::RowBitmap RowsOf(const Definition& table, const Entry& data) const;

 private:
  using RowsByPath = std::map<std::string, table::RowBitmap, std::less<>>;

  RowsByPath Read(const std::string& path) const;

  EntryPtr entry_;
  mutable std::mutex mutex_;
  mutable std::optional<RowsByPath> rows_;
};

/// Equality delete files that have the same columns, merged so that a data file is read once for
/// them all. Threads may share it, once it has its files.
class EqualityDeletes {
 public:
  EqualityDeletes(DefinitionPtr definition, const Entry& first);
  ~EqualityDeletes();

  /// Each as Definition::ColumnWith gives it.
  const std::vector<table::Field>& columns() const { return columns_; }
  void Add(EntryPtr file) { files_.push_back(std::move(file)); }

  /// The files with a sequence number above `after` apply to `data`.
  void ApplyTo(EntryPtr data, std::int64_t after) { targets_.emplace(std::move(data), after); }

  /// The rows that they delete of a file that ApplyTo was given.
  table::RowBitmap RowsOf(const EntryPtr& data) const;

 private:
  class Index;
  /// Null if the keys do not fit beside those that are held already.
  std::shared_ptr<const Index> TryToLoad() const;
  void ResolveInPasses() const;
  table::RowBitmap Probe(const Index& index, const EntryPtr& data) const;

  DefinitionPtr definition_;
  std::vector<table::Field> columns_;
  std::vector<EntryPtr> files_;
  std::map<EntryPtr, std::int64_t> targets_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Index> index_;  // Until each target has been asked for.
  mutable std::size_t answers_ = 0;
  mutable std::map<EntryPtr, table::RowBitmap> resolved_;  // Of all targets, or none.
};

/// From now on, the process holds keys of equality deletes in at most a quarter of the context's
/// memory limit.
void LimitEqualityKeys(const Context& context);

/// The field at the bottom of one of EqualityDeletes::columns.
const table::Field& LeafOf(const table::Field& column);

}  // namespace lakekey::iceberg
