#pragma once

// A total closes a CSV file, or a section of it that a repeated header ends. It has a label such as
// "Total", and figures that are the sums of the rows above.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "format/text/csv_header.h"

namespace lakekey::format {

/// A total is looked for among this many last rows, since notes and statistics may follow it.
inline constexpr std::int64_t kClosingRows = 6;

/// Whether some cell of a record is a label such as "Total" or "Sum of sales".
bool HasTotalLabel(const CsvSplitter& splitter, const CsvSplitter::Record& record);

struct TotalRows {
  std::vector<std::int64_t> offsets;  ///< Where the rows to leave out start, in order.
  Message warning;
};

/// Finds the totals, with their subtotals, if one closes a section at or after `from`, which is the
/// start of a record. It skips malformed records, and throws at a total that is doubtful.
TotalRows FindTotalRows(const PlainText& text, const CsvHeader& header, std::int64_t from,
                        std::optional<TotalRow> rule);

/// Whether a row's label is nothing but a word for a total, and a figure stands beside it.
bool LooksLikeTotal(const std::vector<std::string>& cells);

inline Message TotalRowHint() {
  return Msg("add `--total-row skip` to leave it out, or `--total-row keep` to read it as data");
}

}  // namespace lakekey::format
