#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "apps/server/pgwire/connection_slots.h"
#include "apps/server/pgwire/scram.h"
#include "apps/server/pgwire/socket.h"
#include "lakekey/serve.h"

namespace lakekey::serve {

/// Authentication of connections. `slots` must outlive it.
class Authenticator {
 public:
  Authenticator(const ServeOptions& options, const ConnectionSlots& slots);

  /// Talks to a new client until it has the slot, and returns the parameters that it sent. Gives
  /// nothing if the client only came to cancel a statement, and throws a PgError if it is refused.
  std::optional<std::map<std::string, std::string>> Authenticate(Socket& socket,
                                                                 std::size_t slot) const;

 private:
  void Negotiate(Socket& socket, bool is_for_tls) const;

  const ConnectionSlots& slots_;
  std::int64_t max_connections_;
  std::optional<Tls> tls_;
  std::optional<Scram> scram_;
};

}  // namespace lakekey::serve
