#include "apps/server/pgwire/scram.h"

#include <arrow/util/base64.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/error.h"

namespace lakekey::serve {
namespace {

constexpr int kIterations = 4096;
constexpr std::size_t kMaxSaslBytes = 1024;
constexpr int kAskSasl = 10;
constexpr int kContinueSasl = 11;
constexpr int kFinishSasl = 12;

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

}  // namespace

std::string RandomBytes(std::size_t count) {
  std::string bytes(count, '\0');
  Require(RAND_bytes(Raw(bytes), static_cast<int>(count)) == 1, "OpenSSL has random bytes");
  return bytes;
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
