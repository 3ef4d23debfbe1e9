#include "storage/object/client.h"

#include <arrow/util/thread_pool.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "storage/object/vended_credentials.h"

namespace lakekey::storage {
namespace {

int Attempts() {
  constexpr int kDefault = 10;
  constexpr int kMax = 1000;
  const std::string text = Setting("LAKEKEY_STORE_ATTEMPTS");
  const int attempts = text.empty() ? kDefault : ParseWhole<int>(text).value_or(0);
  if (attempts >= 1 && attempts <= kMax) return attempts;
  throw Error(ErrorKind::kUsage, Str("LAKEKEY_STORE_ATTEMPTS cannot be \"{}\"", text),
              Str("give a number from 1 to {}", kMax));
}

void BackOff(int failures) {
  constexpr int kFirstMs = 50;
  constexpr int kLongestMs = 5000;
  const int longest = std::min(kLongestMs, kFirstMs << std::min(failures - 1, 10));
  std::random_device random;
  std::this_thread::sleep_for(
      std::chrono::milliseconds(std::uniform_int_distribution(longest / 2, longest)(random)));
}

std::atomic<bool> is_exiting = false;

// Threads start as they are needed, and stay.
arrow::internal::ThreadPool& RequestThreads() {
  static const auto* const kPool = [] {
    // Handlers run in reverse, so OpenSSL's, which this installs, comes after ours.
    OPENSSL_init_crypto(0, nullptr);
    auto* pool = new std::shared_ptr(Ok(arrow::internal::ThreadPool::Make(kMaxRequests)));
    // Bytes that were fetched ahead in vain may be on their way when a program ends.
    std::atexit([] {
      is_exiting = true;
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
      while (RequestThreads().GetNumTasks() > 0 && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    });
    return pool;
  }();
  return **kPool;
}

}  // namespace

std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool IsTransient(int status) {
  return status == RequestFailure::kNoReply || status == 408 || status == 429 ||
         (status >= 500 && status != RequestFailure::kNotImplemented);
}

Client& Client::Of(const Location& location) {
  // Never destroyed, since a background thread may be in a request when the process ends.
  static auto* clients = new std::map<std::pair<std::string, const VendedCredentials*>, Client>();
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return clients->try_emplace({location.root(), location.vended.get()}, location).first->second;
}

Client::Client(const Location& location)
    : bucket_(location.scheme == "s3"   ? OpenS3(location)
              : location.scheme == "gs" ? OpenGcs(location)
                                        : OpenAzure(location)),
      vended_(VendedFor(location)) {}

RetryPolicy::RetryPolicy() : attempts_(Attempts()) {}

void RetryPolicy::Retry(const std::function<void()>& request) {
  constexpr int kAttemptsWhileDown = 3;
  // An endpoint that has never answered is more likely mistyped than busy.
  constexpr int kAttemptsWithoutReply = 5;
  const int attempts = is_down_ ? std::min(attempts_, kAttemptsWhileDown) : attempts_;
  for (int attempt = 1;; ++attempt) {
    try {
      request();
      is_down_ = false;
      has_answered_ = true;
      return;
    } catch (RequestFailure& failure) {
      const bool is_transient = IsTransient(failure.status);
      failure.may_have_landed = is_transient || attempt > 1;
      if (failure.status != RequestFailure::kNoReply) has_answered_ = true;
      if (!is_transient || attempt >= attempts ||
          (!has_answered_ && attempt >= kAttemptsWithoutReply)) {
        is_down_ = is_transient;
        throw;
      }
    }
    BackOff(attempt);
  }
}

void Client::Retry(const std::function<void(Bucket&)>& request) {
  retry_policy_.Retry([&] {
    if (!vended_) return request(*bucket_);
    const int serial = vended_->Renew(std::nullopt);
    try {
      return request(*bucket_);
    } catch (const RequestFailure& failure) {
      // Credentials can end before their time. S3 says so with a 400.
      if (failure.status < RequestFailure::kBadRequest ||
          failure.status > RequestFailure::kForbidden)
        throw;
    }
    vended_->Renew(serial);
    request(*bucket_);
  });
}

bool SendRequest(std::string_view action, const Location& location,
                 const std::function<void(Bucket&)>& request, std::optional<int> expected) {
  try {
    Client::Of(location).Retry(request);
    return true;
  } catch (const RequestFailure& failure) {
    if (failure.status == expected) return false;
    throw ErrorFor(failure, action, location);
  }
}

Error ErrorFor(const RequestFailure& failure, std::string_view action, const Location& location) {
  const int status = failure.status;
  const std::string message =
      Str("cannot {} {}: {}{}", action, location.url(), failure.reason,
          status == RequestFailure::kNoReply ? "" : Str(" (HTTP {})", status));
  if (status == RequestFailure::kMissing) return {ErrorKind::kNotFound, message, "check the URL"};
  if (status == RequestFailure::kNoReply)
    return {ErrorKind::kIo, message, "check the endpoint and the network, and try again"};
  if (IsTransient(status)) {
    return {ErrorKind::kIo, message,
            "the store kept failing; try again later, or raise LAKEKEY_STORE_ATTEMPTS"};
  }
  if (VendedFor(location))
    return {ErrorKind::kIo, message, "check what the catalog's credentials for it are allowed"};
  const char* credentials = location.scheme == "s3"   ? "AWS_PROFILE or AWS_ACCESS_KEY_ID"
                            : location.scheme == "gs" ? "GOOGLE_APPLICATION_CREDENTIALS"
                                                      : "az login or AZURE_STORAGE_ACCOUNT_KEY";
  return {ErrorKind::kIo, message,
          Str("check the credentials ({}), and what they are allowed", credentials)};
}

std::future<void> InBackground(std::function<void()> task) {
  std::packaged_task<void()> packaged(std::move(task));
  std::future<void> done = packaged.get_future();
  Ok(RequestThreads().Spawn([run = std::move(packaged)]() mutable {
    if (!is_exiting) run();
  }));
  return done;
}

}  // namespace lakekey::storage
