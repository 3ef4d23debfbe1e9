#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/server/pgwire/wire.h"

namespace lakekey::serve {

/// What SHOW shows one connection. A client may change the few that concern only itself.
class Settings {
 public:
  struct Setting {
    std::string name;
    std::string value;
  };

  /// Of the parameters that a client starts with, those that cannot be honoured are skipped,
  /// and the client is told the real values.
  Settings(const std::map<std::string, std::string>& parameters, std::chrono::milliseconds timeout);

  const Setting& Get(const std::string& name) const;
  const std::vector<Setting>& all() const { return current_; }
  /// No value means the one that the connection began with.
  void Set(const std::string& name, const std::optional<std::string>& value);
  void ResetAll() { current_ = initial_; }

  const std::string& database() const { return database_; }
  std::chrono::milliseconds timeout() const;
  std::vector<std::string> SearchPath() const;

  /// Sends the settings that drivers follow, if they have changed since the last call.
  void Report(Channel& channel);

 private:
  std::string Accepted(const Setting& setting, const std::string& value) const;

  std::string database_;
  std::chrono::milliseconds longest_;
  std::vector<Setting> initial_;
  std::vector<Setting> current_;
  std::map<std::string, std::string> reported_;
};

}  // namespace lakekey::serve
