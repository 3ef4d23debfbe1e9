#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lakekey::storage {

struct HttpReply {
  int status = 0;
  std::map<std::string, std::string> headers;  ///< By names in lower case.
  std::string body;
};

/// Files in PEM. Without `authorities`, the system's are trusted.
struct TlsFiles {
  std::string authorities;
  std::string certificate;  ///< The client's, with its `key`.
  std::string key;
};

/// One request, on a connection that this thread keeps. Throws RequestFailure if no whole reply
/// comes.
HttpReply Http(const std::string& method, const std::string& url,
               const std::vector<std::string>& headers = {}, std::string_view body = "",
               const TlsFiles& tls = {});

struct AwsSigner {
  std::string service;
  std::string region;
  std::string key_id;
  std::string secret;
  std::string token;
};

/// Http, with AWS's Signature Version 4.
HttpReply SignedHttp(const AwsSigner& signer, const std::string& method, const std::string& url,
                     std::vector<std::string> headers, std::string_view body, const TlsFiles& tls);

/// Empty unless the URL is a well-formed one of HTTP or HTTPS, without a user or a password.
std::string HostOf(const std::string& url);
bool IsLoopback(const std::string& host);

}  // namespace lakekey::storage
