#pragma once

// The incremental cursor over files: idempotent, exactly-once ingestion of a file, folder or glob.

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "format/file_format.h"
#include "table/cursor/file_matcher.h"

namespace lakekey::table {

struct FileRules : MatchOptions {
  std::function<void(const Message&)> warn;  ///< Default: the context's.
  bool follows = false;  ///< The source is polled, so a file that is being rewritten can wait.

  // These apply if the rows are appended.

  /// For a file that was replaced by other content: read it again, or skip it. By default it is
  /// read if it shares no record with the old one, and refused otherwise.
  std::optional<bool> allow_overwrites;
  /// For a copy of the source whose original is still there. By default it is refused.
  std::optional<bool> copies_are_new;
  Message overwrite_hint;
  Message copy_hint;
};

/// A file with content that has not been read.
struct PendingFile {
  std::shared_ptr<SourceFile> file;
  FileEntry entry;  ///< How far it has been read. Without a serial, it is not recorded yet.
  /// If it is set, the file could not be compared with the record, and must not be read.
  std::exception_ptr failure;
};

struct MissingFiles {
  std::int64_t count = 0;
  std::string example;  ///< Empty if none is known.
};

/// Knows which files of a source have been read, and how far. docs/progress.md has the rule.
/// It only proposes changes: their owner commits them atomically with the rows.
class FileCursor {
 public:
  /// It borrows the context and the store.
  FileCursor(const Context& context, FileRules rules, const FileStore& store);
  FileCursor(const FileCursor&) = delete;
  FileCursor& operator=(const FileCursor&) = delete;

  /// Takes over the entries of an earlier release. It precedes the first Plan.
  void Migrate(std::vector<FileEntry> entries);

  /// The files with unread content, in the order in which to read them: rotated ones first. They
  /// borrow the cursor. Throws kConflict where the rules refuse a file. A listing whose names tell
  /// no format gets the earlier one of text.
  std::vector<PendingFile> Plan(FileListing& listing);
  /// After Plan: the files that rows were taken from, and whose content the listing lacks.
  MissingFiles Missing() const;

  /// Records the entry, which was `before`, of a file that a reader has got further in.
  void Advance(PendingFile& pending, const FileEntry& before);
  /// Records the files as read to their ends, and opens what was unread. Text is given decoded.
  /// A last line that a writer may be in the middle of is left.
  std::vector<format::NamedInput> TakeAll(std::span<PendingFile> files, format::Spool& spool);
  /// After those were read: throws kIo if one was replaced meanwhile.
  void RequireUnchanged(std::span<PendingFile> files) const;

  /// Whether a file was taken, or the changes would spare every later run much reading.
  bool should_commit() const;
  /// Whether a file has appeared, gone or been found under another name.
  bool has_moves() const { return has_moves_; }
  KeyValues Changes() const { return record_.Changes(); }
  /// Says that the store will have the changes before the next call.
  void ForgetChanges();

 private:
  enum class Decision : std::uint8_t { kRead, kSkip, kWait };

  void GuessFormerFolders(const FileListing& listing);
  bool MayBeUnfinished(const SourceFile& file) const;
  bool IsBeingRotated(SourceFile& file) const;
  Decision Decide(Candidate& candidate);
  Decision DecideOnReplaced(Candidate& candidate);
  Decision DecideOnEdit(const SourceFile& file, const std::string& problem);
  void Skip(Candidate& candidate);
  void Keep(Candidate& candidate);
  void WarnOnce(const Message& message);

  const Context& context_;
  FileRules rules_;
  FileRecord record_;
  std::vector<std::string> migrated_places_;
  std::uint64_t source_id_ = 0;
  MissingFiles missing_;
  bool has_advanced_ = false;
  bool has_moves_ = false;
  std::int64_t repeated_cost_bytes_ = 0;
  std::set<std::string> warned_;
};

}  // namespace lakekey::table
