#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/row_set.h"

// A shuffle block: what one task sends to one partition, with a record for each key.
namespace lakekey::cluster {

/// The partial aggregate of a key that has several rows in one task.
struct Pile {
  std::int64_t rows = 1;
  std::int64_t tied = 1;      ///< The rows that tie with the record's own, including it.
  std::vector<RowId> equals;  ///< The other tied rows, ascending, if the job lists them.
};

class BlockWriter {
 public:
  /// Rows must ascend. `partial` is null for a key that has one row in the task.
  void Add(std::string_view key, std::string_view order, RowId row, const Pile* pile);
  bool empty() const { return numbers_.empty(); }
  /// Returns the block, and resets the writer.
  std::string Finish();

 private:
  // The sections are stored apart, because similar bytes compress best together.
  std::string keys_;
  std::string orders_;
  std::string numbers_;
  std::int64_t records_ = 0;
  RowId first_row_ = 0;
  RowId last_row_ = 0;
};

RowId FirstRowOf(std::string_view block);
std::int64_t RecordsIn(std::string_view block);
void ReadBlock(std::string_view block,
               const std::function<void(std::string_view key, std::string_view order, RowId row,
                                        Pile* pile)>& visit);

}  // namespace lakekey::cluster
