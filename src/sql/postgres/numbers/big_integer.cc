#include "sql/postgres/numbers/big_integer.h"

#include <algorithm>
#include <bit>
#include <boost/multiprecision/cpp_int.hpp>
#include <charconv>
#include <utility>

namespace lakekey::sql::postgres {

struct BigInteger::Wide {
  // Without expression templates, which take long to compile.
  using Number = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>,
                                               boost::multiprecision::et_off>;

  static Number Of(const BigInteger& value) {
    return value.wide_ ? value.wide_->number : Number(value.small_);
  }

  static BigInteger Narrowed(Number value) {
    if (value.is_zero() || msb(abs(value)) < 127) return value.convert_to<__int128>();
    BigInteger result = value.sign();
    result.wide_ = std::make_shared<const Wide>(Wide{std::move(value)});
    return result;
  }

  Number number;
};

BigInteger BigInteger::Apply(char operation, const BigInteger& a, const BigInteger& b) {
  const Wide::Number left = Wide::Of(a);
  const Wide::Number right = Wide::Of(b);
  switch (operation) {
    case '+':
      return Wide::Narrowed(left + right);
    case '-':
      return Wide::Narrowed(left - right);
    case '*':
      return Wide::Narrowed(left * right);
    case '/':
      return Wide::Narrowed(left / right);
    default:
      return Wide::Narrowed(left % right);
  }
}

BigInteger BigInteger::WidePowerOfTen(int exponent) {
  const BigInteger half = PowerOfTen(exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * 10;
}

BigInteger BigInteger::FromDigits(std::string_view digits, int base) {
  constexpr std::size_t kDigitsInWord = 15;
  BigInteger value;
  while (!digits.empty()) {
    const std::string_view part = digits.substr(0, kDigitsInWord);
    digits.remove_prefix(part.size());
    std::int64_t word = 0;
    std::from_chars(part.begin(), part.end(), word, base);
    std::int64_t shift = 1;
    for (std::size_t i = 0; i < part.size(); ++i) shift *= base;
    value = (value * shift) + word;
  }
  return value;
}

int BigInteger::Digits() const {
  constexpr double kLog10Of2 = 0.30102999566398120;
  if (wide_) {
    const int least =
        static_cast<int>(static_cast<double>(msb(abs(wide_->number))) * kLog10Of2) + 1;
    return least + static_cast<int>(Abs() >= PowerOfTen(least));
  }
  const __int128 size = small_ < 0 ? -small_ : small_;
  const auto high = static_cast<std::uint64_t>(size >> 64);
  const int bits =
      high != 0 ? 64 + std::bit_width(high) : std::bit_width(static_cast<std::uint64_t>(size));
  const int least = (bits * 1233) >> 12;  // Times the logarithm of 2.
  return least + static_cast<int>(size >= kPowers[least]);
}

void BigInteger::AppendDigits(std::string& out) const {
  if (wide_) {
    out += abs(wide_->number).str();
    return;
  }
  constexpr int kLowDigits = 19;
  const __int128 size = small_ < 0 ? -small_ : small_;
  const auto high =
      static_cast<std::uint64_t>(size < kPowers[kLowDigits] ? 0 : size / kPowers[kLowDigits]);
  const auto low = static_cast<std::uint64_t>(size - (high * kPowers[kLowDigits]));
  std::array<char, 20> text{};
  if (high != 0)
    out.append(text.data(), std::to_chars(text.begin(), text.end(), high).ptr - text.data());
  const auto length = std::to_chars(text.begin(), text.end(), low).ptr - text.data();
  if (high != 0) out.append(kLowDigits - length, '0');
  out.append(text.data(), length);
}

BigInteger BigInteger::SquareRoot() const {
  if (Sign() == 0) return 0;
  // Newton's method, from above. The root of the upper half of the digits is a close start.
  const int dropped = Digits() / 4;
  BigInteger root =
      dropped == 0 ? 32
                   : ((*this / PowerOfTen(2 * dropped)).SquareRoot() + 1) * PowerOfTen(dropped);
  for (BigInteger next; (next = (root + (*this / root)) / 2) < root;) root = next;
  return root;
}

}  // namespace lakekey::sql::postgres
