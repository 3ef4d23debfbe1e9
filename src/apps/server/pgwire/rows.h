#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apps/server/pgwire/values.h"
#include "apps/server/pgwire/wire.h"
#include "types/row_source.h"

namespace lakekey::serve {

/// As in a Bind message: none for all text, one for all columns, or one for each.
struct Formats {
  std::vector<std::int16_t> codes;

  bool IsBinary(std::size_t index) const {
    return !codes.empty() && codes[codes.size() == 1 ? 0 : index] != 0;
  }
  void RequireFit(std::size_t count) const;
};

Message RowDescription(const std::vector<Column>& columns, const Formats& formats);

/// Some rows of a result.
struct RowBlock {
  /// Appends each row as a message of that type, laid out as in a DataRow. `prefix` comes before
  /// the first one's fields.
  void AppendMessages(char type, std::string& out, std::string_view prefix = "") const;

  std::int64_t rows = 0;
  std::vector<ValueWriter> columns;
};

/// A result, and how much of it has been taken.
class Rows {
 public:
  /// The source has the columns in their order, and may have more.
  Rows(std::shared_ptr<const types::RowSource> source, std::vector<Column> columns);
  /// Of columns whose values are text.
  static std::shared_ptr<Rows> Of(std::vector<Column> columns,
                                  const std::vector<std::vector<std::string>>& rows);

  const std::vector<Column>& columns() const { return columns_; }
  std::int64_t left() const { return source_->size() - done_; }

  /// At least one row, of which there must be one left.
  RowBlock Take(std::int64_t most, const Formats& formats, const Zone& zone);
  void Skip(std::int64_t count);

 private:
  BatchPtr Next(std::int64_t most);

  std::shared_ptr<const types::RowSource> source_;
  std::unique_ptr<types::Scan> scan_;
  std::vector<Column> columns_;
  std::size_t next_part_ = 0;
  std::deque<BatchPtr> batches_;
  std::int64_t done_ = 0;
};

/// The rows as bytes, unless they would need more than about `max_bytes`.
std::optional<std::string> PackRows(const types::RowSource& rows, std::size_t max_bytes);
std::shared_ptr<const types::RowSource> UnpackRows(std::string bytes);

}  // namespace lakekey::serve
