#pragma once

#include <cstdint>

namespace lakekey::keys {

template <typename Bits>
constexpr Bits kSignBit = static_cast<Bits>(Bits{1} << ((8 * sizeof(Bits)) - 1));

/// The bits of a half, float or double with -0 as 0, and every NaN as one value above infinity.
template <typename Bits>
constexpr Bits CanonicalFloat(Bits bits) {
  constexpr auto kMagnitude = static_cast<Bits>(~kSignBit<Bits>);
  constexpr int kShortFractionBits = sizeof(Bits) == 4 ? 23 : 10;
  constexpr int kFractionBits = sizeof(Bits) == 8 ? 52 : kShortFractionBits;
  constexpr auto kInfinity = static_cast<Bits>(kMagnitude >> kFractionBits << kFractionBits);
  const Bits magnitude = bits & kMagnitude;
  if (magnitude == 0) return 0;
  return magnitude > kInfinity ? kMagnitude : bits;
}

/// Maps the bits of a float to an unsigned integer that sorts as the canonical value does.
template <typename Bits>
constexpr Bits SortableFloat(Bits bits) {
  bits = CanonicalFloat(bits);
  return static_cast<Bits>((bits & kSignBit<Bits>) != 0 ? ~bits : bits | kSignBit<Bits>);
}

}  // namespace lakekey::keys
