#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "base/context.h"
#include "table/snapshot.h"

namespace lakekey::table {

inline bool IsIdentity(const Field& column) {
  return column.origin == Field::Origin::kIdentity ||
         column.origin == Field::Origin::kIdentityOrGiven;
}

/// Throws kViolation if new rows give a value for a column that must generate all of its own.
void RequireGivenAllowed(const Definition& table, const Field& column, const arrow::Array& given);

/// Gives out the values of one identity column to one transaction. Threads may share it.
class IdentityValues {
 public:
  /// `base` is the version that gets the rows, or null. It borrows the context and the table.
  IdentityValues(const Context& context, const Definition& table, std::size_t column,
                 SnapshotPtr base);

  /// The values of new rows: those given, and a new one in place of each NULL.
  ArrayPtr Complete(const ArrayPtr& given);
  /// The change that commits the high-water mark, if that has moved.
  std::optional<ColumnOrigin> Advance() const;

 private:
  using Steps = __int128_t;  // Counts from the start, across the whole range of a long.

  Steps StepsPast(std::int64_t value) const;
  Steps ValueAt(Steps steps) const;
  void PassStoredValues();

  const Context& context_;
  const Definition& table_;
  std::size_t column_;
  const Field& field_;
  SnapshotPtr base_;
  mutable std::mutex mutex_;
  Steps next_;
  std::optional<Steps> first_made_;
  Steps last_made_ = 0;
};

}  // namespace lakekey::table
