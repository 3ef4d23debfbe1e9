#include "apps/gate/commit_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace lakekey::gate {

CommitLog::CommitLog(const Context& context, const std::string& path) : context_(context) {
  if (path.empty()) return;
  const int fd = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
  if (fd < 0) ThrowErrno("open the log", path);
  file_.emplace(fd, path);
}

void CommitLog::Write(const LogEntry& entry) const {
  if (!entry.reason.empty()) {
    context_.Warn(Str("{} a commit: {}", entry.outcome == "warned" ? "would refuse" : "refused",
                      entry.reason));
  }
  for (const std::string& notice : entry.notices) context_.Warn(notice);
  if (!file_) return;
  nlohmann::ordered_json line = {{"format", 1},
                                 {"time_ms", NowMs()},
                                 {"address", entry.address},
                                 {"tables", entry.tables},
                                 {"outcome", entry.outcome},
                                 {"milliseconds", entry.milliseconds}};
  if (!entry.reason.empty()) line["reason"] = entry.reason;
  if (!entry.notices.empty()) line["notices"] = entry.notices;
  const std::string text = Dump(line, true) + '\n';
  if (write(file_->fd(), text.data(), text.size()) != std::ssize(text))
    context_.Warn(Str("a line could not be written to {}", file_->name()));
}

}  // namespace lakekey::gate
