// Google Cloud Storage's JSON API. Arrow's file system for it has no conditional put.

#include <arrow/util/uri.h>

#include <azure/core/datetime.hpp>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "storage/object/bucket.h"
#include "storage/object/google_token.h"
#include "storage/object/http.h"
#include "storage/object/vended_credentials.h"

namespace lakekey::storage {
namespace {

using Json = nlohmann::json;
using arrow::util::UriEscape;

constexpr int kResumeIncomplete = 308;

void RequireWritesAllowed() {
  if (Setting("LAKEKEY_GCS_WRITES") == "true") return;
  throw Error(ErrorKind::kIo,
              "writing to gs:// is off, because it is untested on Google Cloud Storage itself",
              "set LAKEKEY_GCS_WRITES=true to write all the same");
}

template <typename Read>
auto Parse(const HttpReply& reply, const Read& read) {
  try {
    return read(Json::parse(reply.body));
  } catch (const std::exception&) {
    throw RequestFailure{RequestFailure::kNoReply, "the reply is malformed"};
  }
}

Entry EntryOf(const Json& object) {
  const auto time = static_cast<std::chrono::system_clock::time_point>(
      Azure::DateTime::Parse(object.at("updated"), Azure::DateTime::DateFormat::Rfc3339));
  return {.name = object.at("name"),
          .size = std::stoll(object.at("size").get<std::string>()),
          .modified_ms = time.time_since_epoch() / std::chrono::milliseconds(1),
          .tag = object.value("generation", "")};
}

std::string Describe(const Placement& placement) {
  return Dump(Json{{"name", placement.key}, {"metadata", {{kWriterMetadata, placement.writer}}}});
}

class GcsBucket final : public Bucket {
 public:
  explicit GcsBucket(const Location& location)
      : name_(location.authority),
        vended_(location.vended),
        endpoint_(Setting("STORAGE_EMULATOR_HOST")) {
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
    Send("POST", UploadUrl(placement, "multipart"),
         {"Content-Type: multipart/related; boundary=" + boundary},
         Str("--{0}\r\nContent-Type: application/json\r\n\r\n{1}\r\n--{0}\r\n"
             "Content-Type: application/octet-stream\r\n\r\n{2}\r\n--{0}--",
             boundary, Describe(placement), bytes));
  }

  std::unique_ptr<Upload> Begin(const Placement& placement) override {
    HttpReply reply = Send("POST", UploadUrl(placement, "resumable"),
                           {"Content-Type: application/json"}, Describe(placement));
    return std::make_unique<Session>(*this, reply.headers["location"]);
  }

  void Delete(const std::string& key) override {
    RequireWritesAllowed();
    Send("DELETE", Url("", key));
  }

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
    RequireWritesAllowed();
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
