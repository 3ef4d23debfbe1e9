#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/context.h"
#include "commands/profile/key_samples.h"
#include "lakekey/profile.h"
#include "types/row_source.h"

namespace lakekey::profile {

struct CandidateKeys {
  std::vector<KeyProfile> keys;
  bool complete = true;
};

/// Candidate key discovery (minimal unique column combinations). Samples only choose what to try:
/// every count is exact. The context, the source and the rows must outlive the finder.
class KeyFinder {
 public:
  /// Finds the rows that repeat an earlier one in all of `columns`.
  KeyFinder(const Context& context, const types::RowSource& source, const RowSet& rows,
            std::vector<std::string> columns);

  std::int64_t identical_rows() const { return rows_.Count() - distinct_rows_.Count(); }
  /// Counts the duplicates of a key, which is made of the columns or of expressions over them.
  KeyProfile Measure(const std::vector<std::string>& key) const;
  CandidateKeys Search(const KeySearch& search) const;

 private:
  class Lattice;

  void ChooseColumns();
  void SampleColumns(const RowSet& rows);

  const Context& context_;
  const types::RowSource& source_;
  const RowSet& rows_;
  std::vector<std::string> columns_;
  RowSet distinct_rows_;               ///< `rows_` without the identical copies.
  std::vector<std::string> eligible_;  ///< The columns that a candidate may have, likeliest first.
  std::vector<KeySample> samples_;     ///< One for each eligible column, over the distinct rows.
};

/// Throws kUsage for a search that makes no sense.
void RequireValid(const KeySearch& search);

}  // namespace lakekey::profile
