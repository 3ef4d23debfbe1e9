// Resynchronisation: a table takes all rows of its source as the truth, whatever their sequence.

#pragma once

#include <optional>

#include "apply/cdc/appliers.h"

namespace lakekey::apply {

/// The greatest value of some hidden columns in the state, and in the rows that it is rebuilt from.
SequenceValue GreatestStored(Targets& targets, const std::vector<std::string>& columns);

class Resync {
 public:
  /// `is_shared` says that other sources have written the table too. It borrows its arguments.
  Resync(Targets& targets, const CdcOptions& options, bool is_shared);

  /// The number of the table's current keys, unless `--where` spares some of them.
  std::optional<std::int64_t> covered_keys() const { return covered_keys_; }
  /// What to add to a source's versions, so that `version` comes after every stored event. If the
  /// source `continues` the stored numbering, the latest of them may be of that very version.
  std::int64_t VersionOffset(std::int64_t version, bool continues) const;

  /// Deletes the keys that `events` lack, and has the appliers prefer `events` to what is stored.
  /// Must precede them.
  void Begin(const Events& events);

 private:
  void RequireFewDeletes(RowSet& missing) const;
  void DeleteFromHistory(const Events& events, RowSet missing);
  void DeleteFromLatest(const Events& events, const RowSet& missing);

  Targets& targets_;
  const Context& context_;
  const CdcOptions& options_;
  bool is_shared_;
  io::Input table_;
  RowSet current_;
  RowSet covered_;
  std::optional<std::int64_t> covered_keys_;
  SequenceValue greatest_;
};

}  // namespace lakekey::apply
