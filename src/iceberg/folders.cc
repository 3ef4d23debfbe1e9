#include "iceberg/folders.h"

#include <optional>

#include "iceberg/new_table.h"
#include "storage/storage.h"

namespace lakekey::iceberg {
namespace {

std::optional<std::string> ChosenFolder(const Definition& table, Folder folder) {
  auto uri = table.Property(folder == Folder::kData ? kDataPathProperty : kMetadataPathProperty);
  while (uri && uri->size() > 1 && uri->ends_with('/')) uri->pop_back();
  return uri;
}

}  // namespace

bool IsAbsolutePlace(std::string_view uri) {
  const std::string path = StoragePath(uri);
  return path.starts_with('/') || storage::IsRemote(path);
}

std::string NameOf(const Definition& table, Folder folder) {
  if (const auto uri = ChosenFolder(table, folder)) return OutsideName(StoragePath(*uri));
  return folder == Folder::kData ? "data" : "metadata";
}

std::string UriIn(const Definition& table, Folder folder, std::string_view file) {
  if (const auto uri = ChosenFolder(table, folder)) return storage::JoinPath(*uri, file);
  return UriIn(table, storage::JoinPath(NameOf(table, folder), file));
}

}  // namespace lakekey::iceberg
