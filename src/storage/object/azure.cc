#include <azure/core/base64.hpp>
#include <azure/core/http/transport.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/storage/blobs/blob_container_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>
#include <azure/storage/common/storage_credential.hpp>
#include <azure/storage/common/storage_exception.hpp>

#include <algorithm>
#include <array>

#include "base/deferred_libraries.h"
#include "base/error.h"
#include "base/text.h"
#include "storage/object/bucket.h"
#include "storage/object/http.h"
#include "storage/object/vended_credentials.h"

namespace lakekey::storage {
namespace {

namespace blobs = Azure::Storage::Blobs;

// A table's log can name any URL, and credentials must not follow it to a stranger's host.
constexpr std::array<std::string_view, 4> kClouds = {
    "core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net", "fabric.microsoft.com"};

class ReplyBody final : public Azure::Core::IO::BodyStream {
 public:
  explicit ReplyBody(std::string bytes) : bytes_(std::move(bytes)) {}

  std::int64_t Length() const override { return std::ssize(bytes_); }

 private:
  std::size_t OnRead(std::uint8_t* out, std::size_t most,
                     const Azure::Core::Context& /*context*/) override {
    const std::size_t count = bytes_.copy(reinterpret_cast<char*>(out), most, offset_);
    offset_ += count;
    return count;
  }

  std::string bytes_;
  std::size_t offset_ = 0;
};

// When a reply is lost, the SDK's own transport sends the request again without rewinding its
// body, and both ends then wait for each other for a minute.
class Transport final : public Azure::Core::Http::HttpTransport {
 public:
  explicit Transport(std::shared_ptr<VendedCredentials> vended) : vended_(std::move(vended)) {}

  std::unique_ptr<Azure::Core::Http::RawResponse> Send(
      Azure::Core::Http::Request& request, const Azure::Core::Context& context) override {
    std::vector<std::string> headers;
    for (const auto& [name, value] : request.GetHeaders())
      headers.push_back(Str("{}: {}", name, value));
    // The signature covers the content type, so curl must not add one.
    if (!request.GetHeader("Content-Type")) headers.emplace_back("Content-Type:");
    std::string body(request.GetBodyStream()->Length(), '\0');
    request.GetBodyStream()->ReadToCount(reinterpret_cast<std::uint8_t*>(body.data()), body.size(),
                                         context);
    std::string url = request.GetUrl().GetAbsoluteUrl();
    if (vended_) {
      const std::string signature = vended_->current().token;
      url += url.find('?') == std::string::npos ? '?' : '&';
      url += signature.substr(signature.starts_with('?') ? 1 : 0);
    }
    HttpReply reply = Http(request.GetMethod().ToString(), url, headers, body);
    auto response = std::make_unique<Azure::Core::Http::RawResponse>(
        1, 1, static_cast<Azure::Core::Http::HttpStatusCode>(reply.status), "");
    for (const auto& [name, value] : reply.headers) response->SetHeader(name, value);
    response->SetBodyStream(std::make_unique<ReplyBody>(std::move(reply.body)));
    return response;
  }

