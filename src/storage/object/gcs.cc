// Google Cloud Storage's JSON API. Arrow's file system for it has no conditional put.

#include <arrow/util/base64.h>
#include <arrow/util/uri.h>
#include <arrow/util/value_parsing.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "storage/object/bucket.h"
#include "storage/object/http.h"
#include "storage/object/vended_credentials.h"

namespace lakekey::storage {
namespace {

using Json = nlohmann::json;
using arrow::util::UriEscape;

constexpr int kResumeIncomplete = 308;
constexpr int kLifeSeconds = 3600;

std::string Base64Url(std::string_view bytes) {
  std::string text = arrow::util::base64_encode(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

// RS256. Empty if the key is of no use.
std::string Sign(const std::string& pem, std::string_view text) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(BIO_new_mem_buf(pem.c_str(), -1),
                                                         BIO_free);
  std::string no_password;
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, no_password.data()), EVP_PKEY_free);
  if (!key) return {};
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> signer(EVP_MD_CTX_new(),
                                                                       EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(key.get()), '\0');
  std::size_t size = signature.size();
  const bool is_signed =
      EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
      EVP_DigestSign(signer.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) == 1;
  return signature.substr(0, is_signed ? size : 0);
}

HttpReply Exchange(const std::string& path) {
  const Json file = Json::parse(Local().ReadAll(path), nullptr, false);
  const auto text = [&](const char* name) {
    return file.contains(name) && file[name].is_string() ? file[name].get<std::string>() : "";
  };
  const std::string url =
      text("token_uri").empty() ? "https://oauth2.googleapis.com/token" : text("token_uri");
  if (text("type") == "authorized_user") {
    return Http("POST", url, {},
                Str("grant_type=refresh_token&client_id={}&client_secret={}&refresh_token={}",
                    UriEscape(text("client_id")), UriEscape(text("client_secret")),
                    UriEscape(text("refresh_token"))));
  }
  const std::time_t now = std::time(nullptr);
  const Json claims = {{"iss", text("client_email")},
                       {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
                       {"aud", url},
                       {"iat", now},
                       {"exp", now + kLifeSeconds}};
  const std::string claim =
      Base64Url(R"({"alg":"RS256","typ":"JWT"})") + "." + Base64Url(claims.dump());
  const std::string signature = Sign(text("private_key"), claim);
  if (text("type") != "service_account" || signature.empty()) {
    // The message leaves out what the file holds.
    throw Error(ErrorKind::kUnsupported,
                Str("{} is neither a service account's key nor a gcloud login", path),
                "put a token in GOOGLE_OAUTH_ACCESS_TOKEN, from: gcloud auth print-access-token");
  }
  return Http(
      "POST", url, {},
      Str("grant_type={}&assertion={}.{}", UriEscape("urn:ietf:params:oauth:grant-type:jwt-bearer"),
          claim, Base64Url(signature)));
}

std::optional<HttpReply> AskForToken() {
  if (const std::string path = Setting("GOOGLE_APPLICATION_CREDENTIALS"); !path.empty())
    return Exchange(path);
  const std::string login =
      Setting("HOME") + "/.config/gcloud/application_default_credentials.json";
  if (Local().Stat(login)) return Exchange(login);
  if (!Setting("STORAGE_EMULATOR_HOST").empty()) return std::nullopt;
  const std::string host = Setting("GCE_METADATA_HOST");
  try {
    return Http("GET",
                Str("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                    host.empty() ? "metadata.google.internal" : host),
                {"Metadata-Flavor: Google"});
  } catch (const RequestFailure&) {
    return std::nullopt;  // This is not one of Google's machines.
  }
}

// An access token from Google's application default credentials: a service account's key, a gcloud
// login or the machine's own account. The token is renewed before it expires.
class GoogleToken {
 public:
  // Empty where there are no credentials. Throws RequestFailure, or Error for an unusable file.
  std::string Get() {
    if (std::string given = Setting("GOOGLE_OAUTH_ACCESS_TOKEN"); !given.empty()) return given;
    const std::scoped_lock lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    if (renew_at_ != decltype(renew_at_)() && now < renew_at_) return token_;
    int life_seconds = kLifeSeconds;
    if (const auto reply = AskForToken()) {
      const Json grant = Json::parse(reply->body, nullptr, false);
      if (reply->status != 200 || !grant.contains("access_token"))
        throw RequestFailure{reply->status >= 500 ? reply->status : 401,
                             "no access token was granted"};
      token_ = grant["access_token"];
      life_seconds = grant.value("expires_in", kLifeSeconds);
    } else if (!token_.empty()) {
      throw RequestFailure{RequestFailure::kNoReply, "the access token cannot be renewed"};
    }
    renew_at_ = now + std::chrono::seconds(life_seconds / 2);
    return token_;
  }

 private:
  std::mutex mutex_;
  std::string token_;
  std::chrono::steady_clock::time_point renew_at_;
};

template <typename Read>
auto Parse(const HttpReply& reply, const Read& read) {
  try {
    return read(Json::parse(reply.body));
  } catch (const std::exception&) {
    throw RequestFailure{RequestFailure::kNoReply, "the reply is malformed"};
  }
}

Entry EntryOf(const Json& object) {
  const std::string time = object.at("updated");
  std::int64_t nanoseconds = 0;
  if (!arrow::internal::ParseTimestampISO8601(time.data(), time.size(), arrow::TimeUnit::NANO,
                                              &nanoseconds)) {
    throw std::invalid_argument("not a time");
  }
  return {.name = object.at("name"),
          .size = std::stoll(object.at("size").get<std::string>()),
          .modified_ms = nanoseconds / 1'000'000,
          .tag = object.value("generation", "")};
}

Json Describe(const Placement& placement) {
  return {{"name", placement.key}, {"metadata", {{kWriterMetadata, placement.writer}}}};
}

// The store refuses bytes that do not have this digest.
std::string Md5Of(std::string_view bytes) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, EVP_md5(), nullptr);
  return arrow::util::base64_encode({reinterpret_cast<const char*>(digest.data()), size});
}

class GcsBucket final : public Bucket {
 public:
  explicit GcsBucket(const Location& location)
      : name_(location.authority),
        vended_(VendedFor(location)),
        endpoint_(SettingsFor(location).endpoint) {
    if (endpoint_.empty()) endpoint_ = Setting("STORAGE_EMULATOR_HOST");
    if (endpoint_.empty()) endpoint_ = "https://storage.googleapis.com";
  }

