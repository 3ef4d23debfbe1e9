#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace lakekey::storage {

class VendedCredentials;

/// The parts of a URL, such as s3://bucket/a/b or abfss://container@account.dfs.core.windows.net/a.
struct Location {
  std::string scheme;  ///< s3, abfss or gs, whichever alias the URL has.
  std::string authority;
  std::string key;  ///< Without dots, and without slashes that are doubled or at its ends.
  std::shared_ptr<VendedCredentials>
      vended;  ///< If null, the credentials are those of the environment.

  std::string root() const { return scheme + "://" + authority; }
  std::string url() const { return key.empty() ? root() : root() + "/" + key; }
};

/// Refuses other schemes, and a URL that holds a secret, without repeating it.
Location Locate(std::string_view url);

}  // namespace lakekey::storage
