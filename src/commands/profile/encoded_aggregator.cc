#include <arrow/array/array_binary.h>
#include <arrow/array/array_decimal.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_primitive.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>

#include <atomic>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/distinct_sketch.h"
#include "base/text.h"
#include "commands/profile/column.h"
#include "keys/grouper.h"
#include "keys/hash.h"
#include "types/layout.h"
#include "types/type_facts.h"

namespace lakekey::profile {
namespace {

// Parses as Spark casts text: Java's syntax, with a type suffix or in hexadecimal, and inf or nan.
std::optional<double> ParseDouble(std::string_view text) {
  const auto is_space = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  const double sign = text.starts_with('-') ? -1 : 1;
  const bool has_sign = text.starts_with('-') || text.starts_with('+');
  if (has_sign) text.remove_prefix(1);
  if (text.empty()) return std::nullopt;
  if (!IsDigit(text[0]) && text[0] != '.') {
    if (text.size() != 3 && text.size() != 8) return std::nullopt;
    if (EqualsIgnoreCase(text, "inf") || EqualsIgnoreCase(text, "infinity")) return sign * HUGE_VAL;
    if (has_sign ? text == "NaN" : EqualsIgnoreCase(text, "nan")) return std::nan("");
    return std::nullopt;
  }
  if ((text.back() | ' ') == 'd' || (text.back() | ' ') == 'f') text.remove_suffix(1);
  const bool is_hex = text.size() > 2 && text[0] == '0' && (text[1] | ' ') == 'x';
  if (is_hex && (text[2] == '-' || text.find_first_of("pP") == std::string_view::npos)) {
    return std::nullopt;
  }
  double value = 0;
  const auto [end, error] =
      std::from_chars(text.begin() + (is_hex ? 2 : 0), text.end(), value,
                      is_hex ? std::chars_format::hex : std::chars_format::general);
  if (end != text.end()) return std::nullopt;
  if (error == std::errc::result_out_of_range) {
    value = std::strtod(std::string(text).c_str(), nullptr);
  }
  return sign * value;
}

bool HasNumbers(const arrow::DataType& type) {
  return types::IsText(type) || type.id() == arrow::Type::DECIMAL256 ||
         type.id() == arrow::Type::HALF_FLOAT;
}

std::optional<double> NumberAt(const arrow::Array& array, std::int64_t i) {
  switch (array.type_id()) {
    case arrow::Type::STRING:
      return ParseDouble(static_cast<const arrow::StringArray&>(array).GetView(i));
    case arrow::Type::LARGE_STRING:
      return ParseDouble(static_cast<const arrow::LargeStringArray&>(array).GetView(i));
    case arrow::Type::STRING_VIEW:
      return ParseDouble(static_cast<const arrow::StringViewArray&>(array).GetView(i));
    case arrow::Type::DECIMAL256:
      return arrow::Decimal256(static_cast<const arrow::Decimal256Array&>(array).GetValue(i))
          .ToDouble(static_cast<const arrow::DecimalType&>(*array.type()).scale());
    default:
      return arrow::util::Float16::FromBits(
                 static_cast<const arrow::HalfFloatArray&>(array).Value(i))
          .ToDouble();
  }
}

// Values with their row counts, so that a dictionary's entries are processed only once.
struct ValueCounts {
  ArrayPtr values;
  std::vector<std::int64_t> rows;
};

ValueCounts CountValues(const ArrayPtr& array) {
  ValueCounts counts;
  if (array->type_id() == arrow::Type::DICTIONARY) {
    const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
    counts = {encoded.dictionary(), std::vector<std::int64_t>(encoded.dictionary()->length())};
    const bool has_nulls = encoded.null_count() > 0;
    for (std::int64_t i = 0; i < encoded.length(); ++i) {
      if (!has_nulls || encoded.IsValid(i)) ++counts.rows[encoded.GetValueIndex(i)];
    }
  } else {
    counts = {types::PlainValues(array), std::vector<std::int64_t>(array->length(), 1)};
  }
  if (counts.values->ComputeLogicalNullCount() > 0) {
    for (std::int64_t i = 0; i < counts.values->length(); ++i) {
      if (counts.values->IsNull(i)) counts.rows[i] = 0;
    }
  }
  return counts;
}

class EncodedAggregator final : public ColumnAggregator {
 public:
  EncodedAggregator(const ColumnJob& job, const TypePtr& type)
      : job_(job),
        has_order_(!arrow::is_nested(type->storage_id()) &&
                   (Wants(Statistic::kMin) || Wants(Statistic::kMax))),
        workers_(job.context.threads(), {.sketch = DistinctSketch(job.statistics.precision)}),
        of_numbers_(job.statistics) {
    if (Wants(Statistic::kDistinct)) grouper_.emplace(job.context, job.rows);
    std::erase_if(of_numbers_.list, [](const Statistic& statistic) {
      return statistic.kind != Statistic::kMean && statistic.kind != Statistic::kStddev &&
             statistic.kind != Statistic::kPercentile;
    });
    if (HasNumbers(*type) && !of_numbers_.list.empty()) {
      numbers_ =
          MakeNumberAggregator({job.context, of_numbers_, job.rows, job.parts}, arrow::float64());
    }
  }

