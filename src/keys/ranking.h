#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "keys/encoding.h"
#include "keys/projection.h"
#include "lakekey/rule.h"

namespace lakekey::keys {

/// A rule's preference and order, as bytes of which the least wins.
class Ranking {
 public:
  explicit Ranking(const Rule& rule);

  bool empty() const { return terms_.empty(); }
  /// What to read for Encode.
  const std::vector<Term>& terms() const { return terms_; }

  /// Checks the fields that terms() gave, and reads the preferred values as their type.
  void Bind(std::span<const FieldPtr> fields);
  /// Threads may call it at once. An empty ranking encodes no rows.
  EncodedRows Encode(std::span<const ArrayPtr> values, std::int64_t rows) const;
  /// All that decides the bytes of Encode, apart from the terms and their types.
  std::string DescribeDirections() const;

  /// Warns of preferred values that Encode never met, since a misspelt one changes the winners.
  void WarnOfUnmetPreferences(const Context& context) const;

 private:
  std::vector<Term> terms_;
  std::vector<Direction> directions_;
  std::vector<std::string> preferred_;
  EncodedRows preferred_bytes_;
  mutable std::vector<std::atomic<bool>> preferred_met_;
};

/// Throws kUsage if one of the fields cannot serve as a key or an order, which `role` names.
void RequireComparable(std::span<const FieldPtr> fields, std::string_view role);

}  // namespace lakekey::keys
