#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/object/location.h"
#include "storage/storage.h"

namespace lakekey::storage {

/// A request that failed, in the terms that all stores share.
struct RequestFailure {
  static constexpr int kNoReply = 0;
  static constexpr int kBadRequest = 400;
  static constexpr int kUnauthorized = 401;
  static constexpr int kForbidden = 403;
  static constexpr int kMissing = 404;
  static constexpr int kTaken = 412;
  static constexpr int kBeyondTheEnd = 416;
  static constexpr int kNotImplemented = 501;
  static constexpr int kBusy = 503;

  int status = kNoReply;  ///< Of HTTP.
  std::string reason;
  bool may_have_landed = false;  ///< Some attempt at it ended without a reply.
};

/// A failure for which the store gives no reason.
inline RequestFailure Refusal(int status) {
  return {status, status == RequestFailure::kMissing ? "it does not exist" : "it was refused"};
}

struct Object {
  Entry entry;
  std::string bytes;
  std::string writer;  ///< As in Placement. Only Head gives it.
};

/// How a written object takes its place.
struct Placement {
  std::string key;
  std::string writer;  ///< Stored with the object, so that it can be recognised after a lost reply.
  bool if_absent = false;
};

struct ListRequest {
  std::string prefix;
  std::string after;  ///< Keys up to this one may be left out.
  std::string page;   ///< Page::next, to go on with a listing.
  int most = 0;
  bool deep = false;  ///< Every key with the prefix, and no folders. Otherwise one level.
};

struct Page {
  std::vector<Entry> entries;  ///< Named by whole keys. A folder's ends in a slash.
  std::string next;            ///< Empty on the last page.
};

/// An object that is sent in parts, and that nobody sees before Finish.
class Upload {
 public:
  virtual ~Upload() = default;
  /// How many calls of Add may run at once.
  virtual std::size_t width() const { return 4; }
  /// Parts are numbered from 0.
  virtual void Add(int number, std::string_view bytes) = 0;
  virtual void Finish(int parts) = 0;
  virtual void Abort() = 0;
};

/// One store's requests. Each call makes one attempt, and throws RequestFailure if that fails.
class Bucket {
 public:
  virtual ~Bucket() = default;

  virtual Object Head(const std::string& key) = 0;
  virtual Object Get(const std::string& key, std::optional<ByteRange> range) = 0;
  virtual Page List(const ListRequest& wanted) = 0;
  virtual void Put(const Placement& placement, std::string_view bytes) = 0;
  virtual std::unique_ptr<Upload> Begin(const Placement& placement) = 0;
  virtual void Delete(const std::string& key) = 0;
  /// Whether it may hold versions of deleted objects. Nothing if the store cannot be asked.
  virtual std::optional<bool> KeepsVersions() { return std::nullopt; }
};

/// The name of the metadata that holds Placement::writer.
inline constexpr const char* kWriterMetadata = "lakekey";
/// The most requests that are made in the background at once.
inline constexpr int kMaxRequests = 64;

std::unique_ptr<Bucket> OpenS3(const Location& location);
std::unique_ptr<Bucket> OpenAzure(const Location& location);
std::unique_ptr<Bucket> OpenGcs(const Location& location);

/// An environment variable, or "".
std::string Setting(const char* name);

}  // namespace lakekey::storage