 private:
  std::shared_ptr<VendedCredentials> vended_;
};

blobs::BlobContainerClient Connect(const Location& location) {
  const std::string_view authority = location.authority;
  const std::string container(authority.substr(0, authority.find('@')));
  const std::string host = Lower(authority.substr(container.size() + 1));
  const std::string account = host.substr(0, host.find('.'));
  const auto* cloud = std::ranges::find_if(kClouds, [&](std::string_view name) {
    return host == Str("{}.dfs.{}", account, name) || host == Str("{}.blob.{}", account, name);
  });
  if (cloud == kClouds.end()) {
    throw Error(ErrorKind::kUsage, Str("{} is not a host of Azure Storage", host),
                "write ACCOUNT.dfs.core.windows.net, and put another in AZURE_STORAGE_ENDPOINT");
  }
  blobs::BlobClientOptions options;
  options.Retry.MaxRetries = 0;
  const std::shared_ptr<VendedCredentials> vended = VendedFor(location);
  options.Transport.Transport = std::make_shared<Transport>(vended);
  const StoreSettings settings = SettingsFor(location);
  const auto either = [](const std::string& stated, const char* variable) {
    return stated.empty() ? Setting(variable) : stated;
  };
  const bool is_stated = !settings.endpoint.empty() || !settings.account_key.empty();
  if (const std::string text =
          is_stated ? settings.connection_string
                    : either(settings.connection_string, "AZURE_STORAGE_CONNECTION_STRING");
      !text.empty() && !vended) {
    auto client = blobs::BlobContainerClient::CreateFromConnectionString(text, container, options);
    const Azure::Core::Url url(client.GetUrl());
    if (url.GetHost().starts_with(account + ".") || url.GetPath().starts_with(account + "/"))
      return client;
  }
  std::string endpoint = either(settings.endpoint, "AZURE_STORAGE_ENDPOINT");
  if (endpoint.empty()) endpoint = Str("https://{}.blob.{}", account, *cloud);
  const std::string url = JoinPath(endpoint, container);
  if (vended) return blobs::BlobContainerClient(url, options);
  if (const std::string key = either(settings.account_key, "AZURE_STORAGE_ACCOUNT_KEY");
      !key.empty()) {
    return blobs::BlobContainerClient(
        url, std::make_shared<Azure::Storage::StorageSharedKeyCredential>(account, key), options);
  }
  if (const std::string token = Setting("AZURE_STORAGE_SAS_TOKEN"); !token.empty())
    return blobs::BlobContainerClient(url + (token.starts_with('?') ? "" : "?") + token, options);
  return blobs::BlobContainerClient(
      url, std::make_shared<Azure::Identity::DefaultAzureCredential>(), options);
}

template <typename Call>
auto Send(const Call& call) {
  try {
    return call();
  } catch (const Azure::Core::RequestFailedException& error) {
    const int status = error.ErrorCode == "BlobAlreadyExists" ? RequestFailure::kTaken
                                                              : static_cast<int>(error.StatusCode);
    if (status == RequestFailure::kNoReply) throw RequestFailure{status, error.what()};
    if (status == RequestFailure::kMissing || error.ErrorCode.empty()) throw Refusal(status);
    throw RequestFailure{status, error.ErrorCode};
  } catch (const Azure::Core::Credentials::AuthenticationException& error) {
    throw RequestFailure{401, error.what()};
  } catch (const std::runtime_error& error) {
    // Such as a key that is not base64, or a reply that is not XML.
    throw RequestFailure{400, error.what()};
  }
}

std::int64_t Milliseconds(const Azure::DateTime& time) {
  return static_cast<std::chrono::system_clock::time_point>(time).time_since_epoch() /
         std::chrono::milliseconds(1);
}

std::string TagOf(const Azure::ETag& tag) { return tag.HasValue() ? Unquote(tag.ToString()) : ""; }

Azure::Core::IO::MemoryBodyStream BodyOf(std::string_view bytes) {
  return Azure::Core::IO::MemoryBodyStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                           bytes.size());
}

template <typename Options>
Options OptionsFor(const Placement& placement) {
  Options options;
  if (!placement.writer.empty()) options.Metadata[kWriterMetadata] = placement.writer;
  if (placement.if_absent) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
  return options;
}

class BlockUpload final : public Upload {
 public:
  BlockUpload(blobs::BlockBlobClient blob, Placement placement)
      : blob_(std::move(blob)), placement_(std::move(placement)) {}

  void Add(int number, std::string_view bytes) override {
    auto body = BodyOf(bytes);
    Send([&] { blob_.StageBlock(IdOf(number), body); });
  }

  void Finish(int parts) override {
    std::vector<std::string> ids;
    for (int i = 0; i < parts; ++i) ids.push_back(IdOf(i));
    Send(
        [&] { blob_.CommitBlockList(ids, OptionsFor<blobs::CommitBlockListOptions>(placement_)); });
  }

  // Azure drops blocks that are not committed within a week.
  void Abort() override {}

 private:
  // Concurrent writers of one name stage their blocks in the same place.
  std::string IdOf(int number) const {
    const std::string id = Str("{}{:06}", placement_.writer, number);
    return Azure::Core::Convert::Base64Encode({id.begin(), id.end()});
  }

