#pragma once

#include <map>
#include <optional>
#include <string>
#include <type_traits>

#include "base/context.h"
#include "base/pack_fields.h"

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
  std::optional<T> Find(const std::string& cache_key) {
    const auto found = entries_.find(cache_key);
    if (found == entries_.end()) return std::nullopt;
    try {
      T result = {};
      Unpacker in(found->second.bytes);
      UnpackFields(in, result);
      found->second.is_used = true;
      return result;
    } catch (const CorruptCache&) {
      return std::nullopt;
    }
  }

  template <typename T>
  void Put(const std::string& cache_key, const T& result) {
    PackFields((entries_[cache_key] = {.is_used = true}).bytes, result);
    is_dirty_ = true;
  }

  template <typename Work>
  auto GetOrCompute(const std::string& cache_key, const Work& work) {
    if (auto known = Find<decltype(work())>(cache_key)) return *std::move(known);
    auto result = work();
    Put(cache_key, result);
    return result;
  }

  /// Stores what this audit has used, and drops the rest.
  void Save();

 private:
  struct Entry {
    std::string bytes;
    bool is_used = false;
  };

  void Load();

  const Context& context_;
  std::string signature_;
  std::string folder_;
  std::string path_;
  std::map<std::string, Entry> entries_;
  bool is_dirty_ = false;
};

}  // namespace lakekey::audit
