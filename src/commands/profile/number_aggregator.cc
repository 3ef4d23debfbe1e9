#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type_traits.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "commands/profile/column.h"
#include "commands/profile/exact_aggregator.h"
#include "keys/float_bits.h"
#include "types/layout.h"

namespace lakekey::profile {
namespace {

constexpr int kSparkDigits = 38;

template <typename Value>
Cell CellOf(const TypePtr& type, Value value) {
  auto bytes = arrow::Buffer::FromVector(std::vector{value});
  return CellAt(*arrow::MakeArray(arrow::ArrayData::Make(type, 1, {nullptr, bytes}, 0)), 0);
}

arrow::Decimal256 ToDecimal(__int128 value) {
  return arrow::Decimal256(
      arrow::Decimal128(static_cast<std::int64_t>(value >> 64), static_cast<std::uint64_t>(value)));
}

// Spark's average of decimals has four more places, up to 38, and rounds halves away from zero.
Cell DecimalMean(const arrow::Decimal256& sum, std::int64_t count, int scale) {
  const int more = std::clamp(kSparkDigits - scale, 0, 4);
  const arrow::Decimal256 mean(sum.IncreaseScaleBy(more + 1) / arrow::Decimal256(count));
  return CellOf(arrow::decimal256(arrow::Decimal256Type::kMaxPrecision, scale + more),
                mean.ReduceScaleBy(1, true).native_endian_array());
}

// `Value` is how Arrow stores a value, and `Word` holds every value of the column's type.
template <typename Value, typename Word = std::uint64_t>
class NumberAggregator final : public ColumnAggregator {
 public:
  NumberAggregator(const ColumnJob& job, TypePtr type)
      : job_(job),
        type_(std::move(type)),
        is_decimal_(arrow::is_decimal(type_->id())),
        scale_(is_decimal_ ? static_cast<const arrow::DecimalType&>(*type_).scale() : 0),
        has_moments_((is_decimal_ || arrow::is_numeric(type_->id())) &&
                     (Wants(Statistic::kMean) || Wants(Statistic::kStddev))),
        workers_(job.context.threads(), {.sketch = DistinctSketch(job.statistics.precision)}),
        moments_(job.parts) {
    if (Wants(Statistic::kDistinct) || Wants(Statistic::kPercentile)) {
      exact_.emplace(job.context, job.rows);
    }
  }

  void Add(const ArrayPtr& values, std::size_t part, std::size_t worker) override {
    const ArrayPtr plain = types::PlainValues(values);
    // A block is small enough to stay in the CPU cache through all steps.
    constexpr std::int64_t kBlock = 4096;
    std::vector<Value> block;
    std::vector<Word> words;
    const auto* bytes = plain->data()->GetValues<char>(1, 0) + (plain->offset() * sizeof(Value));
    const std::uint8_t* valid = plain->null_count() == 0 ? nullptr : plain->null_bitmap_data();
    for (std::int64_t begin = 0; begin < plain->length(); begin += kBlock) {
      block.resize(std::min(kBlock, plain->length() - begin));
      std::memcpy(block.data(), bytes + (begin * sizeof(Value)), block.size() * sizeof(Value));
      if (valid != nullptr) {
        std::size_t kept = 0;
        for (std::size_t i = 0; i < block.size(); ++i) {
          block[kept] = block[i];
          kept += arrow::bit_util::GetBit(valid, plain->offset() + begin + i) ? 1 : 0;
        }
        block.resize(kept);
      }
      words.resize(block.size());
      std::ranges::transform(block, words.begin(), [](Value value) { return ToWord(value); });
      AddWords(words, worker);
      if (has_moments_) AddMoments(block, part, worker);
    }
  }

  ColumnStatistics Finish() override {
    Worker all{.sketch = DistinctSketch(job_.statistics.precision)};
    for (const Worker& worker : workers_) {
      all.count += worker.count;
      all.least = std::min(all.least, worker.least);
      all.most = std::max(all.most, worker.most);
      all.sum += worker.sum;
      all.sketch.Merge(worker.sketch);
    }
    if (all.count == 0) return {};
    ColumnStatistics found{.count = all.count,
                           .distinct = Wants(Statistic::kDistinct) ? exact_->CountDistinct() : 0,
                           .sketch = std::move(all.sketch),
                           .min = CellOf(type_, FromWord(all.least)),
                           .max = CellOf(type_, FromWord(all.most))};
    if (Wants(Statistic::kPercentile)) {
      for (const Word word :
           exact_->Select(job_.statistics.Ranks(all.count), all.count, all.least, all.most)) {
        found.percentiles.push_back(CellOf(type_, FromWord(word)));
      }
    }
    if (!has_moments_) return found;
    // Merge in the order of the parts, so that the rounding does not depend on the threads.
    Moments moments;
    for (const Moments& part : moments_) moments.Merge(part);
    found.mean = is_decimal_ && job_.decimal_means ? DecimalMean(all.sum, all.count, scale_)
                                                   : CellOf(arrow::float64(), moments.Mean());
    if (all.count > 1) found.stddev = CellOf(arrow::float64(), moments.Deviation());
    return found;
  }

