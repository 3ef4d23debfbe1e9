#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "commands/diff/columns.h"

namespace lakekey::diff {

/// Where a comparison has got to. Threads may add to it.
class Changes {
 public:
  struct Update {
    RowId before = 0;
    std::vector<std::size_t> columns;  ///< Positions among the pairs.
  };

  Changes(Both<RowId> sizes, std::size_t columns, std::size_t examples);

  RowSet deleted;   ///< Rows of A.
  RowSet inserted;  ///< Rows of B.
  RowSet updated;   ///< Rows of B.

  /// `changed` has, for each pair, the positions in `rows` at which it changed, ascending.
  void AddUpdates(const std::vector<std::vector<std::int32_t>>& changed, RowIds rows,
                  const std::function<RowId(std::int32_t position)>& row_before);

  const std::vector<std::int64_t>& column_counts() const { return column_counts_; }
  /// The first few, by their rows in B.
  const std::map<RowId, Update>& first_updates() const { return first_updates_; }

 private:
  std::size_t examples_;
  std::mutex mutex_;
  std::vector<std::int64_t> column_counts_;
  std::map<RowId, Update> first_updates_;
};

/// What the steps of one diff share. It borrows its arguments.
class Comparison {
 public:
  /// A batch has a column for each pair, and last the numbers of its rows.
  using Visitor = std::function<void(const BatchPtr& batch)>;

  Comparison(const Context& context, const Both<io::Input>& inputs, const Columns& columns);

  const Context& context() const { return context_; }
  const Columns& columns() const { return columns_; }
  const keys::Projection& key(std::size_t side) const { return *keys_[side]; }
  const types::RowSource& source(std::size_t side) const { return key(side).source(); }
  const SchemaPtr& schema(std::size_t side) const { return schemas_[side]; }

  /// Visits the wanted rows of a part, in batches of at most kMaxBatchRows.
  void Read(std::size_t side, std::size_t part, const RowSet& wanted, const Visitor& visit) const;

  static constexpr int kBatchBits = 16;
  static constexpr std::int64_t kMaxBatchRows = 1 << kBatchBits;

 private:
  const Context& context_;
  const Columns& columns_;
  Both<std::unique_ptr<keys::Projection>> keys_;
  Both<std::unique_ptr<keys::Projection>> values_;
  Both<SchemaPtr> schemas_;
};

/// The last column of a Comparison's batch.
RowIds RowsOf(const BatchPtr& batch);

}  // namespace lakekey::diff
