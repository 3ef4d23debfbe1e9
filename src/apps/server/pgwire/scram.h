#pragma once

// Password authentication by SCRAM-SHA-256 (RFC 5802 and 7677).

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "apps/server/pgwire/wire.h"

namespace lakekey::serve {

/// What a server keeps in place of a password.
struct Verifier {
  /// With a new salt. Throws unless the password is printable ASCII.
  static Verifier Of(const std::string& password);
  /// From Postgres's form, SCRAM-SHA-256$iterations:salt$stored key:server key.
  static std::optional<Verifier> Parse(std::string_view text);
  std::string Text() const;

  bool operator==(const Verifier&) const = default;

  int iterations = 0;
  std::string salt;
  std::string stored_key;
  std::string server_key;
};

/// Asks the client to prove that it knows the password. If it does, this returns the message that
/// ends the exchange, and has not sent it. With an `end_point` of TLS, it offers channel binding.
std::optional<Message> RunScram(Channel& channel, const Verifier& verifier,
                                const std::string& end_point);

std::string Sha256(std::string_view bytes);
std::string Hmac(std::string_view key, std::string_view bytes);
std::string RandomBytes(std::size_t count);

}  // namespace lakekey::serve
