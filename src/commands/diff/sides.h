#pragma once

#include "commands/diff/columns.h"

namespace lakekey::diff {

struct Sides {
  Both<io::Input> inputs;
  bool are_versions = false;  ///< Of one table.
};

/// Each side takes those of the options for text that apply to it. An empty file or folder gets the
/// other side's columns.
Sides OpenSides(const Context& context, const DiffOptions& options);

}  // namespace lakekey::diff
