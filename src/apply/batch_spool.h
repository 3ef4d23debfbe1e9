#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "base/context.h"
#include "storage/spill_file.h"
#include "types/arrow_fwd.h"

namespace lakekey::apply {

/// Holds batches of one schema: in memory up to a budget, and then on disk. Threads may share it.
class BatchSpool {
 public:
  struct Held {
    BatchPtr batch;  ///< Null if it is on disk.
    std::int64_t offset = 0;
    std::size_t bytes = 0;
  };

  /// It borrows the context.
  BatchSpool(const Context& context, SchemaPtr schema, std::int64_t budget_bytes)
      : context_(context), schema_(std::move(schema)), room_bytes_(budget_bytes) {}

  const SchemaPtr& schema() const { return schema_; }
  Held Hold(BatchPtr batch);
  /// For a slice, which counts only with its share of the buffers.
  Held Hold(BatchPtr batch, std::int64_t size);
  BatchPtr Load(const Held& held) const;

 private:
  const Context& context_;
  SchemaPtr schema_;
  std::mutex mutex_;
  std::int64_t room_bytes_;
  std::unique_ptr<storage::SpillFile> file_;
};

}  // namespace lakekey::apply