 private:
  static constexpr bool kIsFloat = std::is_floating_point_v<Value>;
  static constexpr bool kIsSigned = Value(-1) < Value(0);
  static constexpr Word kSign = kIsSigned ? keys::kSignBit<Word> : 0;
  using Signed = std::conditional_t<sizeof(Word) == 8, std::int64_t, __int128>;
  // The cheapest type in which to compute with a value.
  using Narrow = std::conditional_t<kIsSigned && !kIsFloat, Signed, Value>;

  struct alignas(64) Worker {
    std::int64_t count = 0;
    Word least = ~Word{0};
    Word most = 0;
    arrow::Decimal256 sum;
    DistinctSketch sketch;
  };

  static Word ToWord(Value value) {
    if constexpr (kIsFloat) {
      return keys::SortableFloat(std::bit_cast<Word>(static_cast<double>(value)));
    } else {
      return static_cast<Word>(static_cast<Narrow>(value)) ^ kSign;
    }
  }

  static Value FromWord(Word word) {
    if constexpr (kIsFloat) {
      return static_cast<Value>(std::bit_cast<double>((word & kSign) != 0 ? word ^ kSign : ~word));
    } else {
      return static_cast<Value>(static_cast<Narrow>(word ^ kSign));
    }
  }

  bool Wants(Statistic::Kind kind) const { return job_.statistics.Has(kind); }

  void AddWords(std::span<const Word> words, std::size_t worker) {
    if (words.empty()) return;
    Worker& own = workers_[worker];
    Word least = own.least;
    Word most = own.most;
    for (const Word word : words) {
      least = std::min(least, word);
      most = std::max(most, word);
    }
    own.least = least;
    own.most = most;
    own.count += std::ssize(words);
    if (exact_) exact_->Add(worker, words);
    if (!Wants(Statistic::kApproxDistinct)) return;
    for (const Word word : words) own.sketch.Add(HashWord(word));
  }

  void AddMoments(std::span<const Value> values, std::size_t part, std::size_t worker) {
    std::vector<double> numbers(values.size());
    std::ranges::transform(values, numbers.begin(), [](Value value) {
      return static_cast<double>(static_cast<Narrow>(value));
    });
    if (is_decimal_) {
      const double unit = std::pow(10.0, scale_);
      for (double& number : numbers) number /= unit;
      __int128 sum = 0;
      for (const Value value : values) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here.
        const auto term = static_cast<__int128>(value);
        if (__int128 next = 0; __builtin_add_overflow(sum, term, &next)) {
          workers_[worker].sum += ToDecimal(std::exchange(sum, term));
        } else {
          sum = next;
        }
      }
      workers_[worker].sum += ToDecimal(sum);
    }
    moments_[part].Add(numbers);
  }

  ColumnJob job_;
  TypePtr type_;
  bool is_decimal_;
  int scale_;
  bool has_moments_;
  std::vector<Worker> workers_;
  std::vector<Moments> moments_;
  std::optional<ExactAggregator<Word>> exact_;
};

template <typename Value, typename Word = std::uint64_t>
std::unique_ptr<ColumnAggregator> Make(const ColumnJob& job, const TypePtr& type) {
  return std::make_unique<NumberAggregator<Value, Word>>(job, type);
}

}  // namespace

std::unique_ptr<ColumnAggregator> MakeNumberAggregator(const ColumnJob& job, const TypePtr& type) {
  using arrow::Type;
  const Type::type id = type->id();
  if (id == Type::FLOAT) return Make<float>(job, type);
  if (id == Type::DOUBLE) return Make<double>(job, type);
  if (!arrow::is_integer(id) && !arrow::is_decimal(id) && !arrow::is_temporal(id) &&
      id != Type::DURATION)
    return nullptr;
  const bool is_unsigned = arrow::is_unsigned_integer(id);
  switch (type->byte_width()) {
    case 1:
      return is_unsigned ? Make<std::uint8_t>(job, type) : Make<std::int8_t>(job, type);
    case 2:
      return is_unsigned ? Make<std::uint16_t>(job, type) : Make<std::int16_t>(job, type);
    case 4:
      return is_unsigned ? Make<std::uint32_t>(job, type) : Make<std::int32_t>(job, type);
    case 8:
      return is_unsigned ? Make<std::uint64_t>(job, type) : Make<std::int64_t>(job, type);
    case 16:
      return static_cast<const arrow::DecimalType&>(*type).precision() <= 18
                 ? Make<__int128>(job, type)
                 : Make<__int128, WideWord>(job, type);
    default:
      return nullptr;
  }
}

}  // namespace lakekey::profile
