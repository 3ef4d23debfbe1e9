#include <aws/core/Aws.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/auth/SSOCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetBucketVersioningRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <functional>
#include <map>
#include <mutex>
#include <sstream>

#include "base/deferred_libraries.h"
#include "base/error.h"
#include "base/text.h"
#include "storage/object/aws.h"
#include "storage/object/bucket.h"
#include "storage/object/vended_credentials.h"

namespace lakekey::storage {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;

// A client serves one bucket, so its rules, which are slow to run, always give the same answer.
class FixedEndpoint final : public Aws::S3::Endpoint::S3EndpointProvider {
 public:
  Aws::Endpoint::ResolveEndpointOutcome ResolveEndpoint(
      const Aws::Endpoint::EndpointParameters& parameters) const override {
    std::call_once(once_, [&] { outcome_ = S3EndpointProvider::ResolveEndpoint(parameters); });
    return outcome_;
  }

 private:
  mutable std::once_flag once_;
  mutable Aws::Endpoint::ResolveEndpointOutcome outcome_;
};

class VendedKeys final : public Aws::Auth::AWSCredentialsProvider {
 public:
  explicit VendedKeys(std::shared_ptr<VendedCredentials> vended) : vended_(std::move(vended)) {}

  Aws::Auth::AWSCredentials GetAWSCredentials() override {
    const Credentials credentials = vended_->current();
    return {credentials.key_id, credentials.secret, credentials.token};
  }

 private:
  std::shared_ptr<VendedCredentials> vended_;
};

// A profile that is named goes before the environment's keys, which the SDK's chain puts first.
class ProfileKeys final : public Aws::Auth::AWSCredentialsProviderChain {
 public:
  explicit ProfileKeys(const std::string& name) {
    AddProvider(std::make_shared<Aws::Auth::ProfileConfigFileAWSCredentialsProvider>(name.c_str()));
    AddProvider(std::make_shared<Aws::Auth::ProcessCredentialsProvider>(name));
    AddProvider(std::make_shared<Aws::Auth::SSOCredentialsProvider>(name));
  }
};

void StartSdk() {
  static std::once_flag once;
  std::call_once(once, [] {
    static Aws::SDKOptions options;
    options.httpOptions.installSigPipeHandler = false;
    Aws::InitAPI(options);
  });
}

Aws::S3::S3ClientConfiguration Configuration(const StoreSettings& settings) {
  StartSdk();
  // The instance's metadata is asked for a region, unless there is one.
  const bool has_region = !settings.region.empty();
  Aws::S3::S3ClientConfiguration config =
      settings.profile.empty()
          ? Aws::S3::S3ClientConfiguration(
                Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = has_region})
          : Aws::S3::S3ClientConfiguration(settings.profile.c_str(), has_region);
  if (has_region) config.region = settings.region;
  config.endpointOverride =
      settings.endpoint.empty()
          ? Aws::Config::EndpointResolver::EndpointSource("s3", config.profileName)
          : settings.endpoint;
  config.useVirtualAddressing = settings.bucket_in_host.value_or(config.endpointOverride.empty());
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  config.maxConnections = 4 * kMaxRequests;
  config.connectTimeoutMs = 5'000;
  config.requestTimeoutMs = 30'000;  // Of silence.
  config.allowSystemProxy = true;
  config.caFile = Setting("AWS_CA_BUNDLE");
  config.disableExpectHeader = true;
  // Many compatible stores know only Content-MD5.
  config.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return config;
}

// Providers keep what they fetch, and are never destroyed, as the SDK is never shut down.
std::shared_ptr<Aws::Auth::AWSCredentialsProvider> KeysOf(const std::string& profile) {
  static auto* known =
      new std::map<std::string, std::shared_ptr<Aws::Auth::AWSCredentialsProvider>>();
  static std::mutex mutex;
  StartSdk();
  const std::scoped_lock lock(mutex);
  auto& keys = (*known)[profile];
  if (!keys && profile.empty())
    keys = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  if (!keys) keys = std::make_shared<ProfileKeys>(profile);
  return keys;
}

RequestFailure FailureOf(const Aws::S3::S3Error& error) {
  RequestFailure failure{static_cast<int>(error.GetResponseCode()), error.GetMessage()};
  const std::string& name = error.GetExceptionName();
  if (failure.status < 300 || error.GetErrorType() == Aws::S3::S3Errors::NETWORK_CONNECTION) {
    // The connection broke, or an error came in the body of a reply that had begun well.
    failure.status = RequestFailure::kNoReply;
  } else if (name == "ConditionalRequestConflict" || name == "RequestTimeout" ||
             name == "OperationAborted") {
    failure.status = RequestFailure::kBusy;
  } else if (name.empty()) {
    return Refusal(failure.status);
  }
  return failure;
}

