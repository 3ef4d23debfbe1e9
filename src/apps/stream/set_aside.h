#pragma once

#include <span>
#include <string>

#include "apps/stream/intake.h"

namespace lakekey::stream {

/// The rows and records of one batch that go to the quarantine: a table, or a text file.
class SetAside {
 public:
  SetAside(const Context& context, const StreamOptions& options, const SchemaPtr& columns,
           std::span<const Piece> pieces, std::span<const Malformed> malformed);

  bool empty() const { return batches_.empty(); }
  /// The size that a file has now. Cutting it back to that withdraws these rows.
  std::int64_t SizeBefore() const;
  void Store(const std::string& run) const;

  /// Takes out what a batch that was never committed put in.
  static void Withdraw(const Context& context, const Checkpoint::Pending& batch);

 private:
  const Context& context_;
  const StreamOptions& options_;
  SchemaPtr schema_;
  std::vector<std::pair<const char*, BatchPtr>> batches_;  // Each with its reason.
};

/// The rows of a piece whose outcome is among `outcomes`.
Piece Only(const Piece& piece, std::initializer_list<RowOutcome> outcomes);

}  // namespace lakekey::stream
