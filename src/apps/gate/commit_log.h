#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "storage/descriptor.h"

namespace lakekey::gate {

struct LogEntry {
  std::string address;
  std::vector<std::string> tables;
  std::string outcome = "passed";  ///< Or "refused", "warned" or "stale".
  std::string reason;
  std::vector<std::string> notices;
  std::int64_t milliseconds = 0;
};

/// What the gate made of each commit. It never sees a header or a URL. Threads may share it.
class CommitLog {
 public:
  /// Reasons and notices are also the context's warnings. `path` may be empty.
  CommitLog(const Context& context, const std::string& path);

  /// A failure only warns.
  void Write(const LogEntry& entry) const;

 private:
  const Context& context_;
  std::optional<storage::Descriptor> file_;
};

}  // namespace lakekey::gate
