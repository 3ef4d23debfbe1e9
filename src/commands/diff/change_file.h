#pragma once

#include "commands/diff/comparison.h"
#include "io/sink.h"

namespace lakekey::diff {

/// Writes B's inserted and updated rows and then A's deleted ones, with B's columns under A's names
/// and one that says which each row is. Returns the merge that applies them.
Message WriteChanges(const Comparison& comparison, const Both<io::Input>& inputs,
                     const Changes& changes, const DiffOptions& options, io::Sink& sink,
                     DiffReport& report);

}  // namespace lakekey::diff