// Bytes as a request's body.
class Body {
 public:
  template <typename Request>
  Body(Request& request, std::string_view bytes)
      : buffer_(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), bytes.size()) {
    const auto stream = std::make_shared<Aws::IOStream>(&buffer_);
    request.SetContentMD5(
        Aws::Utils::HashingUtils::Base64Encode(Aws::Utils::HashingUtils::CalculateMD5(*stream)));
    request.SetContentLength(std::ssize(bytes));
    request.SetBody(stream);
  }

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

class S3Bucket final : public Bucket {
 public:
  explicit S3Bucket(const Location& location)
      : name_(location.authority), config_(Configuration(SettingsFor(location))) {
    if (const auto vended = VendedFor(location)) {
      keys_ = std::make_shared<VendedKeys>(vended);
    } else if (location.vended) {
      keys_ = KeysOf(SettingsFor(location).profile);
    }
    Connect();
  }

  Object Head(const std::string& key) override {
    const auto reply = Read(&S3Client::HeadObject, For<model::HeadObjectRequest>(key));
    const auto writer = reply.GetMetadata().find(kWriterMetadata);
    return {.entry = {.size = reply.GetContentLength(),
                      .modified_ms = reply.GetLastModified().Millis(),
                      .tag = Unquote(reply.GetETag())},
            .writer = writer != reply.GetMetadata().end() ? writer->second : ""};
  }

  Object Get(const std::string& key, std::optional<ByteRange> range) override {
    auto request = For<model::GetObjectRequest>(key);
    if (range) request.SetRange(Str("bytes={}-{}", range->offset, range->offset + range->size - 1));
    request.SetResponseStreamFactory([&] {
      std::string room;
      room.reserve(range ? range->size : 0);
      return Aws::New<std::stringstream>("lakekey", std::move(room));
    });
    auto reply = Read(&S3Client::GetObject, request);
    return {.entry = {.tag = Unquote(reply.GetETag())},
            .bytes = std::move(static_cast<std::stringstream&>(reply.GetBody())).str()};
  }

  Page List(const ListRequest& wanted) override {
    model::ListObjectsV2Request request;
    request.WithBucket(name_).WithPrefix(wanted.prefix).WithMaxKeys(wanted.most);
    if (!wanted.deep) request.SetDelimiter("/");
    if (!wanted.page.empty()) {
      request.SetContinuationToken(wanted.page);
    } else if (!wanted.after.empty()) {
      request.SetStartAfter(wanted.after);
    }
    const auto reply = Send(&S3Client::ListObjectsV2, request);
    Page found{.next = reply.GetIsTruncated() ? reply.GetNextContinuationToken() : ""};
    if (reply.GetIsTruncated() && found.next.empty())
      throw RequestFailure{RequestFailure::kNotImplemented,
                           "the store cuts a listing short and cannot go on"};
    for (const auto& folder : reply.GetCommonPrefixes())
      found.entries.push_back({.name = folder.GetPrefix(), .is_folder = true});
    for (const auto& object : reply.GetContents()) {
      found.entries.push_back({.name = object.GetKey(),
                               .size = object.GetSize(),
                               .modified_ms = object.GetLastModified().Millis(),
                               .tag = Unquote(object.GetETag())});
    }
    return found;
  }

  void Put(const Placement& placement, std::string_view bytes) override {
    auto request = For<model::PutObjectRequest>(placement.key);
    if (!placement.writer.empty()) request.AddMetadata(kWriterMetadata, placement.writer);
    if (placement.if_absent) request.SetIfNoneMatch("*");
    const Body body(request, bytes);
    Send(&S3Client::PutObject, request);
  }

  std::unique_ptr<Upload> Begin(const Placement& placement) override {
    auto request = For<model::CreateMultipartUploadRequest>(placement.key);
    request.AddMetadata(kWriterMetadata, placement.writer);
    const auto reply = Send(&S3Client::CreateMultipartUpload, request);
    return std::make_unique<Parts>(*this, placement, reply.GetUploadId());
  }

  void Delete(const std::string& key) override {
    Send(&S3Client::DeleteObject, For<model::DeleteObjectRequest>(key));
  }

  // A bucket whose versioning is suspended still has the earlier versions.
  std::optional<bool> KeepsVersions() override {
    model::GetBucketVersioningRequest request;
    request.SetBucket(name_);
    return Send(&S3Client::GetBucketVersioning, request).GetStatus() !=
           model::BucketVersioningStatus::NOT_SET;
  }

