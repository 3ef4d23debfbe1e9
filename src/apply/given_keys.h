#pragma once

#include <memory>
#include <string>
#include <vector>

#include "index/point_lookup.h"
#include "keys/projection.h"
#include "lakekey/keys.h"
#include "table/snapshot.h"

namespace lakekey::apply {

/// What KEYS are values of.
struct ChosenKey {
  std::vector<std::string> parts;  ///< Columns as the table spells them, or expressions.
  std::string where;               ///< Of a filtered unique key: only such rows have the key.
};

/// The parts that `named` gives, in that order, or else the table's declared key.
ChosenKey ChooseKey(const table::Definition& table, const std::vector<std::string>& named);

/// The KEYS of a command as rows in the key's types. A value that is none of its type is an error.
/// It borrows the context, and may be used with several versions of the table.
class GivenKeys {
 public:
  GivenKeys(const Context& context, const table::Snapshot& table, const Keys& keys);

  const ChosenKey& key() const { return key_; }
  /// Makes Find give the rows that fail the key's filter too.
  void IgnoreFilter() { key_.where.clear(); }
  /// One field for each part of the key.
  const keys::Projection& values() const { return *values_; }
  /// The rows of values(). A key may be in several.
  const RowSet& rows() const { return rows_; }

  /// The live rows that have these keys, numbered as in any TableSource of all of `table`.
  index::FoundKeys Find(const table::SnapshotPtr& table,
                        const index::MatchVisitor& visit = nullptr) const;

 private:
  const Context& context_;
  ChosenKey key_;
  bool matches_nulls_;
  std::shared_ptr<const types::RowSource> source_;
  std::vector<keys::Term> terms_;
  std::unique_ptr<keys::Projection> values_;
  RowSet rows_;
};

}  // namespace lakekey::apply
