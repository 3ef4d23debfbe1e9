// Where a table's new files go.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "iceberg/definition.h"

namespace lakekey::iceberg {

inline constexpr const char* kDataPathProperty = "write.data.path";
inline constexpr const char* kMetadataPathProperty = "write.metadata.path";

enum class Folder : std::uint8_t { kData, kMetadata };

/// Whether one of those properties can have this value.
bool IsAbsolutePlace(std::string_view uri);

/// Relative to the table. One that a property names starts with kOutside, wherever it is.
std::string NameOf(const Definition& table, Folder folder);
/// The URI of a file in that folder.
std::string UriIn(const Definition& table, Folder folder, std::string_view file);

}  // namespace lakekey::iceberg
