#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/row_set.h"
#include "keys/projection.h"

// Keys that fit one 64-bit word: integers, dates and times, of eight bytes or less in all. Two such
// keys are equal exactly when their words are, so they need neither a hash nor an encoding.
namespace lakekey::keys {

bool FitsWord(const arrow::Schema& key);

/// The word of each row, which is arbitrary where the key has a NULL. It may lie in `buffer`.
std::span<const std::int64_t> WordsOf(const arrow::RecordBatch& keys,
                                      std::vector<std::int64_t>& buffer);

using WordsVisitor =
    std::function<void(std::span<const std::int64_t> words, RowIds rows, std::size_t worker)>;

/// Visits the keys of `rows` in parallel. Those with a NULL go to `null_keys` instead.
void ForEachWord(const Projection& key, const RowSet& rows, std::string_view step,
                 RowSet& null_keys, const WordsVisitor& visit);

}  // namespace lakekey::keys
