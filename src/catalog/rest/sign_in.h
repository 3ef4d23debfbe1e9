#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/rest/settings.h"
#include "storage/object/http.h"

namespace lakekey::catalog::rest {

struct Request {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers;
  std::string_view body;
  std::string token;  ///< A table's own bearer token, which is tried before the user's.
};

/// Sends requests as one user. Every method is thread-safe.
class SignIn {
 public:
  virtual ~SignIn() = default;

  /// One attempt, and a second if the token was refused and another can be had. Throws
  /// RequestFailure if no reply comes, and Error if the user cannot sign in.
  storage::HttpReply Send(const Request& request);

  /// A server's text without the secrets that it may quote.
  virtual std::string Masked(std::string text) const = 0;
  /// What to do about a server that does not let the user in.
  virtual std::string Hint() const = 0;

 private:
  /// A current bearer token, or "". One that a server has `refused` is replaced, if it can be.
  virtual std::string Token(std::string_view refused) = 0;
  virtual storage::HttpReply SendWith(const Request& request, const std::string& token) = 0;
};

/// By a token, OAuth's client credentials, a password or SigV4, as the settings say.
std::unique_ptr<SignIn> NewSignIn(const std::string& catalog, const Settings& settings);

/// As the user of uc:// names.
std::unique_ptr<SignIn> NewUnitySignIn();

}  // namespace lakekey::catalog::rest
