#include "storage/object/http.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <unistd.h>

#include <memory>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "storage/object/bucket.h"

namespace lakekey::storage {
namespace {

constexpr long kConnectSeconds = 5;
constexpr long kSilentSeconds = 30;

std::size_t Append(char* data, std::size_t /*one*/, std::size_t size, void* text) noexcept {
  try {
    static_cast<std::string*>(text)->append(data, size);
    return size;
  } catch (const std::exception&) {
    return CURL_WRITEFUNC_ERROR;
  }
}

CURL* HandleOfThread() {
  thread_local std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(nullptr,
                                                                          curl_easy_cleanup);
  thread_local pid_t owner = 0;
  if (std::exchange(owner, getpid()) != getpid()) {
    // After a fork the connections are the parent's, to use and to close.
    std::ignore = handle.release();
    handle.reset(curl_easy_init());
  }
  return handle.get();
}

HttpReply Perform(const std::string& method, const std::string& url,
                  const std::vector<std::string>& headers, std::string_view body,
                  const TlsFiles& tls, const AwsSigner* signer) {
  CURL* curl = HandleOfThread();
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> list(
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const std::string& header : headers) curl_slist_append(list.get(), header.c_str());
  HttpReply reply;
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list.get());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kSilentSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  const std::string roots = tls.authorities.empty() ? Setting("CURL_CA_BUNDLE") : tls.authorities;
  if (!roots.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, roots.c_str());
  if (!tls.certificate.empty()) curl_easy_setopt(curl, CURLOPT_SSLCERT, tls.certificate.c_str());
  if (!tls.key.empty()) curl_easy_setopt(curl, CURLOPT_SSLKEY, tls.key.c_str());
  // A proxy's loopback is not ours, and it would see tokens that are sent in the clear.
  if (IsLoopback(HostOf(url))) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (method == "POST" || method == "PUT" || !body.empty()) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  }
  if (signer != nullptr) {
    const std::string scope = "aws:amz:" + signer->region + ":" + signer->service;
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope.c_str());
    curl_easy_setopt(curl, CURLOPT_USERNAME, signer->key_id.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, signer->secret.c_str());
  }
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK)
    throw RequestFailure{RequestFailure::kNoReply, curl_easy_strerror(code)};
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  for (curl_header* each = nullptr; (each = curl_easy_nextheader(curl, CURLH_HEADER, -1, each));)
    reply.headers[Lower(each->name)] = each->value;
  return reply;
}

}  // namespace

HttpReply Http(const std::string& method, const std::string& url,
               const std::vector<std::string>& headers, std::string_view body,
               const TlsFiles& tls) {
  return Perform(method, url, headers, body, tls, nullptr);
}

HttpReply SignedHttp(const AwsSigner& signer, const std::string& method, const std::string& url,
                     std::vector<std::string> headers, std::string_view body, const TlsFiles& tls) {
  if (!signer.token.empty()) headers.push_back("X-Amz-Security-Token: " + signer.token);
  return Perform(method, url, headers, body, tls, &signer);
}

std::string HostOf(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const std::string scheme = Lower(url.substr(0, url.find("://")));
  char* host = nullptr;
  if ((scheme != "http" && scheme != "https") ||
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_DISALLOW_USER) != CURLUE_OK ||
      curl_url_get(parsed.get(), CURLUPART_HOST, &host, 0) != CURLUE_OK) {
    return "";
  }
  return Lower(std::unique_ptr<char, decltype(&curl_free)>(host, curl_free).get());
}

bool IsLoopback(const std::string& host) {
  in_addr address = {};
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

}  // namespace lakekey::storage
