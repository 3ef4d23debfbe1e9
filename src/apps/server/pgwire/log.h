#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/server/sandbox/query_log.h"

namespace lakekey::serve {

/// The lines that serve writes to its log.
class Log {
 public:
  using Time = std::chrono::steady_clock::time_point;

  struct Query {
    std::string_view user;
    std::string_view address;
    std::string_view sql;
    std::vector<std::optional<std::string>> parameters;
    Time arrived;
    std::string_view outcome = "ok";
    std::string sqlstate;
    std::optional<std::int64_t> rows;
    bool is_cached = false;
  };

  explicit Log(const std::string& path) : file_(path) {}

  void Write(const Query& query) const;
  /// A failed login. An empty name is left out.
  void Denied(const std::string& user, const std::string& address, Time arrived) const;

 private:
  sandbox::QueryLog file_;
};

}  // namespace lakekey::serve
