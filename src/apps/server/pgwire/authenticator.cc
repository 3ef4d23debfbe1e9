#include "apps/server/pgwire/authenticator.h"

#include <arrow/util/base64.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::serve {
namespace {

constexpr std::size_t kMaxStartupBytes = 10'000;
constexpr std::uint32_t kCancelRequest = 80'877'102;
constexpr std::uint32_t kTlsRequest = 80'877'103;
constexpr std::uint32_t kGssRequest = 80'877'104;
constexpr std::uint32_t kProtocolVersion = 3 << 16;
constexpr int kIterations = 4096;
constexpr std::size_t kMaxSaslBytes = 1024;
constexpr int kAskSasl = 10;
constexpr int kContinueSasl = 11;
constexpr int kFinishSasl = 12;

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

unsigned char* Raw(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
const unsigned char* Raw(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

std::string Sha256(std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(Raw(bytes), bytes.size(), Raw(hash));
  return hash;
}

std::string Hmac(std::string_view key, std::string_view bytes) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Raw(bytes), bytes.size(), Raw(hash),
       nullptr);
  return hash;
}

void Expect(bool holds) {
  if (!holds) throw PgError(PgError::kProtocol, "the client does not follow SCRAM-SHA-256");
}

std::string Exchange(Channel& channel, const Message& question) {
  channel.Send(question);
  channel.Flush();
  Message answer = channel.Receive(kMaxSaslBytes);
  Expect(answer.type == 'p');
  return std::move(answer.body);
}

Message Step(int step, std::string_view data) {
  Message message{'R'};
  message.Int32(step).body += data;
  return message;
}

std::string RandomBytes(std::size_t count) {
  std::string bytes(count, '\0');
  Require(RAND_bytes(Raw(bytes), static_cast<int>(count)) == 1, "OpenSSL has random bytes");
  return bytes;
}

}  // namespace

Authenticator::Authenticator(const ServeOptions& options, std::span<ConnectionSlot> slots)
    : slots_(slots), max_connections_(options.max_connections) {
  if (!options.tls_certificate.empty()) tls_.emplace(options);
  if (!options.password.empty()) scram_.emplace(options.password);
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

std::optional<std::map<std::string, std::string>> Authenticator::Authenticate(
    Socket& socket, std::size_t slot) const {
  std::map<std::string, std::string> parameters;
  while (true) {
    const std::string body = socket.ReceiveBody(kMaxStartupBytes);
    MessageReader fields(body);
    const auto request = fields.Int<std::uint32_t>();
    if (request == kCancelRequest) {
      const std::uint32_t other = fields.Int<std::uint32_t>() - 1;
      const auto secret = fields.Int<std::int32_t>();
      if (other < slots_.size() && slots_[other].is_logged_in && slots_[other].secret == secret) {
        slots_[other].is_cancelled = true;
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
  if (scram_) {
    scram_->Authenticate(socket, tls_ ? tls_->EndPoint() : "");
  } else {
    RequireOwnUser(socket);
  }

  ConnectionSlot& own = slots_[slot];
  own.secret = MessageReader(RandomBytes(4)).Int<std::int32_t>();
  own.is_logged_in = true;
  if (std::ranges::count_if(slots_, &ConnectionSlot::is_logged_in) > max_connections_) {
    own.is_logged_in = false;
    throw PgError("53300",
                  Str("the server already has {}", Counted(max_connections_, "connection")),
                  Msg("close one, or raise `--max-connections`"));
  }
  socket.Send(Message{'R'}.Int32(0));
  socket.Send(Message{'K'}.Int32(static_cast<std::int32_t>(slot) + 1).Int32(own.secret));
  return parameters;
}

Scram::Scram(const std::string& password) : salt_(RandomBytes(16)) {
  // Clients normalise other characters (SASLprep), and not all in the same way.
  if (!std::ranges::all_of(password, [](char c) { return c >= ' ' && c <= '~'; })) {
    throw Error(ErrorKind::kUsage, "the password holds a character that is not printable ASCII",
                "choose one of letters, digits and punctuation");
  }
  std::string salted(SHA256_DIGEST_LENGTH, '\0');
  PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), Raw(salt_),
                    static_cast<int>(salt_.size()), kIterations, EVP_sha256(), SHA256_DIGEST_LENGTH,
                    Raw(salted));
  stored_key_ = Sha256(Hmac(salted, "Client Key"));
  server_key_ = Hmac(salted, "Server Key");
}

void Scram::Authenticate(Channel& channel, const std::string& end_point) const {
  Message offer = Step(kAskSasl, "");
  if (!end_point.empty()) offer.Text("SCRAM-SHA-256-PLUS");
  const std::string opening = Exchange(channel, offer.Text("SCRAM-SHA-256").Text(""));
  MessageReader fields(opening);
  const std::string mechanism = fields.Text();
  const std::string_view first = fields.Value().value_or("");
  const bool is_bound = !end_point.empty() && mechanism == "SCRAM-SHA-256-PLUS";
  Expect(is_bound || mechanism == "SCRAM-SHA-256");
  // With "y" a client says that it could bind but saw no offer, so somebody has removed ours.
  const std::string header = is_bound ? "p=tls-server-end-point,,"
                             : end_point.empty() && first.starts_with("y,,") ? "y,,"
                                                                             : "n,,";
  const std::size_t nonce_at = first.find(",r=");
  Expect(first.starts_with(header + "n=") && nonce_at != std::string_view::npos);
  std::string nonce(first.substr(nonce_at + 3));
  nonce = nonce.substr(0, nonce.find(',')) + arrow::util::base64_encode(RandomBytes(18));

  const std::string challenge =
      Str("r={},s={},i={}", nonce, arrow::util::base64_encode(salt_), kIterations);
  const std::string last = Exchange(channel, Step(kContinueSasl, challenge));
  const std::size_t proof_at = last.rfind(",p=");
  constexpr int kProofLetters = 44;
  Expect(
      last.starts_with(Str(
          "c={},r={},", arrow::util::base64_encode(header + (is_bound ? end_point : "")), nonce)) &&
      proof_at != std::string::npos && last.size() == proof_at + 3 + kProofLetters);
  std::string client_key(kProofLetters, '\0');
  Expect(EVP_DecodeBlock(Raw(client_key), Raw(last) + proof_at + 3, kProofLetters) > 0);
  client_key.resize(SHA256_DIGEST_LENGTH);

  const std::string said =
      Str("{},{},{}", first.substr(header.size()), challenge, last.substr(0, proof_at));
  std::ranges::transform(client_key, Hmac(stored_key_, said), client_key.begin(),
                         std::bit_xor<char>());
  if (CRYPTO_memcmp(Sha256(client_key).data(), stored_key_.data(), stored_key_.size()) != 0) {
    throw PgError("28P01", "password authentication failed");
  }
  channel.Send(Step(kFinishSasl, "v=" + arrow::util::base64_encode(Hmac(server_key_, said))));
}

}  // namespace lakekey::serve
