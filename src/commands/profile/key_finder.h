#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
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

/// Judges and finds keys among some rows. Samples only choose what to try: every count comes from
/// the kernel. It borrows the context, the source and the rows.
class KeyFinder {
 public:
  /// Finds the rows that repeat an earlier one in all of `columns`.
  KeyFinder(const Context& context, const types::RowSource& source, const RowSet& rows,
            std::vector<std::string> columns);

  std::int64_t identical_rows() const { return rows_.Count() - originals_.Count(); }
  /// The key is made of the columns, or of expressions over them.
  KeyProfile Judge(const std::vector<std::string>& key) const;
  CandidateKeys Search(const KeySearch& search) const;

 private:
  class Lattice;

  void ChooseColumns();
  void SampleColumns(const RowSet& rows);

  const Context& context_;
  const types::RowSource& source_;
  const RowSet& rows_;
  std::vector<std::string> columns_;
  RowSet originals_;                   ///< The rows without their identical copies.
  std::vector<std::string> eligible_;  ///< The columns that a candidate may have, likeliest first.
  std::vector<KeySample> samples_;     ///< Of each of those, among the originals.
};

/// Throws kUsage for a search that makes no sense.
void RequireValid(const KeySearch& search);

/// Whether a column is named as identifiers are, such as "id", "orderId" or "l_partkey".
bool LooksLikeIdentifier(std::string_view name);

}  // namespace lakekey::profile
