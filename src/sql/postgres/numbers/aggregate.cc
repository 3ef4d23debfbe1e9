#include "sql/postgres/numbers/aggregate.h"

#include <exception>

#include "base/error.h"
#include "sql/duckdb/duckdb_api.h"
#include "sql/postgres/error.h"

namespace lakekey::sql::postgres {
namespace {

const AggregateSteps& StepsIn(Handle info) {
  return *static_cast<const AggregateSteps*>(DUCKDB(aggregate_function_get_extra_info)(info));
}

// No exception may pass through the C API.
template <typename Step>
void RunAggregateStep(Handle info, const Step& step) {
  try {
    step(StepsIn(info));
  } catch (const std::exception& failure) {
    DUCKDB(aggregate_function_set_error)(info, PgError::Of(failure).Encoded().c_str());
  }
}

void AddRows(Handle info, Handle input, Handle* states) {
  RunAggregateStep(info, [&](const AggregateSteps& steps) {
    std::vector<scalar::Source> arguments;
    for (Index i = 0; i + 1 < steps.type_ids.size(); ++i) {
      arguments.emplace_back(DUCKDB(data_chunk_get_vector)(input, i));
    }
    steps.add(arguments.data(), DUCKDB(data_chunk_get_size)(input), states);
  });
}

void MergeStates(Handle info, Handle* sources, Handle* targets, Index count) {
  RunAggregateStep(info, [&](const AggregateSteps& steps) {
    for (Index i = 0; i < count; ++i) steps.merge(targets[i], sources[i]);
  });
}

void FinishStates(Handle info, Handle* states, Handle result, Index count, Index offset) {
  RunAggregateStep(info, [&](const AggregateSteps& steps) {
    scalar::Sink sink(result);
    for (Index i = 0; i < count; ++i) steps.finish(states[i], sink, offset + i);
  });
}

}  // namespace

void InstallAggregate(void* connection, const AggregateSteps& steps) {
  const Owned owned(DUCKDB(create_aggregate_function)(), {DUCKDB(destroy_aggregate_function)});
  Handle function = owned.get();
  DUCKDB(aggregate_function_set_name)(function, steps.name);
  DUCKDB(aggregate_function_set_return_type)(function, LogicalType(steps.type_ids[0]).get());
  for (std::size_t i = 1; i < steps.type_ids.size(); ++i) {
    DUCKDB(aggregate_function_add_parameter)(function, LogicalType(steps.type_ids[i]).get());
  }
  DUCKDB(aggregate_function_set_extra_info)(function, const_cast<AggregateSteps*>(&steps), nullptr);
  DUCKDB(aggregate_function_set_functions)(
      function, [](Handle info) -> Index { return StepsIn(info).state_bytes; },
      [](Handle info, Handle state) { StepsIn(info).start(state); }, AddRows, MergeStates,
      FinishStates);
  if (steps.destroy != nullptr) DUCKDB(aggregate_function_set_destructor)(function, steps.destroy);
  const Owned set(DUCKDB(create_aggregate_function_set)(steps.name),
                  {DUCKDB(destroy_aggregate_function_set)});
  DUCKDB(add_aggregate_function_to_set)(set.get(), function);
  Require(DUCKDB(register_aggregate_function_set)(connection, set.get()) == 0,
          Str("DuckDB takes the aggregate {}", steps.name));
}

}  // namespace lakekey::sql::postgres
