#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "sql/postgres/runtime/scalar.h"
#include "sql/postgres/time/routines.h"

namespace lakekey::sql::postgres::times {

/// A function of the runtime that a translation can also call itself, on constants.
struct Routine {
  RuntimeFunction function;
  std::span<const Kind> parameters;
  Kind result;
  /// Null if the function cannot be called so.
  Value (*fold)(const Values& constants, Environment&) = nullptr;
};

std::span<const Routine> Routines();
std::span<const RuntimeFunction> IntervalAggregates();

namespace folding {

/// kUnknown for a type that has no constants.
template <typename T>
inline constexpr Kind kKindOf = Kind::kUnknown;
template <typename T>
inline constexpr Kind kKindOf<std::optional<T>> = kKindOf<T>;
// clang-format off
template <> inline constexpr Kind kKindOf<bool> = Kind::kBool;
template <> inline constexpr Kind kKindOf<std::int32_t> = Kind::kInt4;
template <> inline constexpr Kind kKindOf<std::int64_t> = Kind::kInt8;
template <> inline constexpr Kind kKindOf<double> = Kind::kFloat8;
template <> inline constexpr Kind kKindOf<std::string> = Kind::kText;
template <> inline constexpr Kind kKindOf<std::string_view> = Kind::kText;
template <> inline constexpr Kind kKindOf<datum::Date> = Kind::kDate;
template <> inline constexpr Kind kKindOf<datum::Time> = Kind::kTime;
template <> inline constexpr Kind kKindOf<datum::Timestamp> = Kind::kTimestamp;
template <> inline constexpr Kind kKindOf<datum::TimestampTz> = Kind::kTimestampTz;
template <> inline constexpr Kind kKindOf<datum::Interval> = Kind::kInterval;
// clang-format on

/// The value of a constant that has a literal.
template <typename T>
T Read(const Value& constant);

Value FloatConstant(double number, Environment& environment);

template <typename T>
Value Write(const T& result, Environment& environment) {
  if constexpr (scalar::kIsOptional<T>) {
    return result ? Write(*result, environment) : Null(kKindOf<T>);
  } else if constexpr (std::is_same_v<T, bool>) {
    return BoolValue(result);
  } else if constexpr (std::is_integral_v<T>) {
    return IntValue(result, kKindOf<T>);
  } else if constexpr (std::is_same_v<T, double>) {
    return FloatConstant(result, environment);
  } else if constexpr (std::is_same_v<T, std::string>) {
    return TextValue(result);
  } else {
    return Constant(result);
  }
}

template <auto Body, typename Result, typename... Args>
struct Folder {
  static constexpr std::array<Kind, sizeof...(Args)> kParameters = {kKindOf<Args>...};

  template <std::size_t... I>
  static Value Call(const Values& args, Environment& environment, std::index_sequence<I...>) {
    return Write(Body(Read<Args>(args[I])...), environment);
  }

  static constexpr Routine Make(std::string_view name) {
    Routine routine{Scalar<Body>(name), kParameters, kKindOf<Result>};
    if constexpr (kKindOf<Result> != Kind::kUnknown &&
                  ((kKindOf<Args> != Kind::kUnknown && !scalar::kIsOptional<Args>) && ...)) {
      routine.fold = [](const Values& args, Environment& environment) {
        return Call(args, environment, std::index_sequence_for<Args...>());
      };
    }
    return routine;
  }
};

template <auto Body, typename Result, typename... Args>
Folder<Body, Result, std::remove_cvref_t<Args>...> FolderFor(Result (*)(Args...));

}  // namespace folding

template <auto Body>
constexpr Routine MakeRoutine(std::string_view name) {
  return decltype(folding::FolderFor<Body>(Body))::Make(name);
}

}  // namespace lakekey::sql::postgres::times
