#pragma once

#include <span>
#include <string>

#include "apps/stream/batch_builder.h"

namespace lakekey::stream {

/// The rows and records of one batch that go to the quarantine (the dead-letter table or file).
class QuarantineBatch {
 public:
  QuarantineBatch(const Context& context, const StreamOptions& options, const SchemaPtr& columns,
                  std::span<const Chunk> chunks, std::span<const types::RejectedRecord> malformed);

  bool empty() const { return batches_.empty(); }
  /// A quarantine file's current size. Truncating the file to it rolls these rows back.
  std::int64_t SizeBefore() const;
  void Store(const std::string& run) const;

  /// Rolls back the quarantined rows of a batch that was never committed. If their quarantine has
  /// moved, they are looked for in that of `options`.
  static void RollBack(const Context& context, const StreamOptions& options,
                       const Checkpoint::Pending& batch);

 private:
  const Context& context_;
  const StreamOptions& options_;
  SchemaPtr schema_;
  std::vector<std::pair<std::string, BatchPtr>> batches_;  // Each with its reason.
};

/// The rows of a chunk whose outcome is among `outcomes`.
Chunk FilterByOutcome(const Chunk& chunk, std::initializer_list<RowOutcome> outcomes);

/// Marks the rows that would break a further unique key of the output, which is a table or will be
/// one. Returns whether it has such a key.
bool MarkClashes(const Context& context, const StreamOptions& options, const SchemaPtr& columns,
                 std::span<Chunk> chunks);

}  // namespace lakekey::stream
