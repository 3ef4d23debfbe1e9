#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "lakekey/resources.h"

namespace lakekey {

/// The resources of one call, with their defaults filled in. Safe to share between threads.
class Context {
 public:
  explicit Context(Resources resources = {});

  const Resources& resources() const { return resources_; }
  int threads() const { return resources_.threads; }
  std::int64_t memory_limit_bytes() const { return resources_.memory_limit_bytes; }
  const std::string& temp_dir() const { return resources_.temp_dir; }
  const Stress& stress() const { return resources_.stress; }
  /// The cache of the caller's handle, or else one that lasts for this call.
  HandleCache& cache() const { return *resources_.cache; }

  /// Throws kCancelled if the caller has asked to stop.
  void CheckCancelled() const;
  /// The message as the caller would spell it, for a report.
  std::string Spell(const Message& message) const {
    return resources_.spell ? resources_.spell(message) : message.text();
  }
  void Warn(const Message& message) const;
  void ReportProgress(std::string_view step, std::int64_t done, std::int64_t total) const;

 private:
  Resources resources_;
  mutable std::mutex callback_mutex_;
};

/// One step of a command, such as "reading keys". Threads add what they have done.
class Progress {
 public:
  Progress(const Context& context, std::string_view step, std::int64_t total)
      : context_(context), step_(step), total_(total) {}

  /// Reports progress, and throws if the call is cancelled.
  void Add(std::int64_t done) {
    context_.CheckCancelled();
    context_.ReportProgress(step_, done_ += done, total_);
  }

 private:
  const Context& context_;
  std::string step_;
  std::int64_t total_;
  std::atomic<std::int64_t> done_ = 0;
};

}  // namespace lakekey
