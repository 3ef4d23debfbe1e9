#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lakekey {

/// Estimates how many distinct hashes it was given. While they are few it keeps them, and is small
/// and exact. Then it becomes a HyperLogLog of 2^precision bytes. The estimate depends only on the
/// set of hashes, not on their order or on how sketches were merged.
class DistinctSketch {
 public:
  /// The least precision whose relative standard error is within `rsd`. Throws kUsage unless that
  /// is at least 0.001 and under 1.
  static int PrecisionFor(double rsd);

  explicit DistinctSketch(int precision) : precision_(precision) {}

  int precision() const { return precision_; }
  /// The memory that it holds beside itself.
  std::size_t bytes() const { return (slots_.size() * sizeof(std::uint64_t)) + registers_.size(); }

  /// Every bit of the hash must be well mixed.
  void Add(std::uint64_t hash) {
    if (registers_.empty()) {
      Keep(hash);
    } else {
      Raise(hash);
    }
  }
  /// `other` has the same precision.
  void Merge(const DistinctSketch& other);
  std::int64_t Estimate() const;

  /// Serializes the sketch for a cache. The bytes hold only for one hash function.
  std::string ToBytes() const;
  /// Throws CorruptCache.
  static DistinctSketch FromBytes(int precision, std::string_view bytes);

 private:
  void Raise(std::uint64_t hash) {
    const std::uint64_t rest = (hash << precision_) | (std::uint64_t{1} << (precision_ - 1));
    std::uint8_t& held = registers_[hash >> (64 - precision_)];
    held = std::max(held, static_cast<std::uint8_t>(std::countl_zero(rest) + 1));
  }
  void Keep(std::uint64_t hash);
  void BecomeDense();

  std::vector<std::uint64_t> slots_;  ///< An open hash table, in which zero is an empty slot.
  std::vector<std::uint8_t> registers_;
  std::uint32_t kept_ = 0;
  int precision_;
};

/// The finaliser of SplitMix64: a bijection in which every input bit reaches every output bit.
inline std::uint64_t MixBits(std::uint64_t word) {
  word += 0x9e3779b97f4a7c15;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

}  // namespace lakekey
