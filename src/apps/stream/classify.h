#pragma once

#include <span>
#include <vector>

#include "apps/stream/intake.h"

namespace lakekey::stream {

/// The distinct keys of a batch, in the store's order, and the new times of those that changed.
struct Classified {
  std::vector<char> bytes;
  std::vector<std::string_view> keys;
  std::vector<Times> times;
};

/// Marks each row as new, duplicate or late, in order. A row without an event time gets `now`.
Classified ClassifyRows(const Context& context, const KeyStore& store, Ledger& ledger,
                        std::span<Piece> pieces, Instant now, bool emits_late);

}  // namespace lakekey::stream