  Object Head(const std::string& key) override {
    return Parse(Send("GET", Url("", key)), [](const Json& object) {
      return Object{.entry = EntryOf(object),
                    .writer = object.value("metadata", Json::object()).value(kWriterMetadata, "")};
    });
  }

  Object Get(const std::string& key, std::optional<ByteRange> range) override {
    // Otherwise an object that is marked as gzip is unpacked, and its size no longer holds.
    std::vector<std::string> headers = {"Accept-Encoding: gzip"};
    if (range)
      headers.push_back(Str("Range: bytes={}-{}", range->offset, range->offset + range->size - 1));
    HttpReply reply = Send("GET", Url("download/", key) + "?alt=media", headers);
    return {.entry = {.tag = reply.headers["x-goog-generation"]}, .bytes = std::move(reply.body)};
  }

  Page List(const ListRequest& wanted) override {
    std::string url =
        Str("{}?{}maxResults={}", Url("", ""), wanted.deep ? "" : "delimiter=%2F&", wanted.most);
    for (const auto& [name, value] : {std::pair{"prefix", wanted.prefix},
                                      {"startOffset", wanted.after},
                                      {"pageToken", wanted.page}}) {
      if (!value.empty()) url += Str("&{}={}", name, UriEscape(value));
    }
    return Parse(Send("GET", url), [](const Json& listing) {
      Page found{.next = listing.value("nextPageToken", "")};
      for (const Json& folder : listing.value("prefixes", Json::array()))
        found.entries.push_back({.name = folder, .is_folder = true});
      for (const Json& object : listing.value("items", Json::array()))
        found.entries.push_back(EntryOf(object));
      return found;
    });
  }

