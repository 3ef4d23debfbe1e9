#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "keys/kernel.h"
#include "lakekey/report.h"

// Turns the kernel's row numbers into things that a person can read.
namespace lakekey::apply {

Place PlaceOf(const types::RowSource& source, RowId row);

/// The values of some rows, given in any order.
std::map<RowId, std::vector<Cell>> ReadCells(const keys::Projection& columns,
                                             std::vector<RowId> rows);

std::vector<KeyExample> MakeExamples(const keys::Projection& key,
                                     std::span<const keys::KeyRows> worst);

/// "shop=s1, aisle=NULL", with long values cut.
std::string DescribeKey(std::span<const std::string> names, std::span<const Cell> values);

/// Lines for an error message, such as "id=7 is in 3 rows: a.csv line 2, line 5, line 9".
std::string DescribeExamples(std::span<const std::string> names,
                             std::span<const KeyExample> examples);

/// Throws kViolation for tied rows that differ.
[[noreturn]] void ThrowConflicts(const keys::Projection& key, const keys::Duplicates& duplicates,
                                 bool has_no_order);

void WarnOfNullLosers(const Context& context, const keys::Duplicates& duplicates);

/// Throws kViolation, naming the first row, if `null_keys` has any.
void RejectNullKeys(const keys::Projection& key, const RowSet& null_keys, const Message& hint);
[[noreturn]] void ThrowNullKeys(const keys::Projection& key, std::int64_t rows, RowId first,
                                const Message& hint);

}  // namespace lakekey::apply
