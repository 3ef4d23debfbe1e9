#pragma once

#include <cstddef>
#include <vector>

#include "commands/diff/comparison.h"

namespace lakekey::diff {

/// A part of B, and the parts of A in which most of its keys seem to be.
struct Step {
  std::size_t after = 0;
  std::vector<std::size_t> before;
};

/// Finds, from a sample of the keys, whether long stretches of the two sides are in the same order,
/// as those of a copy are. If so, returns the steps of each thread. A part is in one thread's steps
/// at most. The result only decides how soon rows meet.
std::vector<std::vector<Step>> AlignParts(const Comparison& comparison, const Both<RowSet>& rows);

}  // namespace lakekey::diff
