#include "format/text/column_sums.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "types/text/numbers.h"

namespace lakekey::format {
namespace {

std::optional<Figure> FigureOf(std::string_view text) {
  const auto number = types::ParseNumber(text);
  Figure figure;
  if (!number || !number->finite ||
      std::from_chars(text.data(), text.data() + text.size(), figure.value).ec != std::errc()) {
    return std::nullopt;
  }
  if (number->Scale() > 0) figure.step = std::pow(10.0, -number->Scale());
  return figure;
}

// "12 kg" and "EUR 12" without their units.
std::string_view WithoutUnit(std::string_view cell) {
  const std::size_t word = std::ranges::find_if_not(cell, IsLetter) - cell.begin();
  if (word <= 3 && cell.substr(word).starts_with(' ')) cell.remove_prefix(word);
  while (!cell.empty() && IsLetter(cell.back())) cell.remove_suffix(1);
  return Trim(cell);
}

}  // namespace

FigureReadings ReadFigure(std::string_view cell) {
  FigureReadings readings;
  if (std::ranges::all_of(cell, IsDigit)) {
    readings.fill(FigureOf(cell));
    return readings;
  }
  cell = WithoutUnit(cell);
  if (const auto plain = types::ToPlainNumber(cell, types::DecimalMark::kPoint))
    readings[0] = FigureOf(plain->text);
  if (const auto plain = types::ToPlainNumber(cell, types::DecimalMark::kComma))
    readings[1] = FigureOf(plain->text);
  return readings;
}

void ColumnSum::Add(const FigureReadings& figure) {
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    if (!figure[i]) continue;
    const auto [value, step] = *figure[i];
    Sum& sum = sums_[i];
    sum.sum += value;
    sum.magnitude += std::abs(value);
    if (step < 1) sum.rounding += step / 2;
    sum.min = std::min(sum.min, value);
    sum.max = std::max(sum.max, value);
    ++sum.count;
  }
}

ColumnSum::Match ColumnSum::Compare(const FigureReadings& total) const {
  Match best = Match::kNone;
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    if (total[i]) best = std::max(best, sums_[i].Compare(*total[i]));
  }
  return best;
}

ColumnSum::Match ColumnSum::Sum::Compare(const Figure& total) const {
  if (magnitude == 0) return total.value == 0 ? Match::kSummary : Match::kNone;
  // Whole numbers add up exactly. Others may each be rounded, but never by much of the total.
  double slack = 0;
  if (rounding > 0) {
    slack =
        std::min(rounding + (total.step / 2), std::abs(total.value) / 100) + (magnitude * 1e-12);
  }
  if (std::abs(sum - total.value) <= slack) {
    const bool counts_on = count > 1 && max - min + 1 == count && total.value == max + 1;
    return counts_on ? Match::kCounter : Match::kSum;
  }
  const bool is_mean = std::abs((sum / count) - total.value) <= total.step / 2;
  return is_mean || total.value == count ? Match::kSummary : Match::kNone;
}

}  // namespace lakekey::format
