#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace lakekey::io {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string method;
  std::string target;   ///< The path and the query, as they were sent.
  HttpHeaders headers;  ///< With names in lower case, and values as they were sent.
  std::string body;
  std::string address;  ///< The client's.
};

struct HttpResponse {
  int status = 200;
  HttpHeaders headers;  ///< Without Content-Length.
  std::string body;
};

struct HttpServerOptions {
  std::string host = "127.0.0.1";
  std::int64_t port = 0;        ///< 0: any that is free.
  std::string tls_certificate;  ///< In PEM, with its `tls_key`. Clients must then use TLS.
  std::string tls_key;
  std::int64_t max_connections = 100;     ///< One more is closed at once.
  std::int64_t max_body_bytes = 1 << 20;  ///< More is answered with 413.
  /// How long a whole request may take to arrive, or a whole response to leave.
  std::chrono::milliseconds transfer_timeout = std::chrono::seconds(30);
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(60);
};

/// Serves HTTP/1.1 in the background while it lives, with a thread for each connection.
class HttpServer {
 public:
  /// It gets every method and path, from many threads at once. An exception is answered with 500.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  /// Throws if it cannot listen, or cannot use the certificate.
  HttpServer(const HttpServerOptions& options, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Waits for the handlers that are running.
  ~HttpServer();

  int port() const;

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace lakekey::io
