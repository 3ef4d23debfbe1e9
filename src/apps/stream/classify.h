#pragma once

#include <span>
#include <string>
#include <vector>

#include "apps/stream/intake.h"

namespace lakekey::stream {

/// The distinct keys of a batch, in the store's order, and the new times of those that changed.
struct Classified {
  std::vector<char> bytes;
  std::vector<std::string_view> keys;
  std::vector<Times> times;
};

/// Gives each row its outcome, in order. `now` is also the time of rows that have none.
Classified ClassifyRows(const Context& context, const KeyStore& store, Ledger& ledger,
                        std::span<Piece> pieces, Instant now, bool emits_late);

}  // namespace lakekey::stream
