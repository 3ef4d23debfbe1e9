#include "storage/object/first_page.h"

#include "storage/object/client.h"

namespace lakekey::storage {

std::optional<Subfolders> FirstSubfolders(const std::string& url) {
  constexpr int kMaxEntries = 200;
  const Location folder = Locate(url);
  const std::string prefix = JoinPath(folder.key, "");
  Page page;
  try {
    Client::Of(folder).Retry(
        [&](Bucket& bucket) { page = bucket.List({prefix, "", "", kMaxEntries}); });
  } catch (const RequestFailure& failure) {
    if (IsTransient(failure.status)) throw ErrorFor(failure, "list", folder);
    return std::nullopt;
  }
  Subfolders found{.is_complete = page.next.empty()};
  for (const Entry& entry : page.entries) {
    if (entry.is_folder && entry.name.size() > prefix.size()) {
      found.names.push_back(
          entry.name.substr(prefix.size(), entry.name.find('/', prefix.size()) - prefix.size()));
    }
  }
  return found;
}

}  // namespace lakekey::storage