  void Add(const ArrayPtr& values, std::size_t part, std::size_t worker) override {
    const ValueCounts counts = CountValues(values);
    for (const std::int64_t rows : counts.rows) workers_[worker].count += rows;
    if (numbers_) AddNumbers(counts, part, worker);
    if (has_order_ || grouper_ || Wants(Statistic::kApproxDistinct)) AddEncoded(counts, worker);
  }

  ColumnStatistics Finish() override {
    ColumnStatistics found = numbers_ ? numbers_->Finish() : ColumnStatistics();
    Worker all{.sketch = DistinctSketch(job_.statistics.precision)};
    for (const Worker& worker : workers_) {
      all.count += worker.count;
      all.sketch.Merge(worker.sketch);
      if (!worker.least.cell) continue;
      if (!all.least.cell || worker.least.bytes < all.least.bytes) all.least = worker.least;
      if (worker.most.bytes > all.most.bytes) all.most = worker.most;
    }
    std::atomic<std::int64_t> distinct = 0;
    if (grouper_) {
      grouper_->Resolve(true, [&](const keys::Groups& groups, std::size_t /*worker*/) {
        distinct += std::ssize(groups.all());
      });
    }
    found.count = all.count;
    found.distinct = distinct;
    found.sketch = std::move(all.sketch);
    found.min = all.least.cell;
    found.max = all.most.cell;
    return found;
  }

 private:
  struct Bound {
    std::string bytes;
    std::optional<Cell> cell;
  };
  struct alignas(64) Worker {
    std::int64_t count = 0;
    Bound least;
    Bound most;
    DistinctSketch sketch;
  };

  bool Wants(Statistic::Kind kind) const { return job_.statistics.Has(kind); }

  void AddNumbers(const ValueCounts& counts, std::size_t part, std::size_t worker) {
    std::vector<double> numbers;
    for (std::int64_t i = 0; i < counts.values->length(); ++i) {
      const auto number = counts.rows[i] > 0 ? NumberAt(*counts.values, i) : std::nullopt;
      if (number) numbers.insert(numbers.end(), counts.rows[i], *number);
    }
    if (numbers.empty()) return;
    numbers_->Add(
        std::make_shared<arrow::DoubleArray>(numbers.size(), arrow::Buffer::Wrap(numbers)), part,
        worker);
  }

  void AddEncoded(const ValueCounts& counts, std::size_t worker) {
    Worker& own = workers_[worker];
    const keys::EncodedRows encoded({&counts.values, 1}, counts.values->length());
    const bool has_sketch = Wants(Statistic::kApproxDistinct);
    std::int64_t least = -1;
    std::int64_t most = -1;
    for (std::int64_t i = 0; i < counts.values->length(); ++i) {
      if (counts.rows[i] == 0) continue;
      const std::string_view bytes = encoded[i];
      if (grouper_) grouper_->Add(worker, bytes, {}, 0);
      if (has_sketch) own.sketch.Add(keys::HashBytes(bytes));
      if (!has_order_) continue;
      if (least < 0 || bytes < encoded[least]) least = i;
      if (most < 0 || bytes > encoded[most]) most = i;
    }
    if (least < 0) return;
    if (!own.least.cell || encoded[least] < own.least.bytes) {
      own.least = {std::string(encoded[least]), CellAt(*counts.values, least)};
    }
    if (encoded[most] > own.most.bytes) {
      own.most = {std::string(encoded[most]), CellAt(*counts.values, most)};
    }
  }

  ColumnJob job_;
  bool has_order_;
  std::vector<Worker> workers_;
  std::optional<keys::Grouper> grouper_;
  Statistics of_numbers_;
  std::unique_ptr<ColumnAggregator> numbers_;
};

}  // namespace

std::unique_ptr<ColumnAggregator> MakeEncodedAggregator(const ColumnJob& job, const TypePtr& type) {
  return std::make_unique<EncodedAggregator>(job, type);
}

}  // namespace lakekey::profile
