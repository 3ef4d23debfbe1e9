#pragma once

#include <vector>

#include "base/ranges.h"
#include "keys/grouper.h"

namespace lakekey::keys {

/// Each group's winner, where ties go by what `rank` gives for a row, and not by its number.
template <typename Rank>
std::vector<RowId> WinnersByRank(const Groups& groups, const Rank& rank, bool last_wins) {
  std::vector<RowId> winners = Map(groups.all(), &Group::winner);
  groups.ForEachRow([&](std::size_t group, RowId row, bool is_tied) {
    RowId& winner = winners[group];
    if (is_tied && row != winner && Beats(0, rank(row) > rank(winner), last_wins)) winner = row;
  });
  return winners;
}

}  // namespace lakekey::keys
