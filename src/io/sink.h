#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/context.h"
#include "lakekey/options.h"
#include "types/row_source.h"

namespace lakekey::table {
class Snapshot;
class Transaction;
}  // namespace lakekey::table

namespace lakekey::io {

/// Rows to write, in parts that threads can produce at once.
struct Feed {
  using Visitor = std::function<void(const BatchPtr&)>;

  SchemaPtr schema;
  std::vector<std::int64_t> part_rows;
  std::function<void(std::size_t part, const Visitor& visit)> read;

  std::int64_t rows() const;
  /// Divides the parts into runs that each make one file, as indices from 0 to the last part's end.
  /// The runs depend only on the data.
  std::vector<std::size_t> FileBoundaries() const;
};

/// A feed with one part for each batch.
Feed FeedOf(SchemaPtr schema, std::vector<BatchPtr> batches);

struct Written {
  std::int64_t bytes = 0;
  std::optional<std::int64_t> version;  ///< Of a Delta table.
};

/// An OUT. Nothing shows there until Publish, unless it is a pipe or a terminal.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual Format format() const = 0;
  /// The type that a column must have here, if the sink is a table that has it already.
  virtual TypePtr TypeOf(const std::string& /*column*/) const { return nullptr; }
  /// What the feed borrows must live until Publish has returned.
  virtual void Stage(const Feed& feed) = 0;
  virtual Written Publish() = 0;
};

/// What a command asks of an OUT that is a table already.
struct TableRules {
  bool add_columns = false;  ///< An append may bring columns that the table lacks.
  /// Sees the version about to be committed, and may throw. Returns whether it looked at rows.
  std::function<bool(const std::shared_ptr<const table::Snapshot>&)> validate;
  /// Sees each transaction before its rows, with the version it builds on, which may be null.
  std::function<void(const std::shared_ptr<const table::Snapshot>&, table::Transaction&)> begin;
  /// Sees each transaction once its rows are written.
  std::function<void(table::Transaction&)> finish;
};

Format FormatOf(const Output& output);

/// Refuses at once an output that cannot be written, before any work is spent on it.
std::unique_ptr<Sink> OpenSink(const Context& context, const Output& output, TableRules rules = {});

}  // namespace lakekey::io
