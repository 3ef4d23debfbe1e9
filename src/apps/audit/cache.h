#pragma once

#include <boost/pfr/core.hpp>
#include <map>
#include <optional>
#include <string>
#include <type_traits>

#include "base/context.h"
#include "base/packing.h"
#include "base/type_traits.h"
#include "lakekey/audit.h"

namespace lakekey::audit {

/// A cache file of another version is ignored. Raise it when a sketch or sample hash changes too.
/// A struct is stored member by member, so a change to one that the cache holds needs a new
/// version.
inline constexpr int kCacheVersion = 1;

/// Memoizes results between audits of a lake. A cache key says exactly what was computed, and from
/// which rows. No result depends on the cache, so its failures only warn.
class Cache {
 public:
  /// With `fresh`, the stored results are ignored.
  Cache(const Context& context, const std::string& lake, bool fresh);

  template <typename T>
  std::optional<T> Find(const std::string& question) {
    const auto found = entries_.find(question);
    if (found == entries_.end()) return std::nullopt;
    try {
      T answer = {};
      Unpacker in(found->second.bytes);
      Read(in, answer);
      found->second.is_used = true;
      return answer;
    } catch (const CorruptCache&) {
      return std::nullopt;
    }
  }

  template <typename T>
  void Keep(const std::string& question, const T& answer) {
    Write((entries_[question] = {.is_used = true}).bytes, answer);
    is_dirty_ = true;
  }

  template <typename Work>
  auto Remember(const std::string& question, const Work& work) {
    if (auto known = Find<decltype(work())>(question)) return *std::move(known);
    auto answer = work();
    Keep(question, answer);
    return answer;
  }

  /// Stores what this audit has used, and drops the rest.
  void Save();

 private:
  struct Entry {
    std::string bytes;
    bool is_used = false;
  };

  template <typename T>
  static void Write(std::string& out, const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      Pack(out, value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      PackText(out, value);
    } else if constexpr (kIsOptional<T>) {
      Pack(out, value.has_value());
      if (value) Write(out, *value);
    } else if constexpr (kIsVector<T>) {
      Pack<std::uint64_t>(out, value.size());
      for (const auto& item : value) Write(out, item);
    } else {
      boost::pfr::for_each_field(value, [&](const auto& member) { Write(out, member); });
    }
  }

  template <typename T>
  static void Read(Unpacker& in, T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = in.Next<char>() != 0;
    } else if constexpr (std::is_arithmetic_v<T>) {
      value = in.Next<T>();
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = in.Text();
    } else if constexpr (kIsOptional<T>) {
      if (in.Next<char>() != 0) Read(in, value.emplace());
    } else if constexpr (kIsVector<T>) {
      for (auto left = in.Next<std::uint64_t>(); left > 0; --left) Read(in, value.emplace_back());
    } else {
      boost::pfr::for_each_field(value, [&](auto& member) { Read(in, member); });
    }
  }

  void Load();

  const Context& context_;
  std::string signature_;
  std::string folder_;
  std::string path_;
  std::map<std::string, Entry> entries_;
  bool is_dirty_ = false;
};

}  // namespace lakekey::audit
