#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "apps/server/pgwire/wire.h"
#include "lakekey/serve.h"
#include "storage/descriptor.h"

struct ssl_ctx_st;
struct ssl_st;

namespace lakekey::serve {

/// The server's certificate and key.
class Tls {
 public:
  explicit Tls(const ServeOptions& options);

  /// The hash that ties a login to this certificate (tls-server-end-point in RFC 5929). Empty if
  /// the certificate's algorithm names no hash.
  std::string EndPoint() const;

 private:
  friend class Socket;
  std::shared_ptr<ssl_ctx_st> context_;
};

/// An accepted connection. The descriptor is borrowed.
class Socket final : public Channel {
 public:
  Socket(int fd, std::chrono::milliseconds idle_timeout);

  void StartTls(const Tls& tls);
  int fd() const { return fd_; }
  bool is_encrypted() const { return tls_ != nullptr; }
  /// Whether the client has closed its end. Any thread may ask.
  bool IsClosedByPeer() const;

  void Write(std::string_view bytes) override;

 private:
  std::size_t Read(char* out, std::size_t most) override;

  int fd_;
  std::shared_ptr<ssl_st> tls_;
};

class Listener {
 public:
  /// Refuses an address that others can reach, unless the options have a password and TLS.
  explicit Listener(const ServeOptions& options);

  int fd() const { return socket_.fd(); }
  int port() const;

 private:
  storage::Descriptor socket_;
};

/// The IP address of the other end, or "". With `as_network`, an IPv6 address loses the 64 bits
/// that its owner can choose freely.
std::string PeerAddress(int fd, bool as_network);

/// The user who owns the other end of a TCP connection within this machine, as the kernel has it.
/// Nothing if that cannot be told: the end is elsewhere, or no process holds it any more.
std::optional<uid_t> PeerUser(int fd);

}  // namespace lakekey::serve
