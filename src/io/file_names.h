#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "io/endings.h"
#include "lakekey/options.h"
#include "storage/storage.h"

namespace lakekey::io {

/// Names that Spark and Hive skip, such as _SUCCESS and .part-0.crc.
bool IsHidden(std::string_view name);
bool HasWildcard(std::string_view path);

struct Listing {
  std::string root;  ///< Hive partitions are the folders below this.
  std::vector<std::string> paths;
  std::optional<Format> format;  ///< If the names tell.
  /// What an object store said of each path, since asking again would take a request.
  std::map<std::string, storage::Entry> objects;

  std::optional<storage::Entry> Stat(const std::string& path) const;
};

/// The data files of a file, folder or glob, by name. A table at or below the path is refused; for
/// those above it, see RequirePlainFiles.
Listing ListFiles(const Context& context, const std::string& path, std::optional<Format> format);

}  // namespace lakekey::io
