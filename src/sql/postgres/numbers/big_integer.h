#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace lakekey::sql::postgres {

/// An integer of any size. One that fits in 127 bits needs no memory of its own, and no call.
class BigInteger {
 public:
  BigInteger() = default;
  BigInteger(__int128 value) : small_(value) {  // NOLINT(google-explicit-constructor)
    if (value == kLowest) [[unlikely]] {
      *this = Apply('-', value + 1, 1);
    }
  }

  /// `digits` are all valid in `base`, which is 2, 8, 10 or 16.
  static BigInteger FromDigits(std::string_view digits, int base = 10);
  static BigInteger PowerOfTen(int exponent) {
    return exponent < std::ssize(kPowers) ? kPowers[exponent] : WidePowerOfTen(exponent);
  }

  bool is_small() const { return !wide_; }
  /// The value, if it is_small().
  __int128 small() const { return small_; }
  int Sign() const { return static_cast<int>(small_ > 0) - static_cast<int>(small_ < 0); }
  BigInteger Abs() const { return small_ < 0 ? -*this : *this; }
  /// How many decimal digits it has. Zero has none.
  int Digits() const;
  /// Appends the decimal digits, without a sign.
  void AppendDigits(std::string& out) const;
  /// Rounded down.
  BigInteger SquareRoot() const;

  friend BigInteger operator+(const BigInteger& a, const BigInteger& b) {
    __int128 sum = 0;
    return AreSmall(a, b) && !__builtin_add_overflow(a.small_, b.small_, &sum) ? sum
                                                                               : Apply('+', a, b);
  }
  friend BigInteger operator-(const BigInteger& a, const BigInteger& b) { return a + -b; }
  friend BigInteger operator-(const BigInteger& a) {
    return a.is_small() ? -a.small_ : Apply('-', 0, a);
  }
  friend BigInteger operator*(const BigInteger& a, const BigInteger& b) {
    __int128 product = 0;
    return AreSmall(a, b) && !__builtin_mul_overflow(a.small_, b.small_, &product)
               ? product
               : Apply('*', a, b);
  }
  /// These two round towards zero. `b` is not zero.
  friend BigInteger operator/(const BigInteger& a, const BigInteger& b) {
    return AreSmall(a, b) ? a.small_ / b.small_ : Apply('/', a, b);
  }
  friend BigInteger operator%(const BigInteger& a, const BigInteger& b) {
    return AreSmall(a, b) ? a.small_ % b.small_ : Apply('%', a, b);
  }
  friend std::strong_ordering operator<=>(const BigInteger& a, const BigInteger& b) {
    return AreSmall(a, b) ? a.small_ <=> b.small_ : (a - b).Sign() <=> 0;
  }
  friend bool operator==(const BigInteger& a, const BigInteger& b) { return (a <=> b) == 0; }

 private:
  struct Wide;

  static constexpr __int128 kLowest = static_cast<__int128>(1) << 127;
  static constexpr auto kPowers = [] {
    std::array<__int128, 39> powers{1};
    for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();

  static bool AreSmall(const BigInteger& a, const BigInteger& b) { return !a.wide_ && !b.wide_; }
  static BigInteger Apply(char operation, const BigInteger& a, const BigInteger& b);
  static BigInteger WidePowerOfTen(int exponent);

  __int128 small_ = 0;  ///< Only the sign, if there is `wide_`.
  std::shared_ptr<const Wide> wide_;
};

}  // namespace lakekey::sql::postgres
