#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <new>
#include <tuple>
#include <type_traits>
#include <vector>

#include "sql/postgres/runtime/scalar.h"

/// Turns a C++ type into an aggregate of DuckDB's: Aggregate<"pg_float_avg", Moments, Mean>().
///
/// A State lists its parameters' types in `Parameters`, and has Add(arguments, row) and
/// Merge(other). Add sees only the rows without a NULL. DuckDB moves states bytewise, and aligns
/// them to 8 bytes. `Finish` makes an optional result of one.
///
/// DuckDB 1.5 hands such an aggregate one state where it expects one for each row, if the call has
/// an ORDER BY, or a frame that is spelled as the whole partition. So no call may have either.
namespace lakekey::sql::postgres {

struct AggregateSteps {
  const char* name;
  std::vector<int> type_ids;  ///< Of the result, and then of the parameters.
  std::size_t state_bytes;
  void (*start)(void* state);
  void (*add)(const scalar::Source* arguments, std::size_t rows, void** states);
  void (*merge)(void* state, const void* other);
  void (*finish)(void* state, scalar::Sink& result, std::size_t row);
  void (*destroy)(void** states, std::uint64_t count);  ///< May be null.
};

/// `steps` must outlive the database.
void InstallAggregate(void* connection, const AggregateSteps& steps);

template <std::size_t Size>
struct FunctionName {
  constexpr FunctionName(const char (&name)[Size]) {  // NOLINT(google-explicit-constructor)
    std::copy_n(name, Size, text.begin());
  }
  std::array<char, Size> text{};
};

template <typename State, auto Finish, typename... Parameters>
AggregateSteps StepsOf(const char* name, std::tuple<Parameters...>* /*types*/) {
  static_assert(alignof(State) <= 8);
  using Result = scalar::Codec<std::invoke_result_t<decltype(Finish), State&>>;
  const auto destroy = [](void** states, std::uint64_t count) {
    for (std::size_t i = 0; i < count; ++i) static_cast<State*>(states[i])->~State();
  };
  return {.name = name,
          .type_ids = {Result::Tree().id, scalar::Codec<Parameters>::Tree().id...},
          .state_bytes = sizeof(State),
          .start = [](void* state) { new (state) State(); },
          .add =
              [](const scalar::Source* arguments, std::size_t rows, void** states) {
                for (std::size_t row = 0; row < rows; ++row) {
                  bool has_null = false;
                  for (std::size_t i = 0; i < sizeof...(Parameters); ++i)
                    has_null |= arguments[i].IsNull(row);
                  if (!has_null) static_cast<State*>(states[row])->Add(arguments, row);
                }
              },
          .merge =
              [](void* state, const void* other) {
                static_cast<State*>(state)->Merge(*static_cast<const State*>(other));
              },
          .finish =
              [](void* state, scalar::Sink& result, std::size_t row) {
                Result::Write(result, row, std::invoke(Finish, *static_cast<State*>(state)));
              },
          .destroy = std::is_trivially_destructible_v<State> ? nullptr : +destroy};
}

template <FunctionName Name, typename State, auto Finish>
constexpr RuntimeFunction Aggregate() {
  return {.name = Name.text.data(), .install = [](void* connection) {
            static const AggregateSteps kSteps =
                StepsOf<State, Finish>(Name.text.data(), static_cast<State::Parameters*>(nullptr));
            InstallAggregate(connection, kSteps);
          }};
}

}  // namespace lakekey::sql::postgres
