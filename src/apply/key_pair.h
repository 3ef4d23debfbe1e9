#pragma once

#include <vector>

#include "io/input.h"
#include "keys/projection.h"
#include "lakekey/check.h"

namespace lakekey::apply {

/// The two sides of a reference, in types under which their encodings can be compared.
struct KeyPair {
  std::vector<keys::Term> child;
  std::vector<keys::Term> parent;
};

/// Text meets text as written, and text that meets a typed column is read as that type. Throws
/// kUsage for columns that have no type in common.
KeyPair PairKeys(const Context& context, const io::Input& child, const io::Input& parent,
                 const Reference& reference);

}  // namespace lakekey::apply
