// Whether a commit to a table that was broken already makes it better or worse.

#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "index/key_index.h"

namespace lakekey::gate {

/// The rows that break one declaration in one version of a table, counted by their values.
class Faults {
 public:
  /// Throws kLimit if the values do not fit the memory limit.
  Faults(const Context& context, const types::RowSource& table,
         const std::vector<std::string>& parts, const RowSet& rows);
  /// The surplus rows of a key, and with `counts_nulls` those that have a NULL in it.
  static Faults OfKey(const Context& context, const index::KeyIndex& key, bool counts_nulls);

  std::int64_t rows() const { return rows_; }
  /// One row for each of a few values that have more faults than they had `before`.
  std::vector<RowId> WorseThan(const Faults& before) const;

 private:
  struct Value {
    std::int64_t rows = 0;
    RowId example = 0;
  };

  std::int64_t rows_;
  std::unordered_map<std::string, Value> values_;  // By their encoding.
};

}  // namespace lakekey::gate
