#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "storage/descriptor.h"

namespace lakekey::sandbox {

/// What a server was asked, as lines of JSON. It holds no results and no messages, since those
/// quote the data. Forked processes may share it.
class QueryLog {
 public:
  /// Appends to the file. Without a path, it writes to standard error.
  explicit QueryLog(const std::string& path);

  /// `request` is an object with the members that say who asked what. Throws if the line cannot be
  /// written, and the request must then get no answer.
  void Write(const nlohmann::ordered_json& request, std::string_view outcome,
             std::chrono::steady_clock::time_point arrived, std::optional<std::int64_t> rows) const;

 private:
  std::optional<storage::Descriptor> file_;
  bool needs_lock_ = false;
};

}  // namespace lakekey::sandbox
