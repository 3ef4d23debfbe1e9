#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "apps/server/pgwire/socket.h"

namespace lakekey::serve {

/// What the server's processes know of one connection.
struct ConnectionSlot {
  std::atomic<bool> is_logged_in;
  std::atomic<std::int32_t> secret;  ///< A cancel request must quote this number.
  std::atomic<bool> is_cancelled;
};

/// Password authentication by SCRAM-SHA-256 (RFC 5802 and 7677). Keeps keys, not the password.
class Scram {
 public:
  explicit Scram(const std::string& password);

  /// Returns if the client knows the password, and throws a PgError if not. With an `end_point` of
  /// TLS, it also offers channel binding.
  void Authenticate(Channel& channel, const std::string& end_point) const;

 private:
  std::string salt_;
  std::string stored_key_;
  std::string server_key_;
};

/// Authentication of connections. `slots` must outlive it.
class Authenticator {
 public:
  Authenticator(const ServeOptions& options, std::span<ConnectionSlot> slots);

  /// Talks to a new client until it has the slot, and returns the parameters that it sent. Gives
  /// nothing if the client only came to cancel a statement, and throws a PgError if it is refused.
  std::optional<std::map<std::string, std::string>> Authenticate(Socket& socket,
                                                                 std::size_t slot) const;

 private:
  void Negotiate(Socket& socket, bool is_for_tls) const;

  std::span<ConnectionSlot> slots_;
  std::int64_t max_connections_;
  std::optional<Tls> tls_;
  std::optional<Scram> scram_;
};

}  // namespace lakekey::serve
