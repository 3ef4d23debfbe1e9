#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "keys/projection.h"

namespace lakekey::keys {

/// A computed column: a term over the source's other columns, or else the result of `make`.
struct Computed {
  Term term;
  std::function<ArrayPtr(RowIds rows)> make;
};

/// Returns `source` with columns added or replaced. `context` must outlive the result.
std::shared_ptr<const types::RowSource> WithColumns(const Context& context,
                                                    std::shared_ptr<const types::RowSource> source,
                                                    std::map<std::string, Computed> columns);

/// A column that repeats the one element of `value`.
Computed Constant(const ArrayPtr& value);
Computed Constant(std::int64_t value);
/// A boolean column that says whether each row is in `set`, which must outlive the column.
Computed Membership(const RowSet& set);

}  // namespace lakekey::keys
