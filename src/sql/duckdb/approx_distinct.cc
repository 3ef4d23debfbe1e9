#include "sql/duckdb/approx_distinct.h"

#include <atomic>
#include <utility>

#include "base/distinct_sketch.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/text.h"
#include "sql/duckdb/duckdb_api.h"
#include "sql/duckdb/vector_hash.h"

namespace lakekey::sql {
namespace {

constexpr double kDefaultRsd = 0.05;

struct Budget {
  std::int64_t limit_bytes;
  std::atomic<std::int64_t> used_bytes = 0;
};

// The sketch of one group. DuckDB's state is a pointer to it, which is null until the first value.
class Group {
  // What DuckDB holds for each group.
  struct Slot {
    Group* group;
  };

 public:
  Group(Budget& budget, double rsd, int precision)
      : budget_(budget), rsd_(rsd), sketch_(precision) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() { budget_.used_bytes -= charged_bytes_; }

  static Group* At(Handle state) { return Load<Slot>(state).group; }
  static void Clear(Handle state) { Store(state, Slot{nullptr}); }

  static Group& For(Handle state, Budget& budget, double rsd, int precision) {
    if (At(state) == nullptr) Store(state, Slot{new Group(budget, rsd, precision)});
    if (At(state)->rsd_ != rsd) throw SqlError("rsd must be the same in every row");
    return *At(state);
  }

  void Add(std::uint64_t hash) {
    sketch_.Add(hash);
    Charge();
  }

  void MergeInto(Handle state) const {
    Group& target = For(state, budget_, rsd_, sketch_.precision());
    target.sketch_.Merge(sketch_);
    target.Charge();
  }

  std::int64_t Estimate() const { return sketch_.Estimate(); }

 private:
  void Charge() {
    constexpr std::int64_t kAllocatorBytes = 32;
    const auto bytes = static_cast<std::int64_t>(sizeof(Group) + sketch_.bytes()) + kAllocatorBytes;
    if (bytes == charged_bytes_) [[likely]] {
      return;
    }
    const std::int64_t used = budget_.used_bytes += bytes - std::exchange(charged_bytes_, bytes);
    if (used > budget_.limit_bytes) {
      throw SqlError(
          Str("its sketches need more than {}", ByteSize(budget_.limit_bytes)),
          Msg("use fewer groups, a larger rsd or count(DISTINCT ...), or raise `--memory-limit`"));
    }
  }

  Budget& budget_;
  double rsd_;
  std::int64_t charged_bytes_ = 0;
  DistinctSketch sketch_;
};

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
    Budget& budget = *static_cast<Budget*>(DUCKDB(aggregate_function_get_extra_info)(info));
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
    int precision = DistinctSketch::PrecisionFor(rsd);
    for (Index row = 0; row < rows; ++row) {
      if (!IsValid(rsd_validity, row)) throw SqlError("rsd cannot be NULL");
      if (rsds != nullptr && rsds[row] != rsd) {
        rsd = rsds[row];
        precision = DistinctSketch::PrecisionFor(rsd);
      }
      if (!values.IsNull(row)) Group::For(states[row], budget, rsd, precision).Add(values.At(row));
    }
  });
}

void Combine(Handle info, Handle* sources, Handle* targets, Index count) {
  Guard(info, [&] {
    for (Index i = 0; i < count; ++i) {
      if (const Group* source = Group::At(sources[i])) source->MergeInto(targets[i]);
    }
  });
}

void Finalize(Handle /*info*/, Handle* states, Handle result, Index count, Index offset) {
  auto* estimates = static_cast<std::int64_t*>(DUCKDB(vector_get_data)(result));
  for (Index i = 0; i < count; ++i) {
    const Group* group = Group::At(states[i]);
    estimates[offset + i] = group != nullptr ? group->Estimate() : 0;
  }
}

void Destroy(Handle* states, Index count) {
  for (Index i = 0; i < count; ++i) {
    delete Group::At(states[i]);
    Group::Clear(states[i]);
  }
}

}  // namespace

void RegisterApproxDistinct(Connection& connection, std::int64_t memory_limit_bytes) {
  constexpr const char* kName = "lakekey_approx_count_distinct";
  const auto type = [](int id) {
    return Owned(DUCKDB(create_logical_type)(id), {DUCKDB(destroy_logical_type)});
  };
  const Owned set(DUCKDB(create_aggregate_function_set)(kName),
                  {DUCKDB(destroy_aggregate_function_set)});
  for (const bool takes_rsd : {false, true}) {
    const Owned owned(DUCKDB(create_aggregate_function)(), {DUCKDB(destroy_aggregate_function)});
    Handle function = owned.get();
    DUCKDB(aggregate_function_set_name)(function, kName);
    DUCKDB(aggregate_function_add_parameter)(function, type(kAnyType).get());
    if (takes_rsd) DUCKDB(aggregate_function_add_parameter)(function, type(kDoubleType).get());
    DUCKDB(aggregate_function_set_return_type)(function, type(kBigintType).get());
    // Or else a NULL argument would make the result NULL, where counts give 0.
    DUCKDB(aggregate_function_set_special_handling)(function);
    DUCKDB(aggregate_function_set_functions)(
        function, [](Handle) -> Index { return sizeof(void*); },
        [](Handle, Handle state) { Group::Clear(state); }, Update, Combine, Finalize);
    DUCKDB(aggregate_function_set_destructor)(function, Destroy);
    DUCKDB(aggregate_function_set_extra_info)(
        function, new Budget{memory_limit_bytes},
        [](void* budget) { delete static_cast<Budget*>(budget); });
    Require(DUCKDB(add_aggregate_function_to_set)(set.get(), function) == 0, "overloads differ");
  }
  Require(DUCKDB(register_aggregate_function_set)(connection.handle(), set.get()) == 0,
          "DuckDB takes an aggregate");
}

}  // namespace lakekey::sql
