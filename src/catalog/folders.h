// Recognises the folder of a table, also in formats that lakekey does not read.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lakekey/message.h"
#include "storage/storage.h"

namespace lakekey::catalog {

enum class TableKind : std::uint8_t { kDelta, kIceberg, kHudi, kSparkSink };

struct TableFolder {
  TableKind kind = TableKind::kDelta;
  std::string path;
  std::string below;  ///< The rest of the path that led to this table.
};

/// What kind of table a folder with these entries is, if it is one.
std::optional<TableKind> TableKindOf(const std::string& folder,
                                     std::span<const storage::Entry> entries);

/// The nearest table at or above a path, which need not exist. Links are followed. In a store it
/// takes one request for each level, and a level that may not be listed counts as no table.
std::optional<TableFolder> FindEnclosingTable(const std::string& path);

/// How to name the Iceberg table that is in a folder.
Message IcebergFolderHint(const std::string& folder);
/// Throws if the folder is an Iceberg table's.
void RefuseIcebergFolder(const std::string& folder);

struct TableFormat {
  TableKind kind;
  const char* metadata_folder;
  const char* description;  ///< Such as "a Delta table".
  const char* reader;       ///< A program that reads it.
};

const TableFormat& FormatOfTable(const TableFolder& table);

/// Whether a format, or lakekey, keeps a folder of this name in a table.
bool IsReservedFolder(std::string_view name);

}  // namespace lakekey::catalog
