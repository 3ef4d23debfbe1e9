#include "io/http_server.h"

// Bearer tokens and OAuth's forms can be larger than the defaults.
#define CPPHTTPLIB_HEADER_MAX_LENGTH 32768
#define CPPHTTPLIB_FORM_URL_ENCODED_PAYLOAD_MAX_LENGTH 65536
#define CPPHTTPLIB_LISTEN_BACKLOG 512

#include <fcntl.h>
#include <httplib.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <future>
#include <list>
#include <string_view>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::io {
namespace {

using Clock = std::chrono::steady_clock;
using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

TlsContext LoadCertificate(const HttpServerOptions& options) {
  if (options.tls_certificate.empty()) return {nullptr, SSL_CTX_free};
  TlsContext tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  // Otherwise OpenSSL would ask the terminal for the password of an encrypted key.
  if (tls) SSL_CTX_set_default_passwd_cb(tls.get(), [](char*, int, int, void*) { return 0; });
  if (tls && SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION) == 1 &&
      SSL_CTX_use_certificate_chain_file(tls.get(), options.tls_certificate.c_str()) == 1 &&
      SSL_CTX_use_PrivateKey_file(tls.get(), options.tls_key.c_str(), SSL_FILETYPE_PEM) == 1 &&
      SSL_CTX_check_private_key(tls.get()) == 1) {
    return tls;
  }
  throw Error(ErrorKind::kBadInput,
              Str("cannot use the certificate {} with the key {}", options.tls_certificate,
                  options.tls_key),
              "give a certificate and its unencrypted private key, both in PEM");
}

// The library's own streams limit only each wait, so a client that sends a byte now and then would
// keep its connection for ever.
class Connection final : public httplib::Stream {
 public:
  Connection(int socket, SSL_CTX* tls, std::chrono::milliseconds timeout)
      : socket_(socket),
        tls_(tls != nullptr ? SSL_new(tls) : nullptr, SSL_free),
        timeout_(timeout) {
    fcntl(socket_, F_SETFL, O_NONBLOCK);
    is_broken_ = tls != nullptr && (!tls_ || SSL_set_fd(tls_.get(), socket_) != 1);
    if (tls_) SSL_set_accept_state(tls_.get());
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override { close(socket_); }

  // Whether a request has begun, which then has its time.
  bool AwaitRequest(std::chrono::milliseconds idle, const std::function<bool()>& is_stopping) {
    constexpr std::chrono::milliseconds kStep(100);
    for (const auto end = Clock::now() + idle; !is_broken_ && !is_stopping();) {
      if (is_readable() || Poll(POLLIN, Clock::now() + kStep)) {
        head_.clear();
        deadline_ = Clock::now() + timeout_;
        return true;
      }
      if (Clock::now() > end) break;
    }
    return false;
  }

  // The library percent-decodes the values, which would change a token or a cookie.
  httplib::Headers HeadersAsSent() const {
    httplib::Headers headers;
    std::string_view rest = head_;
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      rest.remove_prefix(end + 1);
      const std::string_view line = rest.substr(0, rest.find('\n'));
      if (const std::size_t colon = line.find(':');
          colon != std::string_view::npos && line.ends_with('\r')) {
        headers.emplace(Lower(line.substr(0, colon)), Trim(line.substr(colon + 1)));
      }
    }
    return headers;
  }

  bool is_readable() const override {
    return !unread_.empty() || (tls_ && SSL_has_pending(tls_.get()) == 1);
  }
  bool wait_readable() const override { return is_readable() || Poll(POLLIN, deadline_); }
  bool wait_writable() const override { return Poll(POLLOUT, Clock::now() + timeout_); }

  ssize_t read(char* out, std::size_t size) override {
    constexpr std::size_t kMaxHeadBytes = 128 << 10;
    if (unread_.empty()) {
      const ssize_t got = Transfer(POLLIN, deadline_, [&] {
        return tls_ ? SSL_read(tls_.get(), buffer_.data(), static_cast<int>(buffer_.size()))
                    : recv(socket_, buffer_.data(), buffer_.size(), 0);
      });
      if (got <= 0) return got;
      unread_ = {buffer_.data(), static_cast<std::size_t>(got)};
    }
    size = unread_.copy(out, size);
    unread_.remove_prefix(size);
    if (!head_.ends_with("\r\n\r\n")) head_.append(out, size);
    is_broken_ |= head_.size() > kMaxHeadBytes;
    return is_broken_ ? -1 : static_cast<ssize_t>(size);
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    const auto deadline = Clock::now() + timeout_;
    for (std::string_view rest(bytes, size); !rest.empty();) {
      const int part = static_cast<int>(std::min(rest.size(), buffer_.size() * 64));
      const ssize_t sent = Transfer(POLLOUT, deadline, [&] {
        return tls_ ? SSL_write(tls_.get(), rest.data(), part)
                    : send(socket_, rest.data(), part, MSG_NOSIGNAL);
      });
      if (sent <= 0) return -1;
      rest.remove_prefix(sent);
    }
    return static_cast<ssize_t>(size);
  }

  void get_remote_ip_and_port(std::string& ip, int& port) const override {
    httplib::detail::get_remote_ip_and_port(socket_, ip, port);
  }
  void get_local_ip_and_port(std::string& ip, int& port) const override {
    httplib::detail::get_local_ip_and_port(socket_, ip, port);
  }
  socket_t socket() const override { return socket_; }
  time_t duration() const override { return 0; }

