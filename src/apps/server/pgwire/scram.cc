#include "apps/server/pgwire/scram.h"

#include <arrow/util/base64.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "lakekey/serve.h"

namespace lakekey {
namespace serve {
namespace {

using arrow::util::base64_encode;

constexpr std::string_view kVerifierStart = "SCRAM-SHA-256$";
constexpr std::size_t kMaxSaslBytes = 1024;
constexpr int kAskSasl = 10;
constexpr int kContinueSasl = 11;
constexpr int kFinishSasl = 12;

unsigned char* Raw(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }
const unsigned char* Raw(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// Empty if the text is not Base64.
std::string FromBase64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(Raw(bytes), Raw(text), static_cast<int>(text.size()));
  bytes.resize(std::max<std::int64_t>(0, size - std::ranges::count(text, '=')));
  return base64_encode(bytes) == text ? bytes : "";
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

}  // namespace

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

std::string RandomBytes(std::size_t count) {
  std::string bytes(count, '\0');
  Require(RAND_bytes(Raw(bytes), static_cast<int>(count)) == 1, "OpenSSL has random bytes");
  return bytes;
}

Verifier Verifier::Of(const std::string& password) {
  // Clients normalise other characters (SASLprep), and not all in the same way.
  if (!std::ranges::all_of(password, [](char c) { return c >= ' ' && c <= '~'; })) {
    throw Error(ErrorKind::kUsage, "the password holds a character that is not printable ASCII",
                "choose one of letters, digits and punctuation");
  }
  Verifier verifier{.iterations = 4096, .salt = RandomBytes(16)};
  std::string salted(SHA256_DIGEST_LENGTH, '\0');
  PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), Raw(verifier.salt),
                    static_cast<int>(verifier.salt.size()), verifier.iterations, EVP_sha256(),
                    SHA256_DIGEST_LENGTH, Raw(salted));
  verifier.stored_key = Sha256(Hmac(salted, "Client Key"));
  verifier.server_key = Hmac(salted, "Server Key");
  return verifier;
}

std::optional<Verifier> Verifier::Parse(std::string_view text) {
  constexpr std::size_t kMaxSaltBytes = 256;
  if (!text.starts_with(kVerifierStart)) return std::nullopt;
  text.remove_prefix(kVerifierStart.size());
  const auto take = [&](char end) {
    const std::string_view part = text.substr(0, text.find(end));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
  };
  Verifier verifier{ParseWhole<int>(take(':')).value_or(0), FromBase64(take('$')),
                    FromBase64(take(':')), FromBase64(text)};
  if (verifier.iterations <= 0 || verifier.salt.empty() || verifier.salt.size() > kMaxSaltBytes ||
      verifier.stored_key.size() != SHA256_DIGEST_LENGTH ||
      verifier.server_key.size() != SHA256_DIGEST_LENGTH) {
    return std::nullopt;
  }
  return verifier;
}

std::string Verifier::Text() const {
  return Str("{}{}:{}${}:{}", kVerifierStart, iterations, base64_encode(salt),
             base64_encode(stored_key), base64_encode(server_key));
}

std::optional<Message> RunScram(Channel& channel, const Verifier& verifier,
                                const std::string& end_point) {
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
  nonce = nonce.substr(0, nonce.find(',')) + base64_encode(RandomBytes(18));

  const std::string challenge =
      Str("r={},s={},i={}", nonce, base64_encode(verifier.salt), verifier.iterations);
  const std::string last = Exchange(channel, Step(kContinueSasl, challenge));
  const std::size_t proof_at = last.rfind(",p=");
  Expect(last.starts_with(
             Str("c={},r={},", base64_encode(header + (is_bound ? end_point : "")), nonce)) &&
         proof_at != std::string::npos);
  std::string client_key = FromBase64(std::string_view(last).substr(proof_at + 3));
  Expect(client_key.size() == SHA256_DIGEST_LENGTH);

  const std::string said =
      Str("{},{},{}", first.substr(header.size()), challenge, last.substr(0, proof_at));
  const std::string& stored_key = verifier.stored_key;
  std::ranges::transform(client_key, Hmac(stored_key, said), client_key.begin(),
                         std::bit_xor<char>());
  if (CRYPTO_memcmp(Sha256(client_key).data(), stored_key.data(), stored_key.size()) != 0)
    return std::nullopt;
  return Step(kFinishSasl, "v=" + base64_encode(Hmac(verifier.server_key, said)));
}

}  // namespace serve

std::string MakeVerifier(const std::string& password) {
  return serve::Verifier::Of(password).Text();
}

}  // namespace lakekey
