#pragma once

#include <boost/pfr/core.hpp>
#include <tuple>

#include "base/packing.h"
#include "base/type_traits.h"

// Binary serialization of numbers, enums, strings, optionals, vectors, maps, tuples and plain
// structs. A struct is stored member by member, so a change to one changes the stored format.
namespace lakekey {

template <typename T>
void PackFields(std::string& out, const T& value) {
  if constexpr (std::is_scalar_v<T>) {
    Pack(out, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    PackText(out, value);
  } else if constexpr (kIsOptional<T>) {
    Pack(out, value.has_value());
    if (value) PackFields(out, *value);
  } else if constexpr (requires { value.size(); }) {
    Pack<std::uint64_t>(out, value.size());
    for (const auto& item : value) PackFields(out, item);
  } else if constexpr (std::is_aggregate_v<T>) {
    PackFields(out, boost::pfr::structure_tie(value));
  } else {
    std::apply([&](const auto&... members) { (PackFields(out, members), ...); }, value);
  }
}

/// Fills one or more values in order, whose containers must be empty. Throws CorruptCache.
template <typename T, typename... More>
void UnpackFields(Unpacker& in, T& value, More&... more) {
  if constexpr (std::is_same_v<T, bool>) {
    value = in.Next<char>() != 0;
  } else if constexpr (std::is_scalar_v<T>) {
    value = in.Next<T>();
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = in.Text();
  } else if constexpr (kIsOptional<T>) {
    if (in.Next<char>() != 0) UnpackFields(in, value.emplace());
  } else if constexpr (std::is_aggregate_v<T>) {
    boost::pfr::for_each_field(value, [&](auto& member) { UnpackFields(in, member); });
  } else {
    for (auto left = in.Next<std::uint64_t>(); left > 0; --left) {
      if constexpr (kIsVector<T>) {
        UnpackFields(in, value.emplace_back());
      } else {
        UnpackFields(in, value[in.Next<typename T::key_type>()]);
      }
    }
  }
  (UnpackFields(in, more), ...);
}

}  // namespace lakekey