 private:
  bool Poll(short event, Clock::time_point deadline) const {
    constexpr std::int64_t kLongestMs = 3'600'000;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd wanted{.fd = socket_, .events = event};
    return poll(&wanted, 1,
                static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, kLongestMs))) > 0;
  }

  // Repeats a read or a write while it would have to wait.
  ssize_t Transfer(short event, Clock::time_point deadline, const std::function<ssize_t()>& once) {
    while (!is_broken_ && Clock::now() < deadline) {
      if (tls_) ERR_clear_error();
      const ssize_t done = once();
      if (done > 0) return done;
      if (tls_) {
        const int why = SSL_get_error(tls_.get(), static_cast<int>(done));
        if (why != SSL_ERROR_WANT_READ && why != SSL_ERROR_WANT_WRITE) break;
        event = why == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
      } else if (done == 0 || (errno != EAGAIN && errno != EINTR)) {
        break;
      }
      Poll(event, deadline);
    }
    is_broken_ = true;
    return -1;
  }

  int socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_;
  std::chrono::milliseconds timeout_;
  Clock::time_point deadline_;
  bool is_broken_ = false;
  std::array<char, 16384> buffer_ = {};
  std::string_view unread_;
  std::string head_;  // The request up to its body.
};

// Only the listening thread calls it.
class ConnectionThreads final : public httplib::TaskQueue {
 public:
  explicit ConnectionThreads(std::int64_t most) : most_(most) {}

  bool enqueue(std::function<void()> serve) override {
    running_.remove_if([](const std::future<void>& each) {
      return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (std::ssize(running_) >= most_) return false;
    try {
      running_.push_back(std::async(std::launch::async, std::move(serve)));
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  void shutdown() override { running_.clear(); }

 private:
  std::int64_t most_;
  std::list<std::future<void>> running_;
};

}  // namespace

class HttpServer::Listener final : private httplib::Server {
 public:
  Listener(const HttpServerOptions& options, HttpServer::Handler handler)
      : options_(options), handler_(std::move(handler)), tls_(LoadCertificate(options)) {
    const Server::Handler answer = std::bind_front(&Listener::Answer, this);
    constexpr const char* kAnyPath = R"([\s\S]*)";
    Get(kAnyPath, answer).Post(kAnyPath, answer).Put(kAnyPath, answer);
    Patch(kAnyPath, answer).Delete(kAnyPath, answer).Options(kAnyPath, answer);
    set_payload_max_length(options.max_body_bytes);
    set_keep_alive_timeout(std::chrono::floor<std::chrono::seconds>(options.idle_timeout));
    set_tcp_nodelay(true);
    // The default would share a port that another process is serving.
    set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    new_task_queue = [this] { return new ConnectionThreads(options_.max_connections); };
    Bind();
    thread_ = std::jthread([this] { listen_after_bind(); });
    wait_until_ready();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() override { stop(); }

  int port() const { return port_; }

 private:
  void Bind() {
    constexpr int kLastPort = 65535;
    if (options_.port < 0 || options_.port > kLastPort) {
      throw Error(ErrorKind::kUsage, Str("there is no port {}", options_.port),
                  Str("give a number up to {}", kLastPort));
    }
    port_ = options_.port == 0 ? bind_to_any_port(options_.host) : static_cast<int>(options_.port);
    if (options_.port == 0 ? port_ > 0 : bind_to_port(options_.host, port_)) return;
    throw Error(ErrorKind::kIo, Str("cannot listen on {} port {}", options_.host, options_.port),
                "check that the address is this machine's, and that the port is free");
  }

  void Answer(const httplib::Request& request, httplib::Response& response) const {
    HttpResponse answer = handler_({request.method,
                                    request.target,
                                    {request.headers.begin(), request.headers.end()},
                                    request.body,
                                    request.remote_addr});
    response.status = answer.status;
    for (const auto& [name, value] : answer.headers) response.set_header(name, value);
    response.body = std::move(answer.body);
  }

  bool process_and_close_socket(socket_t socket) override {
    Connection connection(socket, tls_.get(), options_.transfer_timeout);
    std::string address;
    int remote_port = 0;
    connection.get_remote_ip_and_port(address, remote_port);
    bool goes_on = true;
    while (goes_on && connection.AwaitRequest(options_.idle_timeout,
                                              [&] { return svr_sock_ == INVALID_SOCKET; })) {
      bool is_well_formed = false;
      bool is_last = false;
      const auto prepare = [&](httplib::Request& request) {
        is_well_formed = true;
        request.headers = connection.HeadersAsSent();
        request.ranges.clear();
      };
      goes_on = process_request(connection, address, remote_port, options_.host, port_, false,
                                is_last, prepare) &&
                is_well_formed && !is_last;
    }
    return true;
  }

  HttpServerOptions options_;
  HttpServer::Handler handler_;
  TlsContext tls_;
  int port_ = 0;
  std::jthread thread_;
};

HttpServer::HttpServer(const HttpServerOptions& options, Handler handler)
    : listener_(std::make_unique<Listener>(options, std::move(handler))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return listener_->port(); }

}  // namespace lakekey::io
