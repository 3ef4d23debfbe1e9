#include "sql/duckdb/approx_distinct.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <cmath>
#include <new>
#include <vector>

#include "base/distinct_sketch.h"
#include "base/error.h"
#include "base/packing.h"
#include "sql/duckdb/approx_distinct_state.h"
#include "sql/duckdb/duckdb_api.h"

namespace lakekey::sql {
namespace {

constexpr double kDefaultRsd = 0.05;
constexpr Index kPrefetchStates = 16;

// The values of DUCKDB_TYPE, in order.
// clang-format off
enum TypeId : std::uint8_t {
  kBoolean = 1, kTinyint, kSmallint, kInteger, kBigint, kUtinyint, kUsmallint, kUinteger, kUbigint,
  kFloat, kDouble, kTimestamp, kDate, kTime, kInterval, kHugeint, kVarchar, kBlob, kDecimal,
  kTimestampS, kTimestampMs, kTimestampNs, kEnum, kList, kStruct, kMap, kUuid, kUnion, kBit,
  kTimeTz, kTimestampTz, kUhugeint, kArray, kAny, kBignum, kSqlNull, kTimeNs = 39,
};

// 0 unless equal values of the type have equal bytes.
std::size_t WidthOf(int id) {
  switch (id) {
    case kBoolean: case kTinyint: case kUtinyint:
      return 1;
    case kSmallint: case kUsmallint:
      return 2;
    case kInteger: case kUinteger: case kDate: case kSqlNull:
      return 4;
    case kBigint: case kUbigint: case kTime: case kTimeTz: case kTimeNs: case kTimestamp:
    case kTimestampS: case kTimestampMs: case kTimestampNs: case kTimestampTz:
      return 8;
    case kHugeint: case kUhugeint: case kUuid:
      return 16;
    default:
      return 0;
  }
}
// clang-format on

struct Interval {
  std::int32_t months, days;
  std::int64_t micros;
};

struct ListEntry {
  Index offset, length;
};

struct LongText {
  std::uint64_t length_and_prefix;
  const char* bytes;
};

// Up to 12 bytes follow the length in place. Longer text has a pointer in the second word.
std::uint64_t HashString(const char* entry) {
  const auto length = Load<std::uint32_t>(entry);
  return XXH3_64bits(length <= 12 ? entry + 4 : Load<LongText>(entry).bytes, length);
}

std::uint64_t HashDouble(double value) {
  if (value == 0) return MixBits(0);
  return MixBits(std::isnan(value) ? UINT64_MAX : std::bit_cast<std::uint64_t>(value));
}

// In comparisons a month is 30 days.
std::uint64_t HashInterval(Interval value) {
  constexpr __int128 kDayMicros = 86'400'000'000;
  const __int128 micros =
      (((__int128{value.months} * 30) + value.days) * kDayMicros) + value.micros;
  return XXH3_64bits(&micros, sizeof(micros));
}

/// `validity` is a vector's mask, which is null if no value is NULL.
bool IsValid(const std::uint64_t* validity, Index row) {
  return validity == nullptr || ((validity[row / 64] >> (row % 64)) & 1) != 0;
}

/// Well-mixed hashes of the values in a flat vector of DuckDB's, which it borrows. Values that
/// DISTINCT takes for one have one hash, unless only a collation makes them equal.
class VectorHash {
 public:
  /// Throws SqlError for a type whose layout is not known here.
  explicit VectorHash(Handle vector)
      : data_(static_cast<const char*>(DUCKDB(vector_get_data)(vector))),
        validity_(DUCKDB(vector_get_validity)(vector)) {
    const Owned type(DUCKDB(vector_get_column_type)(vector), {DUCKDB(destroy_logical_type)});
    id_ = DUCKDB(get_type_id)(type.get());
    if (id_ == kDecimal) id_ = DUCKDB(decimal_internal_type)(type.get());
    if (id_ == kEnum) id_ = DUCKDB(enum_internal_type)(type.get());
    if (id_ == kBlob || id_ == kBit || id_ == kBignum) id_ = kVarchar;
    width_ = WidthOf(id_);
    if (id_ == kList || id_ == kMap) {
      children_.emplace_back(DUCKDB(list_vector_get_child)(vector));
    } else if (id_ == kArray) {
      elements_ = DUCKDB(array_type_array_size)(type.get());
      children_.emplace_back(DUCKDB(array_vector_get_child)(vector));
    } else if (id_ == kStruct || id_ == kUnion) {
      for (Index i = 0; i < DUCKDB(struct_type_child_count)(type.get()); ++i) {
        children_.emplace_back(DUCKDB(struct_vector_get_child)(vector, i));
      }
    } else if (width_ == 0 && id_ != kFloat && id_ != kDouble && id_ != kInterval &&
               id_ != kVarchar) {
      throw SqlError("it cannot take this type", "cast the value to VARCHAR");
    }
  }

  bool IsNull(Index row) const { return !IsValid(validity_, row); }
  /// The hash of a row that is not NULL.
  std::uint64_t At(Index row) const {
    return width_ == 8 ? MixBits(Get<std::uint64_t>(row)) : OfAnyType(row);
  }

 private:
  template <typename T>
  T Get(Index row) const {
    return Load<T>(data_ + (row * sizeof(T)));
  }

  std::uint64_t Extend(std::uint64_t hash, Index row) const {
    return MixBits(MixBits(hash) ^ (IsNull(row) ? 0 : At(row)));
  }

