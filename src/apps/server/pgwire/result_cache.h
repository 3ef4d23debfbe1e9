#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "storage/descriptor.h"

namespace lakekey::serve {

/// Bytes by key, for all processes that are forked from now on. A key is a digest of all that its
/// value depends on, so no entry is ever invalidated: the oldest are overwritten. Reading and
/// writing take no lock, since any process may be killed at any time.
class ResultCache {
 public:
  static constexpr std::size_t kMaxValueBytes = 2'000'000;

  /// Says to other processes that a value is being computed, for as long as it lives.
  using Claim = std::shared_ptr<void>;

  ResultCache();

  std::optional<std::string> Find(std::string_view key) const;
  /// A value that is too long is dropped.
  void Put(std::string_view key, std::string_view value) const;
  /// Null if another process has a claim on the key. This then returns only when that has ended, or
  /// after a second. `check` is called meanwhile, and may throw.
  Claim ClaimOrWait(std::string_view key, const std::function<void()>& check) const;

 private:
  struct Memory;

  std::string ReadAt(std::uint64_t position, std::size_t size) const;
  bool Lock(std::string_view key, short type) const;

  std::shared_ptr<Memory> memory_;
  storage::Descriptor locks_;  // The kernel releases the locks of a process that dies.
};

}  // namespace lakekey::serve
