#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lakekey::diff {

/// How far apart two values may be, and still count as equal.
struct Tolerance {
  enum class Kind : char { kAbsolute, kRelative, kTime };

  std::string column;  ///< Empty for every column of floats or decimals.
  Kind kind = Kind::kAbsolute;
  double amount = 0;   ///< A number, a share of the larger value, or seconds.
  std::string digits;  ///< An absolute amount as it was written.

  /// For two rounded numbers. Nothing if their rounding could decide it.
  std::optional<bool> Allows(double a, double b) const;
  /// For two numbers as text. Whatever is no finite number is within no tolerance.
  bool Allows(std::string_view a, std::string_view b) const;
};

/// Reads "0.01", "0.1%", "amount=0.01" or "seen_at=1s".
Tolerance ParseTolerance(const std::string& text);

}  // namespace lakekey::diff
