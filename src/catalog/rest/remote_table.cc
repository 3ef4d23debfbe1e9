#include "catalog/rest/remote_table.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "catalog/rest/store_access.h"
#include "catalog/rest/table_reply.h"
#include "iceberg/home.h"
#include "storage/object/client.h"

namespace lakekey::catalog::rest {
namespace {

constexpr int kNotModified = 304;
constexpr int kConflicting = 409;

// As servers answer a request for what they do not implement.
bool IsUnsupported(int status) {
  constexpr int kNotAcceptable = 406;
  constexpr int kUnprocessable = 422;
  return status == storage::RequestFailure::kBadRequest || status == kNotAcceptable ||
         status == kUnprocessable || status == storage::RequestFailure::kNotImplemented;
}

}  // namespace

bool IsOutside(std::string_view below) { return below.starts_with(iceberg::kOutside); }

bool RemoteTable::Exists() {
  if (!server_.answers_head()) return Load().has_value();
  const std::string action = "look up " + name_.url();
  const int status = server_.Send(action, {"HEAD", server_.TableUrl(name_)}).status;
  if (status == storage::RequestFailure::kMissing) {
    Forget();
    return false;
  }
  // The reply to a HEAD gives no reason.
  if (status >= 300) return Load().has_value();
  const std::scoped_lock lock(mutex_);
  is_known_missing_ = false;
  return true;
}

std::optional<iceberg::LoadedTable> RemoteTable::Load() { return Fetch(false); }

std::optional<iceberg::LoadedTable> RemoteTable::Fetch(bool wants_credentials) {
  const std::string action = "load " + name_.url();
  std::unique_lock lock(mutex_);
  const std::string etag = wants_credentials ? "" : etag_;
  lock.unlock();
  Request request{.url = server_.TableUrl(name_)};
  if (!etag.empty()) request.headers.push_back("If-None-Match: " + etag);
  storage::HttpReply reply = server_.Send(action, request);
  if (reply.status == kNotModified && !etag.empty()) {
    lock.lock();
    if (etag_ == etag) return loaded_;
    lock.unlock();
    reply = server_.Send(action, {.url = request.url});
  }
  if (reply.status == storage::RequestFailure::kMissing) {
    Forget();
    return std::nullopt;
  }
  if (reply.status != 200) throw server_.ErrorFor(action, reply);
  return Accept(action, reply, true);
}

std::optional<iceberg::LoadedTable> RemoteTable::Create(const std::string& body) {
  const std::string action = "create " + name_.url();
  nlohmann::json request = nlohmann::json::parse(body);
  request["name"] = name_.table;
  const auto send = [&](bool is_staged) {
    request["stage-create"] = is_staged;
    return server_.Send(action,
                        {"POST", server_.NamespaceUrl(name_) + "/tables", {}, Dump(request)});
  };
  storage::HttpReply reply = send(true);
  // Glue and S3 Tables do not stage, and Glue does not choose a location.
  if (IsUnsupported(reply.status)) reply = send(false);
  if (reply.status == 200) return Accept(action, reply, true);
  if (reply.status == kConflicting) return std::nullopt;
  const std::optional<Settings> parent = server_.FindNamespace(name_);
  if (!parent) {
    throw Error(ErrorKind::kNotFound,
                Str("cannot {}: the catalog has no namespace {}", action, name_.schema),
                "check its name, or create it first, as with Spark's CREATE NAMESPACE");
  }
  const std::string folder = FirstOf(*parent, {"location", "locationuri"});
  if (IsUnsupported(reply.status) && !folder.empty() && !request.contains("location")) {
    request["location"] = storage::JoinPath(folder, name_.table);
    reply = send(false);
  }
  if (reply.status == kConflicting) return std::nullopt;
  if (reply.status != 200) throw server_.ErrorFor(action, reply);
  return Accept(action, reply, true);
}

iceberg::CommitReply RemoteTable::Commit(const std::string& body) {
  using Outcome = iceberg::CommitReply::Outcome;
  const std::string action = "commit to " + name_.url();
  storage::HttpReply reply = server_.SendOnce(
      {"POST", server_.TableUrl(name_), {}, body, FirstOf(RequirePlace()->config, {"token"})});
  if (reply.status == kConflicting) return {Outcome::kConflict, {}, server_.Reason(reply)};
  if (storage::IsTransient(reply.status)) return {Outcome::kUnknown, {}, server_.Reason(reply)};
  if (reply.status >= 300) throw server_.ErrorFor(action, reply);
  try {
    return {Outcome::kCommitted, Accept(action, reply, false)};
  } catch (const Error&) {
    return {Outcome::kUnknown, {}, "the catalog's reply is malformed"};
  }
}

iceberg::LoadedTable RemoteTable::Accept(const std::string& action, storage::HttpReply& reply,
                                         bool has_settings) {
  std::optional<TableReply> split = SplitReply(reply.body);
  if (!split) throw server_.Malformed(action);
  TableReply& parts = *split;
  Place place{parts.uuid, iceberg::StoragePath(parts.location), parts.config, parts.by_prefix,
              parts.table.metadata_location.empty()};
  while (place.location.size() > 1 && place.location.ends_with('/')) place.location.pop_back();
  if (place.location.empty()) throw server_.Malformed(action);
  if (!place.location.starts_with('/') && !storage::IsRemote(place.location)) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} is at the relative path {}", name_.url(), place.location),
                "give the catalog a warehouse with an absolute path");
  }
  // Refuses other kinds of store, and a name that would stand for a name.
  if (storage::IsRemote(place.location)) storage::Locate(place.location);
  const std::scoped_lock lock(mutex_);
  if (place_ && !has_settings) {
    place.config = place_->config;
    place.by_prefix = place_->by_prefix;
  }
  // Credentials serve while the name stands for the same table.
  if (place_ && (place_->uuid != place.uuid || place_->location != place.location)) vended_.clear();
  place_ = std::make_shared<Place>(std::move(place));
  is_known_missing_ = false;
  etag_ = place_->is_staged ? "" : reply.headers["etag"];
  loaded_ = etag_.empty() ? iceberg::LoadedTable() : parts.table;
  return std::move(parts.table);
}

