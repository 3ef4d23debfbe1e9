#pragma once

// Migration of the files that earlier releases recorded by path alone.

#include <cstdint>
#include <optional>
#include <string>

#include "table/cursor/source_file.h"

namespace lakekey::table {

/// From a table's transaction for that file.
FileEntry EntryOfTransaction(std::string place, std::int64_t fingerprint);
/// From a checkpoint's offset for that file.
FileEntry EntryOfOffset(std::string place, const std::string& offset);

/// The FileFacts::file_size and FileFacts::head that such an entry of this file would have.
std::pair<std::int64_t, std::uint64_t> Version1ContentKey(ContentKind kind, SourceFile& file);

/// Whether such an entry shows that the file has kept its size and its time.
bool HasVersion1Stamp(const FileEntry& entry, const storage::FileStatus& status);

/// The entry in today's form, if the file continues it.
std::optional<FileEntry> UpgradeEntry(FileEntry entry, SourceFile& file);

}  // namespace lakekey::table
