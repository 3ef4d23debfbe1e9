#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>

#include "lakekey/error.h"
#include "storage/object/bucket.h"

namespace lakekey::storage {

/// Whether a request that ended in this status may succeed if it is repeated.
bool IsTransient(int status);

/// Repeats the requests to one server, with back-off, while it is busy, failing or silent.
class RetryPolicy {
 public:
  RetryPolicy();

  /// Throws the last RequestFailure.
  void Retry(const std::function<void()>& request);

 private:
  int attempts_;
  // Once a request has given up, others do not wait as long until one succeeds.
  std::atomic<bool> is_down_ = false;
  std::atomic<bool> has_answered_ = false;
};

/// A bucket whose requests are retried. There is one for each bucket and its credentials, and it
/// lives as long as the process.
class Client {
 public:
  static Client& Of(const Location& location);

  explicit Client(const Location& location);

  /// RetryPolicy::Retry, with credentials that are current.
  void Retry(const std::function<void(Bucket&)>& request);

  /// Whether the store has been seen to refuse a conditional put.
  std::atomic<bool> honours_conditions = false;

 private:
  std::unique_ptr<Bucket> bucket_;
  std::shared_ptr<VendedCredentials> vended_;
  RetryPolicy retry_policy_;
};

/// Client::Retry at `location`. Returns false if the request fails with the `expected` status, and
/// throws the Error "cannot <action> <url>" for any other failure.
bool SendRequest(std::string_view action, const Location& location,
                 const std::function<void(Bucket&)>& request, std::optional<int> expected = {});

Error ErrorFor(const RequestFailure& failure, std::string_view action, const Location& location);

/// An object of which `entry` gives the size and, if it is known, the tag. No request is made
/// before the first read, and all who have the object open share what has been fetched.
std::shared_ptr<InputFile> OpenObject(const Location& location, const Entry& entry);

/// Runs a task on the threads that wait for stores. The task must not wait for another of them.
std::future<void> InBackground(std::function<void()> task);

}  // namespace lakekey::storage
