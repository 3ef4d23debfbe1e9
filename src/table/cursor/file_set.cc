#include "table/cursor/file_set.h"

#include "keys/hash.h"

namespace lakekey::table {
namespace {

std::uint64_t HashOf(const DataFile& file) {
  return keys::HashBytes(file.MayHaveDeletes() ? file.path + '\0' + file.DeletesId() : file.path);
}

}  // namespace

FileSetHash::FileSetHash(std::span<const FilePtr> files) {
  for (const FilePtr& file : files) sum_ += HashOf(*file);
}

void FileSetHash::Undo(const Commit& commit) {
  // A commit that neither removes a file nor adds a row only describes live files anew.
  if (commit.files.removed.empty() && !commit.files.AddsRows()) return;
  for (const FileChange& added : commit.files.added) sum_ -= HashOf(*added.file);
  for (const FileChange& removed : commit.files.removed) sum_ += HashOf(*removed.file);
}

}  // namespace lakekey::table
