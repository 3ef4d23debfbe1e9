#pragma once

// The record of a job's source files, indexed by path, by inode and by content.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "lakekey/options.h"
#include "table/cursor/file_entry.h"

namespace lakekey::table {

/// Sorted keys and values. Among changes, an empty value erases its key.
using KeyValues = std::map<std::string, std::string>;

/// Where a record is kept: a table's segments, or a stream's checkpoint.
class FileStore {
 public:
  virtual ~FileStore() = default;
  /// Empty if the key is absent.
  virtual std::string Get(const std::string& key) const = 0;
  /// The first keys that start with `prefix`. It may give more than `most`.
  virtual KeyValues Scan(const std::string& prefix, std::size_t most) const = 0;
};

/// A file, folder or glob that has been read. Members are stored in their order.
struct KnownSource {
  std::uint64_t id = 0;  ///< A hash of its canonical path.
  std::string root;      ///< Its canonical folder, with a final slash.
  /// Where the target and the checkpoint were, which shows whether they have moved along.
  std::vector<std::string> anchors;
  bool was_read_again = false;
};

class FileRecord {
 public:
  /// Members are stored in their order.
  struct Summary {
    std::uint64_t last_serial = 0;
    std::int64_t files_with_rows = 0;
    std::string last_gone;
    std::vector<KnownSource> sources;  ///< The most recent first.
    std::optional<ContentKind> migrated_kind;
    std::optional<Format> format;  ///< Of the last listing that had one.
  };
  using EntriesByPlace = std::unordered_map<std::string, FileEntry>;

  /// It borrows the store.
  explicit FileRecord(const FileStore& store);

  const Summary& summary() const { return summary_; }
  bool empty() const { return summary_.last_serial == 0; }
  void NoteSource(KnownSource source);
  void NoteFormat(Format format) { summary_.format = format; }

  /// The entries that are not gone and whose places start with `prefix`. Put and Erase update them.
  const EntriesByPlace& Present(const std::string& prefix);
  std::optional<FileEntry> FindPresent(const std::string& place) const;
  /// The entry that left this place last.
  std::optional<FileEntry> FindGone(const std::string& place) const;
  std::optional<FileEntry> FindById(std::uint64_t id) const;
  /// False if FindByContent would find nothing, whatever the head.
  bool HasFileOfSize(std::int64_t size) const;
  /// The newest entries of this FileFacts::file_size and FileFacts::head.
  std::vector<FileEntry> FindByContent(std::int64_t size, std::uint64_t head) const;

  /// Gives a new entry its serial. A changed entry is first erased as it was.
  void Put(FileEntry& entry);
  void Erase(const FileEntry& entry);
  /// Keeps what will recognise the file if it comes back. The entry must have been erased.
  void PutGone(FileEntry entry);

  /// What the store lacks.
  KeyValues Changes() const;
  /// Says that the store will have those changes before the next look-up.
  void ForgetChanges();

 private:
  std::string Get(const std::string& key) const;
  KeyValues Scan(const std::string& prefix, std::size_t most) const;
  std::optional<FileEntry> FromContentIndex(const std::string& value) const;
  std::optional<FileEntry> Follow(const std::string& pointer_key) const;

  const FileStore& store_;
  KeyValues changes_;
  Summary summary_;
  std::optional<std::string> prefix_;
  EntriesByPlace present_;
};

}  // namespace lakekey::table
