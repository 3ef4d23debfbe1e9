#include "base/context.h"

#include <arrow/util/io_util.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/handle_cache.h"

namespace lakekey {
namespace {

constexpr std::int64_t kMinMemoryBytes = 16'000'000;
constexpr int kMaxThreads = 1024;
// A thread holds a decoded batch, its pages and an open row group.
constexpr std::int64_t kBytesPerThread = 32'000'000;

// A misspelt path would force nothing, and its test would pass.
void RequireKnownPath(std::string_view path) {
  constexpr auto kPaths = std::to_array<std::string_view>({
      "aggregate",          "aligned",     "cached-keys",
      "copy-pages",         "dense",       "filtered-keys",
      "duckdb-expressions", "hash-filter", "hot-key",
      "index-runs",         "index-scan",  "json-parser",
      "key-lookup",         "key-scan",    "portable-csv",
      "proof-chain",        "prove-added", "read-ahead",
      "reread-text",        "row-copies",  "sorted",
      "stored-keys",        "tally",       "word-count",
  });
  if (std::ranges::find(kPaths, path) != kPaths.end()) return;
  throw Error(ErrorKind::kUsage, Str("there is no path \"{}\" to force", path),
              Msg("leave out `--stress-force`, which is for tests"));
}

std::int64_t AvailableMemoryBytes() {
  std::int64_t bytes = arrow::internal::GetTotalMemoryBytes();
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    std::int64_t limit = 0;
    if (std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace

bool Stress::Forces(std::string_view path) const {
  return std::ranges::find(force, path) != force.end();
}

Context::Context(Resources resources) : resources_(std::move(resources)) {
  std::ranges::for_each(resources_.stress.force, RequireKnownPath);
  if (resources_.threads < 0 || resources_.threads > kMaxThreads) {
    throw Error(ErrorKind::kUsage, Str("cannot use {} threads", resources_.threads),
                Msg("give `--threads` a number from 1 to {}", kMaxThreads));
  }
  if (resources_.memory_limit_bytes == 0) {
    resources_.memory_limit_bytes = AvailableMemoryBytes() / 2;
  } else if (resources_.memory_limit_bytes < kMinMemoryBytes) {
    throw Error(ErrorKind::kUsage,
                Str("a memory limit of {} bytes is too small", resources_.memory_limit_bytes),
                Msg("give `--memory-limit` at least 16MB"));
  }
  if (resources_.threads == 0) {
    const std::int64_t cores = arrow::internal::GetNumAffinityCores().ValueOr(
        static_cast<std::int32_t>(std::thread::hardware_concurrency()));
    resources_.threads = static_cast<int>(std::max<std::int64_t>(
        1, std::min(cores, resources_.memory_limit_bytes / kBytesPerThread)));
  }
  if (resources_.temp_dir.empty()) resources_.temp_dir = std::filesystem::temp_directory_path();
  if (!resources_.cache) resources_.cache = std::make_shared<HandleCache>();
}

void Context::CheckCancelled() const {
  if (resources_.cancelled && resources_.cancelled()) {
    throw Error(ErrorKind::kCancelled, "interrupted; nothing was changed", "run the command again");
  }
}

void Context::Warn(const Message& message) const {
  if (!resources_.on_warning) return;
  const std::scoped_lock lock(callback_mutex_);
  resources_.on_warning(Spell(message));
}

void Context::ReportProgress(std::string_view step, std::int64_t done, std::int64_t total) const {
  if (!resources_.on_progress) return;
  const std::scoped_lock lock(callback_mutex_);
  resources_.on_progress(step, done, total);
}

}  // namespace lakekey
