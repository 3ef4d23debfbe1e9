#pragma once

// Idempotent file ingestion for merge, cdc and run: the file cursor, with its record in the table.

#include <cstdint>
#include <memory>
#include <string>

#include "io/input.h"
#include "table/cursor/file_cursor.h"
#include "table/cursor/progress.h"

namespace lakekey::apply {

struct IngestOptions {
  enum class Reading : std::uint8_t {
    kUnread,
    kAll,      ///< Every file, though only new content counts as a change.
    kNothing,  ///< For IngestedFiles::Missing.
  };

  std::string table;
  table::FileRules rules;  ///< The source, its text options and the anchors are filled in.
  Reading reading = Reading::kUnread;
  std::int64_t min_age_ms = 0;  ///< A younger file is left for later.
  /// Starts from no files if the record is lost or damaged, which is otherwise refused with
  /// `way_on`.
  bool adopt = false;
  Message way_on;
  /// What the names of an earlier release's positions start with, and the folder that their
  /// relative paths start from.
  std::string version1_prefix = "v1:";
  std::string version1_folder;
};

/// The source files that a job has ingested into a table. Copies share their state.
class IngestedFiles {
 public:
  /// The record is the position `scope` + kSegmentPosition of `progress`, which Open and Record
  /// use.
  IngestedFiles(table::Progress& progress, std::string scope)
      : progress_(&progress), scope_(std::move(scope)) {}

  /// Opens the unread content of a file, folder or glob. It borrows the context.
  io::Input Open(const Context& context, const Source& source, IngestOptions options,
                 io::InputOptions how = {});
  /// Whether there is nothing to commit.
  bool empty() const;
  /// After Open: the ingested files whose content the source no longer has.
  table::MissingFiles Missing() const;

  /// Once the rows have been read: writes the record, and sets its position for the commit.
  void Record() const { RecordIn(*progress_); }
  /// The same for a progress that has the same positions.
  void RecordIn(table::Positions& positions) const;

 private:
  struct State;

  table::Progress* progress_;
  std::string scope_;
  std::shared_ptr<State> state_;
};

/// The listing's files, which it gives up, for a FileCursor.
table::FileListing ForCursor(io::Listing listing);

}  // namespace lakekey::apply
