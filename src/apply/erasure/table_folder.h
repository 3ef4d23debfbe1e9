#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/context.h"
#include "table/definition.h"

namespace lakekey::apply {

struct FolderFile {
  enum class Kind : std::uint8_t {
    kData,      ///< Where the table keeps rows or deletes, or a writer stages them.
    kMetadata,  ///< The format's own, or lakekey's record of ingested files.
    kOldState,  ///< Of a hidden state of cdc that the table no longer names.
    kForeign,
  };

  std::string path;
  Kind kind = Kind::kForeign;
  std::int64_t size = 0;
  std::int64_t modified_ms = 0;
};

/// All that is in a table's folder, but for its caches, its current hidden state and checksums.
struct TableFolder {
  std::vector<FolderFile> files;
  std::vector<std::string> partitions;  ///< Folders named COLUMN=VALUE, the innermost first.
  /// Links to folders and tables within this one, which may be somebody else's.
  std::vector<std::string> skipped;
};

TableFolder ListTableFolder(const Context& context, const table::Definition& table,
                            const std::vector<std::string>& data_folders);

/// Deletes a file, and the checksum that Hadoop keeps beside it.
void DeleteWithChecksum(const std::string& path);
/// Deletes the partitions' folders that held no file but the `deleted` ones, which are sorted.
void DeleteEmptyPartitions(const TableFolder& folder, const std::vector<std::string>& deleted);

}  // namespace lakekey::apply
