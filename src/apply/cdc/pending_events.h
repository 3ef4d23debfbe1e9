#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apply/cdc_declaration.h"
#include "apply/ingested_files.h"
#include "apply/merge/guards.h"
#include "io/input.h"
#include "lakekey/error.h"
#include "storage/spill_file.h"

namespace lakekey::apply {

/// The events that a table has not yet applied, and the source offsets to commit with them.
/// Committing both together gives exactly-once, idempotent ingestion.
class PendingEvents {
 public:
  /// `table` is null if it is yet to be made. A source that can be read only once is kept in
  /// `once`.
  PendingEvents(const Context& context, const CdcOptions& options,
                const CdcDeclaration& declaration, const table::SnapshotPtr& table,
                std::optional<io::Input>& once);

  const io::Input& input() const { return input_; }
  /// Whether there is neither an event to apply nor progress to record.
  bool empty() const { return input_.rows == nullptr; }
  void Record(table::Transaction& transaction) const;
  /// The error, with a partition and an offset in place of a line that stands for a Kafka message.
  Error WithKafkaOffsets(const Error& error) const;

 private:
  /// From `line` on, the lines are messages with consecutive offsets.
  struct OffsetRange {
    std::int64_t line = 0;
    std::int32_t partition = 0;
    std::int64_t offset = 0;
  };

  void OpenTopic();
  /// Appends a line for each message from `offsets` to the present end, and moves them there.
  void ReadToEnd(std::map<std::int32_t, std::int64_t>& offsets, storage::SpillFile& lines);
  void OpenTable();
  void OpenFiles(std::optional<io::Input>& once);

  const Context& context_;
  const CdcOptions& options_;
  const CdcDeclaration& declaration_;
  table::SnapshotPtr table_;
  IngestedFiles files_;
  std::map<std::string, std::int64_t> progress_;
  io::Input input_;
  std::vector<OffsetRange> ranges_;
};

/// The rows that the commits after `since` appended to a table, in their order. Throws kBadInput
/// if one of them changed rows, and kNotFound if a commit or a file is gone.
io::Input OpenAppends(const Context& context, const table::SnapshotPtr& source,
                      table::SnapshotId since);

}  // namespace lakekey::apply
