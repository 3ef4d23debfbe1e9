#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "types/arrow_fwd.h"

// Schema evolution: the type that a stored column needs in order to take the values of another.
namespace lakekey::types {

/// How far a type may change. Each level includes those before it.
enum class Evolution : std::uint8_t {
  kFields,  ///< Structs gain fields, and an untyped field that has held only NULL gets a type.
  kWiden,   ///< Numbers widen, and dates become timestamps.
  kRetype,  ///< Any field that has held only NULL gets the new type.
};

/// Whether a stored field has held only NULL. The path is of Arrow's child numbers.
using HeldOnlyNull = std::function<bool(std::span<const int> path)>;

/// Whether a field is marked as untyped or has the null type, or is a list or a map of such values.
bool HasNoType(const arrow::Field& field);

/// `stored`, changed as far as `level` allows towards holding every value of `incoming`. Without
/// `is_empty`, every stored field is taken to have values.
FieldPtr Evolve(const FieldPtr& stored, const FieldPtr& incoming, Evolution level,
                const HeldOnlyNull& is_empty = {});

/// Answers from the untyped marks, for a caller that has evolved `stored` with every batch, so that
/// the marks are exact.
HeldOnlyNull EmptinessByMarks(const FieldPtr& stored);

/// Whether the field of `array` at such a path has a value.
bool HasValues(const ArrayPtr& array, std::span<const int> path);

}  // namespace lakekey::types
