#pragma once

#include "apply/cdc_declaration.h"
#include "keys/kernel.h"

namespace lakekey::apply {

struct Overlaps {
  std::int64_t keys = 0;
  std::vector<keys::KeyRows> worst;
};

/// The keys of an SCD 2 table among whose `rows` a version is empty, runs backwards or reaches into
/// the next. Two current rows are such a case.
Overlaps FindOverlaps(const Context& context, const CdcDeclaration& declaration,
                      const types::RowSource& table, const RowSet& rows, std::size_t examples);

}  // namespace lakekey::apply