  std::uint64_t OfAnyType(Index row) const {
    if (width_ == 4) return MixBits(Get<std::uint32_t>(row));
    if (width_ > 0) return XXH3_64bits(data_ + (row * width_), width_);
    if (id_ == kVarchar) return HashString(data_ + (row * 16));
    if (id_ == kFloat) return HashDouble(Get<float>(row));
    if (id_ == kDouble) return HashDouble(Get<double>(row));
    if (id_ == kInterval) return HashInterval(Get<Interval>(row));
    std::uint64_t hash = 1;
    if (id_ == kStruct || id_ == kUnion) {
      for (const VectorHash& child : children_) hash = child.Extend(hash, row);
    } else {
      const auto [offset, length] =
          id_ == kArray ? ListEntry{row * elements_, elements_} : Get<ListEntry>(row);
      for (Index i = 0; i < length; ++i) hash = children_.front().Extend(hash, offset + i);
    }
    return MixBits(hash);
  }

  int id_ = 0;             ///< A TypeId with the same layout as the vector's.
  std::size_t width_ = 0;  ///< WidthOf(id_)
  Index elements_ = 0;     ///< In each value of a kArray.
  const char* data_;
  const std::uint64_t* validity_;
  std::vector<VectorHash> children_;
};

SketchState& StateAt(Handle state) { return *static_cast<SketchState*>(state); }

SketchBudget& BudgetOf(Handle info) {
  return *static_cast<SketchBudget*>(DUCKDB(aggregate_function_get_extra_info)(info));
}

// No exception may pass through the C API.
template <typename Step>
void Guard(Handle info, Step step) {
  std::string problem;
  try {
    step();
    return;
  } catch (const Error& error) {
    problem = error.hint().empty() ? error.what() : Str("{}; {}", error.what(), error.hint());
  } catch (const std::exception& error) {
    problem = error.what();
  }
  DUCKDB(aggregate_function_set_error)(info, ("approx_count_distinct: " + problem).c_str());
}

void Update(Handle info, Handle input, Handle* states) {
  Guard(info, [&] {
    SketchCharges charges(BudgetOf(info));
    const Index rows = DUCKDB(data_chunk_get_size)(input);
    const VectorHash values(DUCKDB(data_chunk_get_vector)(input, 0));
    const double* rsds = nullptr;
    const std::uint64_t* rsd_validity = nullptr;
    if (DUCKDB(data_chunk_get_column_count)(input) > 1) {
      Handle vector = DUCKDB(data_chunk_get_vector)(input, 1);
      rsds = static_cast<const double*>(DUCKDB(vector_get_data)(vector));
      rsd_validity = DUCKDB(vector_get_validity)(vector);
    }
    double rsd = kDefaultRsd;
    SketchAccuracy accuracy(rsd);
    for (Index row = 0; row < rows; ++row) {
      if (row + kPrefetchStates < rows) SketchState::Prefetch(states[row + kPrefetchStates]);
      if (!IsValid(rsd_validity, row)) throw SqlError("rsd cannot be NULL");
      if (rsds != nullptr && rsds[row] != rsd) {
        rsd = rsds[row];
        accuracy = SketchAccuracy(rsd);
      }
      if (!values.IsNull(row)) StateAt(states[row]).Add(values.At(row), accuracy, charges);
    }
    charges.Settle();
  });
}

void Combine(Handle info, Handle* sources, Handle* targets, Index count) {
  Guard(info, [&] {
    SketchCharges charges(BudgetOf(info));
    for (Index i = 0; i < count; ++i) {
      if (i + kPrefetchStates < count) SketchState::Prefetch(targets[i + kPrefetchStates]);
      StateAt(targets[i]).Merge(StateAt(sources[i]), charges);
    }
    charges.Settle();
  });
}

void Finalize(Handle /*info*/, Handle* states, Handle result, Index count, Index offset) {
  auto* estimates = static_cast<std::int64_t*>(DUCKDB(vector_get_data)(result));
  for (Index i = 0; i < count; ++i) estimates[offset + i] = StateAt(states[i]).Estimate();
}

void Destroy(Handle* states, Index count) {
  for (Index i = 0; i < count; ++i) StateAt(states[i]).Clear();
}

}  // namespace

void RegisterApproxDistinct(Connection& connection, std::int64_t memory_limit_bytes) {
  constexpr const char* kName = "lakekey_approx_count_distinct";
  const Owned set(DUCKDB(create_aggregate_function_set)(kName),
                  {DUCKDB(destroy_aggregate_function_set)});
  for (const bool takes_rsd : {false, true}) {
    const Owned owned(DUCKDB(create_aggregate_function)(), {DUCKDB(destroy_aggregate_function)});
    Handle function = owned.get();
    DUCKDB(aggregate_function_set_name)(function, kName);
    DUCKDB(aggregate_function_add_parameter)(function, LogicalType(kAny).get());
    if (takes_rsd) DUCKDB(aggregate_function_add_parameter)(function, LogicalType(kDouble).get());
    DUCKDB(aggregate_function_set_return_type)(function, LogicalType(kBigint).get());
    // Or else a NULL argument would make the result NULL, where counts give 0.
    DUCKDB(aggregate_function_set_special_handling)(function);
    DUCKDB(aggregate_function_set_functions)(
        function, [](Handle) -> Index { return sizeof(SketchState); },
        [](Handle, Handle state) { new (state) SketchState; }, Update, Combine, Finalize);
    DUCKDB(aggregate_function_set_destructor)(function, Destroy);
    DUCKDB(aggregate_function_set_extra_info)(
        function, new SketchBudget{memory_limit_bytes},
        [](void* budget) { delete static_cast<SketchBudget*>(budget); });
    Require(DUCKDB(add_aggregate_function_to_set)(set.get(), function) == 0, "overloads differ");
  }
  Require(DUCKDB(register_aggregate_function_set)(connection.handle(), set.get()) == 0,
          "DuckDB takes an aggregate");
}

}  // namespace lakekey::sql
