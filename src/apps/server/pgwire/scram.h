#pragma once

#include <cstddef>
#include <string>

#include "apps/server/pgwire/channel.h"

namespace lakekey::serve {

std::string RandomBytes(std::size_t count);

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

}  // namespace lakekey::serve
