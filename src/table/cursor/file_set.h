// Recognises a table's content by its files, which works without the table's history.

#pragma once

#include <cstdint>

#include "table/snapshot.h"

namespace lakekey::table {

/// A hash of a set of files and their deleted rows. It does not depend on their order, so commits
/// can be applied to it and undone.
class FileSetHash {
 public:
  FileSetHash() = default;
  explicit FileSetHash(std::span<const FilePtr> files);

  void Undo(const Commit& commit);
  /// Never negative.
  std::int64_t value() const { return static_cast<std::int64_t>(sum_ >> 1); }

 private:
  std::uint64_t sum_ = 0;
};

inline std::int64_t HashFiles(const Snapshot& table) { return FileSetHash(table.files()).value(); }

}  // namespace lakekey::table
