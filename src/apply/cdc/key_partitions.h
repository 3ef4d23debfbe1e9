// Range partitioning: splits rows by key into shares that each fit in memory, reading them once.

#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "apply/batch_spool.h"
#include "keys/encoding.h"
#include "keys/projection.h"

namespace lakekey::apply {

/// The encoded keys at which a partition starts, ascending, so that each holds an equal share of
/// `rows` and every thread can work on one. `columns` are those that will be held.
std::vector<std::string> ChooseSplits(const Context& context, const keys::Projection& columns,
                                      const std::vector<std::string>& key, const RowSet& rows);

class KeyPartitions {
 public:
  /// It borrows all but the schema.
  KeyPartitions(const Context& context, const SchemaPtr& schema,
                const std::vector<std::string>& key, const std::vector<std::string>& splits);

  std::size_t size() const { return pieces_.size(); }
  void Add(const keys::Projection& columns, const RowSet& rows);
  void Add(const BatchPtr& batch, RowIds ids);

  struct Partition {
    BatchPtr rows;
    std::vector<RowId> ids;
  };
  /// Gives a partition away, with each key's rows in the order of their ids. Threads may take
  /// different ones at once.
  Partition Take(std::size_t partition);

 private:
  struct Piece {
    BatchSpool::Held rows;
    std::vector<RowId> ids;
  };

  keys::EncodedRows KeysOf(const arrow::RecordBatch& batch) const;

  const Context& context_;
  const std::vector<std::string>& key_;
  const std::vector<std::string>& splits_;
  BatchSpool spool_;
  std::mutex mutex_;
  std::vector<std::vector<Piece>> pieces_;
};

/// The rows that the partitions give, as one source in the order of the partitions.
class PartitionResults {
 public:
  PartitionResults(const Context& context, const SchemaPtr& schema, std::size_t partitions);

  /// Threads may add to different partitions at once.
  void Add(std::size_t partition, const BatchPtr& rows);
  /// The source borrows this object.
  std::shared_ptr<const types::RowSource> Open(const std::string& name) const;

 private:
  struct Part {
    BatchSpool::Held rows;
    std::int64_t count = 0;
  };

  BatchSpool spool_;
  std::vector<std::vector<Part>> parts_;
};

}  // namespace lakekey::apply
