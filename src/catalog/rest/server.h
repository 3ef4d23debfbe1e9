#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/name.h"
#include "catalog/rest/settings.h"
#include "catalog/rest/sign_in.h"
#include "lakekey/error.h"

namespace lakekey::catalog::rest {

/// One user's connection to an Iceberg REST catalog. Threads may share it. No message holds the
/// server's address or a secret. An `action` is what failed, as in "cannot <action>".
class Server {
 public:
  /// Fetches the configuration from the first of `uris` that has one.
  Server(std::string catalog, const std::vector<std::string>& uris, const Settings& settings,
         std::unique_ptr<SignIn> sign_in);

  /// The user's, between the server's defaults and its overrides.
  const Settings& settings() const { return settings_; }
  bool answers_head() const { return answers_head_; }

  std::string NamespaceUrl(const Name& name) const;
  std::string TableUrl(const Name& name) const;

  /// Repeats the request while the server is busy, failing or silent, and then throws. Returns any
  /// other reply.
  storage::HttpReply Send(const std::string& action, Request request) const;
  /// Repeats it only while the server turns it away unread. Without a reply, the status is 0.
  storage::HttpReply SendOnce(Request request) const;

  /// The namespace's properties, if it exists.
  std::optional<Settings> FindNamespace(const Name& name) const;
  /// None for a namespace that does not exist.
  std::vector<std::string> ListTables(const Name& name) const;

  /// What the server says of a failure.
  std::string Reason(const storage::HttpReply& reply) const;
  Error ErrorFor(const std::string& action, const storage::HttpReply& reply) const;
  Error Malformed(const std::string& action) const;

 private:
  /// Nothing for a 404.
  std::optional<nlohmann::json> Get(const std::string& action, const std::string& url) const;

  std::string catalog_;
  std::unique_ptr<SignIn> sign_in_;
  Settings settings_;
  std::string root_;
  bool answers_head_ = false;
};

/// The members of an object whose values are plain. Anything else has none.
Settings SettingsIn(const nlohmann::json& object);

}  // namespace lakekey::catalog::rest
