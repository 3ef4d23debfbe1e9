#include "catalog/proxy/upstream.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "iceberg/home.h"
#include "storage/object/bucket.h"

namespace lakekey::catalog::proxy {
namespace {

// With Accept-Encoding, since replies are read on their way.
bool IsOfOneConnection(std::string_view header) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"accept-encoding", "connection", "content-length", "expect", "host", "http2-settings",
       "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te",
       "trailer", "transfer-encoding", "upgrade"});
  // These could make a server take a call for another than the proxy did.
  return Contains(kNames, header) || header.starts_with("x-http-method") ||
         header == "x-method-override";
}

bool IsOfOneRequest(std::string_view header) {
  return header.starts_with("content-") || header.starts_with("if-") || header == "range" ||
         header == "idempotency-key" || header == "x-iceberg-access-delegation";
}

storage::HttpReply Exchange(const std::string& method, const std::string& url,
                            const std::vector<std::string>& headers, std::string_view body) {
  try {
    storage::HttpReply reply = storage::Http(method, url, headers, body);
    std::erase_if(reply.headers, [](const auto& each) { return IsOfOneConnection(each.first); });
    return reply;
  } catch (const storage::RequestFailure& failure) {
    return ErrorReply(kBadGateway, "the gate got no reply from the catalog: " + failure.reason);
  }
}

}  // namespace

Upstream::Upstream(ProxyOptions options) : options_(std::move(options)) {
  while (options_.url.ends_with('/')) options_.url.pop_back();
  for (std::string& folder : options_.allowed_locations)
    folder = NormalFolder(iceberg::StoragePath(folder));
}

storage::HttpReply Upstream::Send(const Call& call, std::string_view body) const {
  std::vector<std::string> headers;
  for (const auto& [name, value] : call.headers) {
    if (!IsOfOneConnection(name)) headers.push_back(Str("{}: {}", name, value));
  }
  return Exchange(call.method, url() + call.target, headers, body);
}

storage::HttpReply Upstream::Get(const Call& call, const std::string& path,
                                 const std::string& header) const {
  std::vector<std::string> headers;
  for (const auto& [name, value] : call.headers) {
    if (!IsOfOneConnection(name) && !IsOfOneRequest(name))
      headers.push_back(Str("{}: {}", name, value));
  }
  if (!header.empty()) headers.push_back(header);
  return Exchange("GET", url() + path, headers, "");
}

bool Upstream::MayBeWatched(std::string_view json) const {
  constexpr std::string_view kIdentifier = "\"identifier-field-ids\"";
  for (std::size_t at = 0; (at = json.find(kIdentifier, at)) != std::string_view::npos;) {
    at = json.find_first_not_of(" \t\r\n:[", at + kIdentifier.size());
    if (at != std::string_view::npos && json[at] != ']' && json[at] != 'n') return true;
  }
  return std::ranges::any_of(options_.watched_properties,
                             [&](const std::string& start) { return Contains(json, start); });
}

bool Upstream::IsWatched(const table::Properties& properties) const {
  return std::ranges::any_of(options_.watched_properties, [&](const std::string& start) {
    const auto found = properties.lower_bound(start);
    return found != properties.end() && found->first.starts_with(start);
  });
}

TableFilesPtr Upstream::FilesOf(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  TableFilesPtr& files = files_[key];
  if (!files) files = TableFiles::Make(options_.allowed_locations);
  return files;
}

void Upstream::NoteStaged(std::string key, TableAccess access) {
  constexpr std::size_t kMaxStaged = 1000;
  const std::scoped_lock lock(mutex_);
  if (staged_.size() == kMaxStaged) staged_.pop_front();
  staged_.emplace_back(std::move(key), std::move(access));
}

std::optional<TableAccess> Upstream::TakeStaged(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(staged_, key, &decltype(staged_)::value_type::first);
  if (found == staged_.end()) return std::nullopt;
  TableAccess access = std::move(found->second);
  staged_.erase(found);
  return access;
}

}  // namespace lakekey::catalog::proxy