 private:
  class Parts final : public Upload {
   public:
    Parts(S3Bucket& bucket, Placement placement, std::string id)
        : bucket_(bucket), placement_(std::move(placement)), id_(std::move(id)) {}

    void Add(int number, std::string_view bytes) override {
      auto request = bucket_.For<model::UploadPartRequest>(placement_.key);
      request.WithUploadId(id_).WithPartNumber(number + 1);
      const Body body(request, bytes);
      const auto reply = bucket_.Send(&S3Client::UploadPart, request);
      const std::scoped_lock lock(mutex_);
      tags_[number] = reply.GetETag();
    }

    void Finish(int parts) override {
      model::CompletedMultipartUpload list;
      for (int i = 0; i < parts; ++i)
        list.AddParts(model::CompletedPart().WithPartNumber(i + 1).WithETag(tags_.at(i)));
      auto request = bucket_.For<model::CompleteMultipartUploadRequest>(placement_.key);
      request.WithUploadId(id_).WithMultipartUpload(std::move(list));
      if (placement_.if_absent) request.SetIfNoneMatch("*");
      bucket_.Send(&S3Client::CompleteMultipartUpload, request);
    }

    void Abort() override {
      auto request = bucket_.For<model::AbortMultipartUploadRequest>(placement_.key);
      request.SetUploadId(id_);
      bucket_.Send(&S3Client::AbortMultipartUpload, request);
    }

   private:
    S3Bucket& bucket_;
    Placement placement_;
    std::string id_;
    std::mutex mutex_;
    std::map<int, std::string> tags_;
  };

  template <typename Request>
  Request For(const std::string& key) const {
    Request request;
    request.SetBucket(name_);
    request.SetKey(key);
    return request;
  }

  void Connect() {
    const auto endpoint = std::make_shared<FixedEndpoint>();
    client_ = keys_ ? std::make_shared<S3Client>(keys_, endpoint, config_)
                    : std::make_shared<S3Client>(config_, endpoint);
  }

  template <typename Result, typename Request>
  Result Send(Aws::Utils::Outcome<Result, Aws::S3::S3Error> (S3Client::*call)(const Request&) const,
              const Request& request) {
    std::unique_lock lock(mutex_);
    const auto client = client_;
    const std::string region = config_.region;
    lock.unlock();
    auto outcome = std::invoke(call, client, request);
    if (outcome.IsSuccess()) return outcome.GetResultWithOwnership();
    const RequestFailure failure = FailureOf(outcome.GetError());
    // A bucket in another region says which.
    const auto& headers = outcome.GetError().GetResponseHeaders();
    const auto home = headers.find("x-amz-bucket-region");
    if (failure.status > 400 || home == headers.end() || home->second == region)
      throw RequestFailure(failure);
    lock.lock();
    if (config_.region != home->second) {
      config_.region = home->second;
      Connect();
    }
    throw RequestFailure{RequestFailure::kBusy, Str("the bucket is in {}", home->second)};
  }

  // S3 answers 403 for a missing object, unless the caller may list the whole bucket.
  template <typename Result, typename Request>
  Result Read(Aws::Utils::Outcome<Result, Aws::S3::S3Error> (S3Client::*call)(const Request&) const,
              const Request& request) {
    try {
      return Send(call, request);
    } catch (const RequestFailure& failure) {
      if (failure.status != RequestFailure::kForbidden || !IsNoObject(request.GetKey())) throw;
    }
    throw Refusal(RequestFailure::kMissing);
  }

  // Credentials for "table/*" may list that prefix, but not "table", which is then a folder.
  bool IsNoObject(const std::string& key) {
    for (const std::string& prefix : {key, key + "/"}) {
      try {
        const Page page = List({.prefix = prefix, .most = 1, .deep = true});
        return page.entries.empty() ? page.next.empty() : page.entries.front().name != key;
      } catch (const RequestFailure& failure) {
        if (failure.status != RequestFailure::kForbidden) throw;
      }
    }
    return false;
  }

  std::string name_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> keys_;  // Null for the SDK's own choice.
  std::mutex mutex_;
  Aws::S3::S3ClientConfiguration config_;
  std::shared_ptr<S3Client> client_;
};

}  // namespace

Credentials AwsCredentials(const std::string& profile) {
  LoadDeferred("libaws");
  const Aws::Auth::AWSCredentials found = KeysOf(profile)->GetAWSCredentials();
  return {found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
}

std::string AwsRegion(const std::string& profile) {
  LoadDeferred("libaws");
  return Configuration({.profile = profile}).region;
}

std::unique_ptr<Bucket> OpenS3(const Location& location) {
  LoadDeferred("libaws");
  return std::make_unique<S3Bucket>(location);
}

}  // namespace lakekey::storage
