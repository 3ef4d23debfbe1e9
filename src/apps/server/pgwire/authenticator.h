#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "apps/server/pgwire/link.h"
#include "apps/server/pgwire/log.h"
#include "apps/server/pgwire/socket.h"

namespace lakekey::serve {

/// What the server's processes know of one connection.
struct ConnectionSlot {
  std::atomic<bool> is_logged_in;
  std::atomic<std::int32_t> pid;
  std::atomic<std::int32_t> secret;  ///< A cancel request must quote this number.
  std::atomic<bool> is_cancelled;
};

struct Login {
  std::map<std::string, std::string> parameters;  ///< Those that the client started with.
  std::string address;
  std::vector<std::string> only;  ///< From the file of users.
};

/// Authentication of connections. `slots` must outlive it.
class Authenticator {
 public:
  Authenticator(const ServeOptions& options, std::span<ConnectionSlot> slots);

  /// Talks to a new client until it has the slot. Gives nothing if the client only came to cancel a
  /// statement, and throws a PgError if it is refused. `log` may be null.
  std::optional<Login> Authenticate(Socket& socket, std::size_t slot, const Link& server,
                                    const Log* log) const;

 private:
  void Negotiate(Socket& socket, bool is_for_tls) const;

  std::span<ConnectionSlot> slots_;
  std::int64_t max_connections_;
  bool asks_for_passwords_;
  std::optional<Tls> tls_;
};

}  // namespace lakekey::serve
