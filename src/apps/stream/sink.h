#pragma once

#include <memory>
#include <optional>
#include <string>

#include "apps/stream/batch_builder.h"
#include "lakekey/stream.h"

namespace lakekey::stream {

/// A mark (commit marker) is a batch's number and this many random bits, which tell retries apart.
inline constexpr int kMarkRandomBits = 20;

/// A stream's output. A batch's mark commits atomically with its rows, so a retry is idempotent.
class StreamSink {
 public:
  /// What the output has recorded about this stream, and about others.
  struct RecordedState {
    bool is_retained = true;  ///< False if the output stores no mark, or may have expired it.
    std::int64_t mark = 0;
    bool has_others = false;
    SchemaPtr columns;  ///< The output's schema, if it has a fixed one.
    /// The version of a restored table that had the rows of the last mark.
    std::optional<std::int64_t> restore_to;
    bool has_defaults = false;  ///< Whether the table has a column with a default.
  };

  struct Batch {
    std::vector<Chunk> chunks;
    SchemaPtr columns;
    std::int64_t previous_mark = 0;  ///< The output must still have it.
    std::int64_t mark = 0;
  };

  virtual ~StreamSink() = default;
  virtual Format format() const = 0;
  /// Reads the recorded state, and finishes a commit that a crash interrupted. `last_mark` is the
  /// checkpoint's.
  virtual RecordedState ReadRecordedState(std::int64_t last_mark) = 0;
  /// Records the mark although the output lacks rows up to it. Returns false if it cannot.
  virtual bool Adopt(std::int64_t /*mark*/) { return false; }
  /// Writes what it can without making rows visible. The batch must live until Commit returns.
  virtual void Stage(const Batch& /*batch*/) {}
  /// Makes the staged rows visible. Returns the new version, if the output is a Delta table.
  virtual std::optional<std::int64_t> Commit(const Batch& batch) = 0;
};

/// `context` and `options` must outlive the sink.
std::unique_ptr<StreamSink> OpenStreamSink(const Context& context, const StreamOptions& options,
                                           const std::string& id);

}  // namespace lakekey::stream
