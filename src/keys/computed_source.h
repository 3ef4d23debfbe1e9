#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "keys/projection.h"

namespace lakekey::keys {

/// A column that is added to a source: a term over its other columns, or else what `make` gives.
struct Computed {
  Term term;
  std::function<ArrayPtr(std::span<const RowId> rows)> make;
};

/// The source with more columns, or with some of its own replaced. It borrows the context.
std::shared_ptr<const types::RowSource> WithColumns(const Context& context,
                                                    std::shared_ptr<const types::RowSource> source,
                                                    std::map<std::string, Computed> columns);

/// `value`'s one element, for every row.
Computed Constant(const ArrayPtr& value);
Computed Constant(std::int64_t value);
/// Whether each row is in a set, which is borrowed.
Computed Membership(const RowSet& set);

}  // namespace lakekey::keys
