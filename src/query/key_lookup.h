#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "query/model.h"

// Answers an equality or IN on a declared key from the key index.
namespace lakekey::query {

struct KeyLookup {
  std::shared_ptr<TableSubset> rows;  ///< Null if the index is of no use.
  std::int64_t keys = 0;
};

/// The rows of `table` that have the keys to which each of its uses is confined. `uses` has the
/// tests of each. Those still apply to the rows.
KeyLookup LookUpRows(Workspace& workspace, const Model& model, LakeTable& table,
                     std::span<const std::vector<Node>> uses);

}  // namespace lakekey::query
