#include "storage/object/location.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::storage {

Location Locate(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  std::string scheme = Lower(url.substr(0, scheme_end));
  if (scheme == "s3a" || scheme == "s3n") scheme = "s3";
  if (scheme == "abfs") scheme = "abfss";
  if (scheme != "s3" && scheme != "abfss" && scheme != "gs") {
    throw Error(
        ErrorKind::kUnsupported, Str("{}:// locations are not supported", scheme),
        "give a local path, or a URL that starts with s3://, abfss://, gs://, uc:// or iceberg://");
  }
  const std::string_view rest = url.substr(scheme_end + 3);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  const bool is_azure = scheme == "abfss";
  const bool is_name = !authority.empty() && std::ranges::all_of(authority, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-._@").find(c) != std::string_view::npos;
  });
  const std::string query = Lower(rest.substr(std::min(rest.find('?'), rest.size())));
  if (!is_name || std::ranges::count(authority, '@') != (is_azure ? 1 : 0) ||
      query.find("sig=") != std::string::npos || query.find("signature=") != std::string::npos) {
    throw Error(ErrorKind::kUsage,
                Str("a URL must look like {}://{}/PATH", scheme,
                    is_azure ? "CONTAINER@ACCOUNT.dfs.core.windows.net" : "BUCKET"),
                "keys, signatures and endpoints belong in the environment, not in the URL");
  }
  std::string key = std::filesystem::path("/" + std::string(rest.substr(authority.size())))
                        .lexically_normal()
                        .relative_path();
  if (key.ends_with('/')) key.pop_back();
  return {std::move(scheme), std::string(authority), std::move(key)};
}

}  // namespace lakekey::storage
