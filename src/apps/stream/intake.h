#pragma once

#include <string>
#include <vector>

#include "apps/stream/checkpoint.h"
#include "apps/stream/records.h"
#include "keys/encoding.h"
#include "types/evolve.h"

namespace lakekey::stream {

/// Some rows of a batch, with what the rule needs of them.
struct Piece {
  BatchPtr values;
  BatchPtr key;
  std::vector<Instant> times;            ///< Empty if the clock gives them.
  std::vector<std::int32_t> partitions;  ///< Empty if there is only one.
  std::vector<RowOutcome> outcomes;
};

struct Malformed {
  std::string bytes;
  std::string problem;  ///< With its place.
};

/// Gathers one batch from a source, and gives its rows the stream's shape.
class Intake {
 public:
  /// An output that is text gets text as it was written.
  Intake(const Context& context, const StreamOptions& options, Format output, Shape& shape);

  /// How many more rows, and bytes of text, the batch should take. Both are positive unless it is
  /// full.
  std::int64_t room_rows() const { return options_.batch_rows - rows_; }
  std::int64_t room_bytes() const { return (max_bytes_ - bytes_) / 2; }
  bool IsFull() const { return room_rows() <= 0 || room_bytes() <= 0; }

  /// Takes the live rows from `first` on until it is full, and returns the row to go on from.
  RowId AddRows(const io::Input& input, RowId first);
  /// A malformed one stops the stream, unless there is a quarantine.
  void AddRecords(const Records& records);
  /// Whether the last of them can be read.
  bool EndsWell(const Records& records) const;

  std::vector<Piece>& pieces() { return pieces_; }
  const std::vector<Malformed>& malformed() const { return malformed_; }
  std::int64_t rows() const { return rows_; }

 private:
  class Reader;

  std::vector<Piece> Parse(const Records& records, std::span<const std::size_t> chosen,
                           Shape& shape, bool is_trial) const;
  std::string WayOut(const Error& error) const;
  void Sift(const Records& records, std::span<const std::size_t> chosen,
            std::vector<std::size_t>& good);
  types::HeldOnlyNull EmptinessOf(const arrow::Field& column) const;
  void Add(Piece piece);

  const Context& context_;
  const StreamOptions& options_;
  Format output_;
  Shape& shape_;
  bool is_first_;
  bool may_evolve_;
  std::int64_t max_bytes_;
  std::vector<Piece> pieces_;
  std::vector<Malformed> malformed_;
  std::int64_t rows_ = 0;
  std::int64_t bytes_ = 0;
};

/// The batch with the columns and types of `schema`, of which those that it lacks are NULL.
BatchPtr Padded(const BatchPtr& batch, const SchemaPtr& schema);

}  // namespace lakekey::stream