  void Put(const Placement& placement, std::string_view bytes) override {
    const std::string boundary = NewUuid();
    Json description = Describe(placement);
    // OpenSSL has no MD5 in FIPS mode.
    if (const std::string md5 = Md5Of(bytes); !md5.empty()) description["md5Hash"] = md5;
    Send("POST", UploadUrl(placement, "multipart"),
         {"Content-Type: multipart/related; boundary=" + boundary},
         Str("--{0}\r\nContent-Type: application/json\r\n\r\n{1}\r\n--{0}\r\n"
             "Content-Type: application/octet-stream\r\n\r\n{2}\r\n--{0}--",
             boundary, Dump(description), bytes));
  }

  std::unique_ptr<Upload> Begin(const Placement& placement) override {
    HttpReply reply = Send("POST", UploadUrl(placement, "resumable"),
                           {"Content-Type: application/json"}, Dump(Describe(placement)));
    return std::make_unique<Session>(*this, reply.headers["location"]);
  }

  void Delete(const std::string& key) override { Send("DELETE", Url("", key)); }

 private:
  // A resumable upload. The store skips bytes that it has already.
  class Session final : public Upload {
   public:
    Session(GcsBucket& bucket, std::string url) : bucket_(bucket), url_(std::move(url)) {}

    std::size_t width() const override { return 1; }

    // Only the request that ends the upload may be of any size, so the last bytes wait for it.
    void Add(int /*number*/, std::string_view bytes) override {
      constexpr std::size_t kUnitBytes = 256 << 10;
      const std::string all = rest_ + std::string(bytes);
      const std::size_t size = (all.size() - 1) / kUnitBytes * kUnitBytes;
      if (size > 0 && Append(std::string_view(all).substr(0, size), "*").headers["range"] !=
                          Str("bytes=0-{}", sent_ + size - 1)) {
        throw RequestFailure{RequestFailure::kBusy, "the store kept only a part of the bytes"};
      }
      sent_ += size;
      rest_ = all.substr(size);
    }

    void Finish(int /*parts*/) override {
      if (Append(rest_, std::to_string(sent_ + rest_.size())).status == kResumeIncomplete)
        throw RequestFailure{RequestFailure::kBusy, "the store kept only a part of the bytes"};
    }

    // Google drops a session that is not finished within a week.
    void Abort() override {}

   private:
    HttpReply Append(std::string_view bytes, std::string_view total) {
      return bucket_.Send(
          "PUT", url_,
          {"Content-Type: application/octet-stream",
           Str("Content-Range: bytes {}-{}/{}", sent_, sent_ + bytes.size() - 1, total)},
          bytes);
    }

    GcsBucket& bucket_;
    std::string url_;
    std::size_t sent_ = 0;
    std::string rest_;
  };

  std::string Url(std::string_view service, const std::string& key) const {
    return JoinPath(endpoint_, Str("{}storage/v1/b/{}/o{}{}", service, name_,
                                   key.empty() ? "" : "/", UriEscape(key)));
  }

  std::string UploadUrl(const Placement& placement, std::string_view kind) const {
    return Str("{}?uploadType={}{}", Url("upload/", ""), kind,
               placement.if_absent ? "&ifGenerationMatch=0" : "");
  }

  HttpReply Send(const std::string& method, const std::string& url,
                 std::vector<std::string> headers = {}, std::string_view body = "") {
    if (const std::string token = vended_ ? vended_->current().token : token_.Get(); !token.empty())
      headers.push_back("Authorization: Bearer " + token);
    HttpReply reply = Http(method, url, headers, body);
    if (reply.status < 300 || (reply.status == kResumeIncomplete && method == "PUT")) return reply;
    const Json error = Json::parse(reply.body, nullptr, false);
    const Json::json_pointer message("/error/message");
    if (error.contains(message) && error[message].is_string())
      throw RequestFailure{reply.status, error[message]};
    throw Refusal(reply.status);
  }

  std::string name_;
  std::shared_ptr<VendedCredentials> vended_;
  std::string endpoint_;
  GoogleToken token_;
};

}  // namespace

std::unique_ptr<Bucket> OpenGcs(const Location& location) {
  return std::make_unique<GcsBucket>(location);
}

}  // namespace lakekey::storage
