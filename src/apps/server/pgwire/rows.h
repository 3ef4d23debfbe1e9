#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "apps/server/pgwire/types.h"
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

/// A result, and how much of it has been sent.
class Rows {
 public:
  explicit Rows(std::shared_ptr<const types::RowSource> source);
  /// Of text columns.
  static std::shared_ptr<Rows> Of(const std::vector<std::string>& names,
                                  const std::vector<std::vector<std::string>>& rows);

  const std::vector<Column>& columns() const { return columns_; }
  std::vector<Column>& columns() { return columns_; }
  std::int64_t left() const { return source_->size() - done_; }

  /// The next rows, of which there must be that many left.
  void Send(std::int64_t count, const Formats& formats, Channel& channel);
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

}  // namespace lakekey::serve