void RemoteTable::Forget() {
  const std::scoped_lock lock(mutex_);
  if (place_ && place_->is_staged) return;
  place_.reset();
  vended_.clear();
  etag_.clear();
  is_known_missing_ = true;
}

RemoteTable::PlacePtr RemoteTable::RequirePlace() {
  std::unique_lock lock(mutex_);
  if (!place_ && !is_known_missing_) {
    lock.unlock();
    Load();
    lock.lock();
  }
  if (place_) return place_;
  throw Error(ErrorKind::kNotFound, Str("the catalog has no table {}", name_.url()),
              "check the name");
}

std::string RemoteTable::PhysicalPath(std::string_view below) {
  const PlacePtr place = RequirePlace();
  if (!IsOutside(below))
    return below.empty() ? place->location : storage::JoinPath(place->location, below);
  std::string outside = iceberg::OutsidePlace(below);
  if (!outside.starts_with('/')) storage::Locate(outside);
  return outside;
}

std::optional<std::string> RemoteTable::Below(const std::string& physical) {
  const PlacePtr place = RequirePlace();
  const std::string& location = place->location;
  if (physical == location) return "";
  if (physical.starts_with(location) && physical[location.size()] == '/' &&
      !IsOutside(std::string_view(physical).substr(location.size() + 1)))
    return physical.substr(location.size() + 1);
  if (!storage::IsRemote(physical)) return std::nullopt;
  return iceberg::OutsideName(physical);
}

std::string RemoteTable::PrefixOf(const Place& place, const std::string& physical) {
  std::string longest;
  const std::string folder = storage::JoinPath(physical, "");
  for (const auto& [prefix, settings] : place.by_prefix) {
    if (folder.starts_with(prefix) && prefix.size() > longest.size()) longest = prefix;
  }
  return longest;
}

Settings RemoteTable::SettingsFor(const Place& place, const std::string& physical) const {
  Settings settings = server_.settings();
  const auto overlay = [&](const Settings& others) {
    // A session token goes only with its own keys.
    if (others.contains("s3.access-key-id")) settings.erase("s3.session-token");
    settings = Overlaid(std::move(settings), others);
  };
  overlay(place.config);
  const auto found = place.by_prefix.find(PrefixOf(place, physical));
  if (found != place.by_prefix.end()) overlay(found->second);
  return settings;
}

std::shared_ptr<storage::VendedCredentials> RemoteTable::Authorize(const std::string& physical,
                                                                   storage::Access access) {
  if (!storage::IsRemote(physical)) return nullptr;
  const PlacePtr place = RequirePlace();
  const Settings settings = SettingsFor(*place, physical);
  RequireImplemented(settings, physical, access);
  std::unique_lock lock(mutex_);
  auto& known = vended_[storage::Locate(physical).root() + ' ' + PrefixOf(*place, physical)];
  if (!known) {
    storage::VendedCredentials::Vendor vendor;
    if (CredentialsIn(settings, physical)) {
      vendor = [this, physical, calls = 0](storage::Access) mutable {
        return Vend(physical, calls++ > 0);
      };
    }
    known =
        std::make_shared<storage::VendedCredentials>(vendor, StoreSettingsIn(settings, physical));
  }
  const auto vended = known;
  lock.unlock();
  // The catalog vends all that the user may do, whatever is asked for.
  vended->Obtain(storage::Access::kWrite);
  return vended;
}

storage::Credentials RemoteTable::Vend(const std::string& physical, bool is_renewal) {
  const std::string action = "get credentials for " + name_.url();
  const bool is_loaded = !is_renewal || Fetch(true).has_value();
  Place place = *RequirePlace();
  if (!is_loaded) {
    // A staged table cannot be loaded, but some catalogs vend for it.
    const storage::HttpReply reply =
        server_.Send(action, {.url = server_.TableUrl(name_) + "/credentials"});
    if (reply.status != 200) throw server_.ErrorFor(action, reply);
    const auto json = nlohmann::json::parse(reply.body, nullptr, false);
    if (!json.contains("storage-credentials")) throw server_.Malformed(action);
    place.by_prefix = ByPrefix(json["storage-credentials"]);
  }
  if (auto found = CredentialsIn(SettingsFor(place, physical), physical)) return *found;
  throw Error(ErrorKind::kIo, Str("cannot {}: the catalog no longer gives any", action),
              "check what the catalog allows you");
}

}  // namespace lakekey::catalog::rest
