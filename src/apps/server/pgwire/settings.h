#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/server/pgwire/wire.h"

namespace lakekey::serve {

/// What SHOW shows one connection. A client may change those that concern only itself, and only to
/// values that are honoured.
class Settings {
 public:
  struct Setting {
    std::string name;
    std::string value;
  };

  /// Of the parameters that a client starts with, those that cannot be honoured are skipped, and
  /// Report says so. An unknown time zone is a PgError.
  Settings(const std::map<std::string, std::string>& parameters, std::chrono::milliseconds timeout);

  const Setting& Get(const std::string& name) const;
  const std::vector<Setting>& all() const { return current_; }
  /// No value means the one that the connection began with. A name with a dot is the client's own.
  void Set(const std::string& name, const std::optional<std::string>& value);
  /// Takes what all() gave.
  void Restore(std::vector<Setting> settings) { current_ = std::move(settings); }

  const std::string& database() const { return database_; }
  std::chrono::milliseconds timeout() const;
  std::vector<std::string> SearchPath() const;

  /// Sends the settings that drivers follow, if they have changed since the last call.
  void Report(Channel& channel);

 private:
  const Setting* Find(const std::string& name) const;

  std::string database_;
  std::chrono::milliseconds longest_;
  std::vector<Setting> initial_;
  std::vector<Setting> current_;
  std::map<std::string, std::string> reported_;
  std::vector<PgError> skipped_;
};

}  // namespace lakekey::serve
