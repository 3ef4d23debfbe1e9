// The hidden state as a side table, which other engines may compact and expire. Its contents go by
// the number of the commit that wrote them, which a compaction keeps.

#pragma once

#include <cstdint>
#include <string>

#include "table/transaction.h"

namespace lakekey::apply {

/// What a table's progress records of a version of its state, wherever that is kept.
std::int64_t StateNumberOf(const table::SnapshotPtr& state);
/// A version with that number. kNotFound if there is none.
table::SnapshotPtr OpenStateNumber(const Context& context, const std::string& path,
                                   std::int64_t number);

/// Gives a staged change its number. The base stays until the next change, since the table may
/// never record this one.
void NumberState(table::Transaction& change);

}  // namespace lakekey::apply
