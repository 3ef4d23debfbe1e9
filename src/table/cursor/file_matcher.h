#pragma once

// File identity: which recorded file each listed file is, through renames, moves and log rotation.

#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "table/cursor/file_record.h"
#include "table/cursor/source_file.h"

namespace lakekey::table {

/// The data files of a file, folder or glob.
struct FileListing {
  std::string root;  ///< The file, or the folder with which each path starts.
  bool is_one_file = false;
  std::vector<std::string> paths;
  std::optional<Format> format;
  /// What an object store said of each path. Empty for local files.
  std::map<std::string, storage::Entry> objects;
};

struct MatchOptions {
  std::string source;  ///< The file, folder or glob.
  /// The places that may move or be copied along with it: the target, and a checkpoint.
  std::vector<std::string> anchors;
  TextOptions text;
  /// The rows are appended, so reading a file again would double them.
  bool appends = false;
  Comparison comparison = Comparison::kWhole;
};

/// A file that is not simply as it was recorded, or that has not been read to its end.
struct Candidate {
  std::shared_ptr<SourceFile> file;
  bool is_listed = true;
  bool is_rotated = false;
  /// It could not be decoded, or it vanished, so nothing is known of it.
  std::exception_ptr failure;

  std::optional<FileEntry> recorded;  ///< The entry that it continues.
  FileEntry entry;                    ///< That entry, in today's form.
  bool only_bytes_agree = false;

  /// Without `recorded`: the entry that had its name, and that no other file continues.
  std::optional<FileEntry> replaced;
  /// Without `recorded`: an entry of another folder, whose file is still there and has this
  /// content.
  std::optional<FileEntry> original;
};

struct FileMatches {
  KnownSource source;
  std::deque<Candidate> candidates;  ///< The listed ones in the listing's order, then the others.
  std::vector<FileEntry> vanished;   ///< The entries that no file continues any more.
  /// How many entries with rows the listed files continue.
  std::int64_t listed_with_rows = 0;
};

/// Pairs files and entries one to one, by the strongest evidence first. It changes no entry. The
/// result borrows the context and the options. With `is_migrating`, the record is from an earlier
/// release.
FileMatches MatchFiles(const Context& context, const MatchOptions& options,
                       const FileListing& listing, FileRecord& record, bool is_migrating);

/// The canonical folder of a listing, with a final slash.
std::string CanonicalRoot(const FileListing& listing);

}  // namespace lakekey::table
