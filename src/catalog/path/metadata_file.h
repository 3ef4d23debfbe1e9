#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "catalog/catalog.h"

namespace lakekey::catalog {

/// The number in a name as Iceberg gives its metadata files: v3.metadata.json or
/// 00003-UUID.metadata.json, with .gz before or after the ending.
std::optional<std::int64_t> MetadataNumber(std::string_view name);

/// Whether the path is an Iceberg table's metadata file, and so stands for the table as it then
/// was. Only a path that ends as such a file does is looked at.
bool IsMetadataFile(const std::string& path);

/// The tables that go by such a path. They cannot be written.
Catalog& MetadataFiles();

}  // namespace lakekey::catalog