  blobs::BlockBlobClient blob_;
  Placement placement_;
};

class Container final : public Bucket {
 public:
  explicit Container(blobs::BlobContainerClient client) : client_(std::move(client)) {}

  Object Head(const std::string& key) override {
    auto blob = Send([&] { return client_.GetBlobClient(key).GetProperties().Value; });
    // With a hierarchical namespace, a folder is a blob that says so.
    return {.entry = {.is_folder = blob.Metadata["hdi_isfolder"] == "true",
                      .size = blob.BlobSize,
                      .modified_ms = Milliseconds(blob.LastModified),
                      .tag = TagOf(blob.ETag)},
            .writer = blob.Metadata[kWriterMetadata]};
  }

  Object Get(const std::string& key, std::optional<ByteRange> range) override {
    blobs::DownloadBlobOptions options;
    if (range) options.Range = Azure::Core::Http::HttpRange{range->offset, range->size};
    return Send([&] {
      const auto blob = client_.GetBlobClient(key).Download(options).Value;
      Object object{.entry = {.tag = TagOf(blob.Details.ETag)},
                    .bytes = std::string(blob.BodyStream->Length(), '\0')};
      auto* out = reinterpret_cast<std::uint8_t*>(object.bytes.data());
      blob.BodyStream->ReadToCount(out, object.bytes.size());
      return object;
    });
  }

  Page List(const ListRequest& wanted) override {
    if (wanted.after.empty() || !wanted.page.empty()) return ListFrom(wanted, "");
    // Not every service behind this API knows startFrom. One that refuses it, or finds nothing
    // with it, is asked again from the start, since an empty log would pass for no table.
    try {
      Page found = ListFrom(wanted, wanted.after);
      if (!found.entries.empty() || !found.next.empty()) return found;
    } catch (const RequestFailure& failure) {
      if (failure.status != RequestFailure::kBadRequest) throw;
    }
    return ListFrom(wanted, "");
  }

  void Put(const Placement& placement, std::string_view bytes) override {
    auto body = BodyOf(bytes);
    Send([&] {
      client_.GetBlockBlobClient(placement.key)
          .Upload(body, OptionsFor<blobs::UploadBlockBlobOptions>(placement));
    });
  }

  std::unique_ptr<Upload> Begin(const Placement& placement) override {
    return std::make_unique<BlockUpload>(client_.GetBlockBlobClient(placement.key), placement);
  }

  void Delete(const std::string& key) override {
    Send([&] { client_.GetBlobClient(key).Delete(); });
  }

 private:
  Page ListFrom(const ListRequest& wanted, const std::string& start) {
    blobs::ListBlobsOptions options;
    if (!start.empty()) options.StartFrom = start;
    if (!wanted.prefix.empty()) options.Prefix = wanted.prefix;
    if (!wanted.page.empty()) options.ContinuationToken = wanted.page;
    options.PageSizeHint = wanted.most;
    const auto page_of = [](const auto& reply) {
      Page found{.next = reply.NextPageToken.ValueOr("")};
      for (const auto& blob : reply.Blobs) {
        found.entries.push_back({.name = blob.Name,
                                 .size = blob.BlobSize,
                                 .modified_ms = Milliseconds(blob.Details.LastModified),
                                 .tag = TagOf(blob.Details.ETag)});
      }
      return found;
    };
    if (wanted.deep) return page_of(Send([&] { return client_.ListBlobs(options); }));
    const auto reply = Send([&] { return client_.ListBlobsByHierarchy("/", options); });
    Page found = page_of(reply);
    for (const std::string& folder : reply.BlobPrefixes)
      found.entries.push_back({.name = folder, .is_folder = true});
    return found;
  }

  blobs::BlobContainerClient client_;
};

}  // namespace

std::unique_ptr<Bucket> OpenAzure(const Location& location) {
  LoadDeferred("libazure");
  try {
    return std::make_unique<Container>(Connect(location));
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    // The exception's message could repeat a secret.
    throw Error(ErrorKind::kUsage, "the settings for Azure Storage are malformed",
                "check the variables whose names start with AZURE_");
  }
}

}  // namespace lakekey::storage
