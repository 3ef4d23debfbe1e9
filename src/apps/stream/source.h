#pragma once

#include <memory>

#include "apps/stream/batch_builder.h"

namespace lakekey::stream {

/// Where a stream's rows come from.
class StreamSource {
 public:
  struct Status {
    bool has_more = false;  ///< Another batch could be read at once.
    bool has_ended = false;
    bool holds_rows = false;  ///< The source has buffered rows that a stop would lose.
    /// The next batch may be read before this one is committed, and dropped without a loss.
    bool may_read_ahead = false;
    std::int64_t lag = 0;
    /// The partitions that have, or once had, something to read, and whether each is drained.
    std::map<std::int32_t, bool> partitions = {{0, false}};
  };

  virtual ~StreamSource() = default;
  /// Adds the next rows to the batch, and advances the offsets past them.
  virtual Status Read(BatchBuilder& builder) = 0;
};

// The arguments must outlive the source.
std::unique_ptr<StreamSource> OpenStreamSource(const Context& context, const StreamOptions& options,
                                               Offsets& offsets);
std::unique_ptr<StreamSource> OpenTableStreamSource(const Context& context,
                                                    const StreamOptions& options, Offsets& offsets);
std::unique_ptr<StreamSource> OpenFolderStreamSource(const Context& context,
                                                     const StreamOptions& options,
                                                     Offsets& offsets);

}  // namespace lakekey::stream
