#include "apps/server/sandbox/query_log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "apps/server/sandbox/child.h"
#include "base/clock.h"
#include "base/error.h"
#include "io/table_folders.h"
#include "storage/storage.h"

namespace lakekey::sandbox {
namespace {

constexpr int kLogFormat = 1;

std::string LogTime() {
  const std::int64_t now = NowMs();
  const std::time_t seconds = now / 1000;
  std::tm parts = {};
  std::array<char, 32> text = {};
  std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&seconds, &parts));
  return Str("{}.{:03}Z", text.data(), now % 1000);
}

}  // namespace

QueryLog::QueryLog(const std::string& path) {
  if (path.empty()) return;
  if (!storage::IsRemote(path)) io::RequireOutsideTables(path);
  // A named pipe without a reader is then an error, and not an endless wait.
  const int fd = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
  if (fd < 0) ThrowErrno("open the log", path);
  fcntl(fd, F_SETFL, O_APPEND);
  file_.emplace(fd, path);
  // A pipe mixes the long writes of several processes.
  struct stat status = {};
  needs_lock_ = fstat(fd, &status) == 0 && !S_ISREG(status.st_mode);
}

void QueryLog::Write(const nlohmann::ordered_json& request, std::string_view outcome,
                     std::chrono::steady_clock::time_point arrived,
                     std::optional<std::int64_t> rows) const {
  nlohmann::ordered_json line = {{"format", kLogFormat}, {"time", LogTime()}};
  line.update(request);
  line["outcome"] = outcome;
  line["milliseconds"] =
      std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - arrived)
          .count();
  if (rows) line["rows"] = *rows;
  const int fd = file_ ? file_->fd() : STDERR_FILENO;
  const auto lock = [&](short type) {
    const struct flock whole = {.l_type = type};
    if (needs_lock_) fcntl(fd, F_SETLKW, &whole);
  };
  lock(F_WRLCK);
  try {
    WriteAll(fd, Dump(line, true) + "\n", "the log");
  } catch (...) {
    lock(F_UNLCK);
    throw;
  }
  lock(F_UNLCK);
}

}  // namespace lakekey::sandbox
