// A key's latest event gives its current row. An event that must become current although it is
// older, such as the surviving copy of a key, is therefore moved behind the latest. It keeps its
// own sequence as its origin, and it is the origin that a later event has to reach to become
// current.

#pragma once

#include <cstdint>
#include <span>

#include "apply/cdc/sequence_value.h"
#include "apply/cdc_declaration.h"

namespace lakekey::apply {

/// What a new event says beside its values.
enum class EventRole : std::uint8_t {
  kOrdinary,
  kRetraction,   ///< The source has lost this row, and still has the key.
  kReplacement,  ///< The row that takes its place, if the retracted row was the current one.
};

/// Returns the new events `arrived`, in their order of arrival, with those moved that must be.
/// `stored` has every stored event of their keys. Both have the hidden state's columns.
BatchPtr Resequence(const CdcDeclaration& declaration, const BatchPtr& stored,
                    const BatchPtr& arrived, std::span<const EventRole> roles);

/// The same for a resynchronisation, in which a key's new events replace all that it had. Those
/// that do not come after its stored events move to the first that does, or else to `now`.
BatchPtr ResequenceAll(const CdcDeclaration& declaration, const BatchPtr& stored,
                       const BatchPtr& arrived, const SequenceValue& now);

}  // namespace lakekey::apply
