#include "base/distinct_sketch.h"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"
#include "base/packing.h"

namespace lakekey {
namespace {

constexpr int kMinPrecision = 7;
constexpr double kMinRsd = 0.001;

// The series of Ertl's estimator (2017) that stands in for the registers that are still zero.
double Sigma(double share) {
  double sum = share;
  for (double weight = 1; share > 0x1p-80; weight *= 2) {
    share *= share;
    sum += share * weight;
  }
  return sum;
}

}  // namespace

int DistinctSketch::PrecisionFor(double rsd) {
  if (std::isnan(rsd) || rsd < kMinRsd || rsd >= 1) {
    throw Error(ErrorKind::kUsage, Str("a relative standard error of {} is out of range", rsd),
                Str("give a share from {} to under 1, such as 0.05, or count exactly", kMinRsd));
  }
  // Spark's choice, which leaves a margin over the 1.04 of large sketches.
  return std::max(kMinPrecision, static_cast<int>(std::ceil(2 * std::log2(1.106 / rsd))));
}

void DistinctSketch::Keep(std::uint64_t hash) {
  hash = std::max<std::uint64_t>(hash, 1);
  if (slots_.empty()) slots_.resize(2);
  std::size_t at = hash & (slots_.size() - 1);
  for (; slots_[at] != 0; at = (at + 1) & (slots_.size() - 1)) {
    if (slots_[at] == hash) return;
  }
  slots_[at] = hash;
  if (++kept_ > (1U << precision_) / 8) {
    BecomeDense();
  } else if (std::size_t{kept_} * 2 > slots_.size()) {
    kept_ = 0;
    for (const std::uint64_t old :
         std::exchange(slots_, std::vector<std::uint64_t>(slots_.size() * 2))) {
      if (old != 0) Keep(old);
    }
  }
}

void DistinctSketch::BecomeDense() {
  registers_.resize(std::size_t{1} << precision_);
  for (const std::uint64_t hash : std::exchange(slots_, {})) {
    if (hash != 0) Raise(hash);
  }
}

void DistinctSketch::Merge(const DistinctSketch& other) {
  Require(precision_ == other.precision_, "merged sketches have one precision");
  for (const std::uint64_t hash : other.slots_) {
    if (hash != 0) Add(hash);
  }
  if (other.registers_.empty()) return;
  if (registers_.empty()) BecomeDense();
  std::ranges::transform(registers_, other.registers_, registers_.begin(),
                         [](std::uint8_t a, std::uint8_t b) { return std::max(a, b); });
}

// The estimator's term for full registers is left out: 64-bit hashes do not fill them.
std::int64_t DistinctSketch::Estimate() const {
  if (registers_.empty()) return kept_;
  std::array<std::int64_t, 66> histogram = {};
  for (const std::uint8_t value : registers_) ++histogram[value];
  const auto size = static_cast<double>(registers_.size());
  double sum = 0;
  for (std::size_t value = histogram.size() - 1; value > 0; --value) {
    sum = (sum + static_cast<double>(histogram[value])) / 2;
  }
  sum += size * Sigma(static_cast<double>(histogram[0]) / size);
  const double alpha = 1 / (2 * std::numbers::ln2) / (1 + (1.079 / size));
  return std::llround(alpha * size * size / sum);
}

std::string DistinctSketch::ToBytes() const {
  std::string bytes;
  PackText(bytes, std::string(registers_.begin(), registers_.end()));
  for (const std::uint64_t hash : slots_) {
    if (hash != 0) Pack(bytes, hash);
  }
  return bytes;
}

DistinctSketch DistinctSketch::FromBytes(int precision, std::string_view bytes) {
  DistinctSketch sketch(precision);
  Unpacker in(bytes);
  const std::string_view registers = in.Text();
  const auto is_too_high = [](unsigned char value) { return value > 64; };
  if (!registers.empty() && (registers.size() != std::size_t{1} << precision ||
                             std::ranges::any_of(registers, is_too_high))) {
    throw CorruptCache();
  }
  sketch.registers_.assign(registers.begin(), registers.end());
  while (!in.rest().empty()) sketch.Add(in.Next<std::uint64_t>());
  return sketch;
}

}  // namespace lakekey
