#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "apps/stream/intake.h"
#include "lakekey/stream.h"

namespace lakekey::stream {

/// A mark is a batch's number and this many random bits, which tell one try at it from another.
inline constexpr int kMarkRandomBits = 20;

/// Where a stream's rows go. It records each batch's mark in the same step as the rows.
class StreamSink {
 public:
  /// What the output says of this stream, and of others.
  struct Memory {
    bool is_kept = true;  ///< False if it records nothing, or may have forgotten.
    std::int64_t mark = 0;
    bool has_others = false;
    SchemaPtr columns;  ///< If it has fixed ones.
  };

  virtual ~StreamSink() = default;
  virtual Format format() const = 0;
  /// Also finishes a commit that a kill cut short.
  virtual Memory Recall() = 0;
  /// Does what can be done without the rows showing. `previous` is the mark that it must have.
  virtual void Stage(std::span<const Piece> pieces, const SchemaPtr& columns, std::int64_t previous,
                     std::int64_t mark) = 0;
  /// Returns the version, of a Delta table.
  virtual std::optional<std::int64_t> Commit() = 0;
};

/// It borrows the context and the options.
std::unique_ptr<StreamSink> OpenStreamSink(const Context& context, const StreamOptions& options,
                                           const std::string& id);

}  // namespace lakekey::stream
