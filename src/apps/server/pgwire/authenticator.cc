#include "apps/server/pgwire/authenticator.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "apps/server/pgwire/scram.h"
#include "apps/server/pgwire/users.h"
#include "base/error.h"
#include "base/text.h"

namespace lakekey::serve {
namespace {

constexpr std::size_t kMaxStartupBytes = 10'000;
constexpr std::uint32_t kCancelRequest = 80'877'102;
constexpr std::uint32_t kTlsRequest = 80'877'103;
constexpr std::uint32_t kGssRequest = 80'877'104;
constexpr std::uint32_t kProtocolVersion = 3 << 16;

// A client that asks for a later minor version, or for extensions, is told to do without.
std::map<std::string, std::string> ReadStartup(Channel& channel, std::uint32_t version,
                                               MessageReader fields) {
  if (version >> 16 != kProtocolVersion >> 16) {
    throw PgError(PgError::kUnsupported, "this server speaks version 3 of the Postgres protocol");
  }
  std::map<std::string, std::string> parameters;
  std::vector<std::string> extensions;
  for (std::string name; !(name = fields.Text()).empty();) {
    RequireText(parameters[name] = fields.Text());
    if (name.starts_with("_pq_.")) extensions.push_back(name);
  }
  fields.RequireEnd();
  if (version != kProtocolVersion || !extensions.empty()) {
    Message offer{'v'};
    offer.Int32(kProtocolVersion).Int32(static_cast<std::int32_t>(extensions.size()));
    for (const std::string& name : extensions) offer.Text(name);
    channel.Send(offer);
  }
  return parameters;
}

void RequireOwnUser(const Socket& socket) {
  const std::optional<uid_t> user = PeerUser(socket.fd());
  if (user == geteuid()) return;
  throw PgError(
      "28000",
      Str("this server has no password, so it admits only the user who started it, and {}",
          user ? Str("this connection is from user {}", *user)
               : "it cannot tell whose this connection is"),
      Msg("connect as that user, or have it started with `--password-file`"));
}

}  // namespace

Authenticator::Authenticator(const ServeOptions& options, std::span<ConnectionSlot> slots)
    : slots_(slots),
      max_connections_(options.max_connections),
      asks_for_passwords_(options.asks_for_passwords()) {
  if (!options.tls_certificate.empty()) tls_.emplace(options);
}

void Authenticator::Negotiate(Socket& socket, bool is_for_tls) const {
  // What was sent before the handshake must not pass for encrypted.
  if (socket.has_unread() || socket.is_encrypted()) {
    throw PgError(PgError::kProtocol, "the request for encryption is out of turn");
  }
  const bool agrees = is_for_tls && tls_;
  socket.Write(agrees ? "S" : "N");
  if (agrees) socket.StartTls(*tls_);
}

std::optional<Login> Authenticator::Authenticate(Socket& socket, std::size_t slot,
                                                 const Link& server, const Log* log) const {
  const auto arrived = std::chrono::steady_clock::now();
  std::map<std::string, std::string> parameters;
  while (true) {
    const std::string body = socket.ReceiveBody(kMaxStartupBytes);
    MessageReader fields(body);
    const auto request = fields.Int<std::uint32_t>();
    if (request == kCancelRequest) {
      const auto pid = fields.Int<std::int32_t>();
      const auto secret = fields.Int<std::int32_t>();
      for (ConnectionSlot& other : slots_) {
        if (other.is_logged_in && other.pid == pid && other.secret == secret) {
          other.is_cancelled = true;
        }
      }
      return std::nullopt;
    }
    if (request != kTlsRequest && request != kGssRequest) {
      parameters = ReadStartup(socket, request, fields);
      break;
    }
    Negotiate(socket, request == kTlsRequest);
  }
  if (tls_ && !socket.is_encrypted()) {
    throw PgError("28000", "this server needs TLS", "connect with sslmode=verify-full");
  }
  Login login{std::move(parameters), PeerAddress(socket.fd(), false)};
  if (asks_for_passwords_) {
    const std::string& name = login.parameters["user"];
    const User user = User::Unpacked(server.Ask(Link::kUser, name));
    const auto signature = RunScram(socket, user.verifier, tls_ ? tls_->EndPoint() : "");
    // A name that no user has may be a password in the wrong place.
    if (!signature && log != nullptr)
      log->Denied(user.is_listed ? name : "", login.address, arrived);
    server.Ask(signature ? Link::kPassed : Link::kFailed, "");
    if (!signature) throw PgError("28P01", "password authentication failed");
    socket.Send(*signature);
    login.only = user.only;
  } else {
    RequireOwnUser(socket);
  }

  ConnectionSlot& own = slots_[slot];
  own.pid = getpid();
  own.secret = MessageReader(RandomBytes(4)).Int<std::int32_t>();
  own.is_logged_in = true;
  if (std::ranges::count_if(slots_, &ConnectionSlot::is_logged_in) > max_connections_) {
    own.is_logged_in = false;
    throw PgError("53300",
                  Str("the server already has {}", Counted(max_connections_, "connection")),
                  Msg("close one, or raise `--max-connections`"));
  }
  socket.Send(Message{'R'}.Int32(0));
  socket.Send(Message{'K'}.Int32(own.pid).Int32(own.secret));
  return login;
}

}  // namespace lakekey::serve
