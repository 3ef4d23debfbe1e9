#pragma once

#include <memory>

#include "delta/definition.h"

namespace lakekey::delta {

/// The codec borrows the definition.
std::unique_ptr<table::FileCodec> NewFileCodec(const Definition& table);

}  // namespace lakekey::delta
