#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "keys/projection.h"
#include "table/data_file.h"

namespace lakekey::apply {

/// One value of a sequence, with a part for each of its columns. The default is below all others.
class SequenceValue {
 public:
  SequenceValue() = default;
  SequenceValue(std::span<const ArrayPtr> columns, std::int64_t row);

  bool empty() const { return parts_.empty(); }
  const std::vector<table::ScalarPtr>& parts() const { return parts_; }
  /// The ascending key encoding.
  const std::string& bytes() const { return bytes_; }
  bool operator<(const SequenceValue& other) const { return bytes_ < other.bytes_; }
  /// The first part, unless it is NULL. It must be a whole number.
  std::optional<std::int64_t> AsInteger() const;

  /// A value just after this one: its last part that can grow does, by one unit of its type or by
  /// a suffix. If none can, this value.
  SequenceValue Successor() const;

 private:
  void Encode();

  std::vector<table::ScalarPtr> parts_;
  std::string bytes_;
};

/// The greatest value among `rows`. `parts_of` gives the sequence's columns for a batch of
/// `columns`; by default they are those themselves.
SequenceValue GreatestSequence(
    const keys::Projection& columns, const RowSet& rows,
    const std::function<std::vector<ArrayPtr>(const BatchPtr&)>& parts_of = {});

}  // namespace lakekey::apply
