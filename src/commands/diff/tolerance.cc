#include "commands/diff/tolerance.h"

#include <arrow/util/decimal.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace lakekey::diff {
namespace {

// With 38 digits on either side of the point, which holds every decimal of a table.
std::optional<arrow::Decimal256> ExactNumber(std::string_view text) {
  constexpr int kScale = 38;
  arrow::Decimal256 number;
  std::int32_t precision = 0;
  std::int32_t scale = 0;
  if (!arrow::Decimal256::FromString(text, &number, &precision, &scale).ok() || scale < 0 ||
      scale > kScale || precision - scale > kScale) {
    return std::nullopt;
  }
  return number.IncreaseScaleBy(kScale - scale);
}

}  // namespace

std::optional<bool> Tolerance::Allows(double a, double b) const {
  if (!std::isfinite(a) || !std::isfinite(b)) return false;
  const double larger = std::max(std::abs(a), std::abs(b));
  const double allowed = kind == Kind::kRelative ? amount * larger : amount;
  const double gap = std::abs(a - b);
  const double rounding = 16 * std::numeric_limits<double>::epsilon() * std::max(larger, allowed);
  return std::abs(gap - allowed) > rounding ? std::optional(gap < allowed) : std::nullopt;
}

bool Tolerance::Allows(std::string_view a, std::string_view b) const {
  const auto x = ParseWhole<double>(a);
  const auto y = ParseWhole<double>(b);
  if (!x || !y) return false;
  if (const auto verdict = Allows(*x, *y)) return *verdict;
  const double allowed =
      kind == Kind::kRelative ? amount * std::max(std::abs(*x), std::abs(*y)) : amount;
  // In doubles, 1.01 and 1.00 are more than 0.01 apart.
  const auto exact_x = ExactNumber(a);
  const auto exact_y = ExactNumber(b);
  const auto limit = ExactNumber(kind == Kind::kRelative ? Str("{:.14e}", allowed) : digits);
  if (!exact_x || !exact_y || !limit) return std::abs(*x - *y) <= allowed;
  return std::max(*exact_x, *exact_y) + -std::min(*exact_x, *exact_y) <= *limit;
}

Tolerance ParseTolerance(const std::string& text) {
  static const std::map<std::string_view, double> kSeconds = {
      {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  const std::size_t equals = text.rfind('=');
  Tolerance tolerance;
  if (equals != std::string::npos) tolerance.column = Unquote(Trim(text.substr(0, equals)));
  const std::string_view amount = Trim(std::string_view(text).substr(equals + 1));
  const char* end = amount.data() + amount.size();
  const auto parsed = std::from_chars(amount.data(), end, tolerance.amount);
  const std::string_view unit = Trim({parsed.ptr, end});
  const bool is_time = kSeconds.contains(unit) && !tolerance.column.empty();
  if (parsed.ec != std::errc() || !std::isfinite(tolerance.amount) || tolerance.amount < 0 ||
      !(unit.empty() || unit == "%" || is_time)) {
    throw Error(ErrorKind::kUsage, Str("\"{}\" is not a tolerance", text),
                "write it as 0.01, 0.1%, amount=0.01 or seen_at=500ms");
  }
  tolerance.digits = {amount.data(), parsed.ptr};
  if (unit.empty()) return tolerance;
  tolerance.kind = is_time ? Tolerance::Kind::kTime : Tolerance::Kind::kRelative;
  tolerance.amount *= is_time ? kSeconds.at(unit) : 0.01;
  return tolerance;
}

}  // namespace lakekey::diff
