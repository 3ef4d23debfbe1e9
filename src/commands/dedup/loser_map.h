#pragma once

#include "apply/dedup.h"
#include "apply/winners.h"

namespace lakekey::dedup {

/// The output of `--map`: each loser beside its winner, in the losers' order.
class LoserMap {
 public:
  /// Refuses a place that the command uses for something else. It borrows both.
  LoserMap(const Context& context, const DedupOptions& options);

  /// Before the losers go. A second call replaces what the first wrote. In place, a map that an
  /// interrupted run left is accepted, and one that a finished run left is not emptied.
  /// Returns the bytes written.
  std::int64_t Write(const io::Input& input, const apply::DedupPlan& plan,
                     const apply::Winners& winners);

 private:
  bool Exists() const;
  bool HasRowsOf(const io::Feed& feed) const;

  const Context& context_;
  const DedupOptions& options_;
  Output output_;
  bool is_written_ = false;
};

}  // namespace lakekey::dedup
