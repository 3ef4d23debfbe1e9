#pragma once

#include <span>
#include <string>
#include <vector>

#include "apps/stream/checkpoint.h"
#include "apps/stream/records.h"
#include "base/memory.h"
#include "types/evolve.h"

namespace lakekey::stream {

/// Some rows of a micro-batch, with their keys and event times.
struct Chunk {
  BatchPtr values;
  BatchPtr key;
  std::vector<Instant> times;            ///< Empty under processing time.
  std::vector<std::int32_t> partitions;  ///< Empty if there is only one.
  std::vector<RowOutcome> outcomes;
};

/// Builds one micro-batch from a source, and converts its rows to the stream's schema.
class BatchBuilder {
 public:
  /// If `output` is a text format, text values are passed through as they were written.
  BatchBuilder(const Context& context, const StreamOptions& options, Format output,
               StreamSchema& schema, bool output_has_defaults);

  /// How many more rows, and bytes of text, the batch should take. Both are positive unless it is
  /// full.
  std::int64_t room_rows() const { return options_.batch_rows - rows_; }
  std::int64_t room_bytes() const { return (max_bytes_ - bytes_) / 2; }
  bool IsFull() const { return room_rows() <= 0 || room_bytes() <= 0; }

  /// Adds the live rows in input order, from the rank `first` on, until the batch is full. Returns
  /// the next rank to read. A bad value stops the stream, unless there is a quarantine.
  RowId AddRows(const io::Input& input, RowId first);
  /// Parses and adds records. A malformed record stops the stream, unless there is a quarantine.
  void AddRecords(const Records& records);
  void AddMalformed(std::vector<types::RejectedRecord> records);
  bool LastRecordParses(const Records& records) const;

  std::vector<Chunk>& chunks() { return chunks_; }
  const std::vector<types::RejectedRecord>& malformed() const { return malformed_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t bytes() const { return bytes_; }
  /// Whether it may look at the rows that the output already has.
  bool may_read_output() const { return options_.evolve_schema && output_ == Format::kDelta; }

 private:
  class Reader;

  std::vector<Chunk> Parse(io::Input input, const Records& records, StreamSchema& schema) const;
  Message HintFor(const Error& error) const;
  types::HeldOnlyNull EmptinessOf(const arrow::Field& column) const;
  void Add(Chunk chunk);

  const Context& context_;
  const StreamOptions& options_;
  Format output_;
  StreamSchema& schema_;
  table::SnapshotPtr table_with_defaults_;  // The output, or null.
  bool is_first_;
  bool may_evolve_;
  std::int64_t max_bytes_;
  std::vector<Chunk> chunks_;
  std::vector<types::RejectedRecord> malformed_;
  std::int64_t rows_ = 0;
  std::int64_t bytes_ = 0;
};

/// Conforms a batch to `schema`, filling the columns that it lacks with NULL.
BatchPtr ConformTo(const BatchPtr& batch, const SchemaPtr& schema);

/// The distinct keys of a batch, in the store's order, and the new times of those that changed.
struct Classified {
  MappedMemory bytes;
  std::vector<std::string_view> keys;
  std::vector<Times> times;
};

/// Marks each row as new, duplicate or late, in order. A row without an event time gets `now`.
/// `classified` may be that of the previous batch, whose memory is then used again.
void ClassifyRows(const Context& context, KeyStore& store, StreamState& state,
                  std::span<Chunk> chunks, Instant now, bool emits_late, Classified& classified);

}  // namespace lakekey::stream
