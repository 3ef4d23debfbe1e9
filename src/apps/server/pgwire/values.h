#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "sql/postgres/translate.h"
#include "types/arrow_fwd.h"

namespace lakekey::sql::postgres::times {
class Zone;
}

namespace lakekey::serve {

using Column = sql::postgres::ResultColumn;
using sql::postgres::times::Zone;

/// Writes the values that DuckDB gave for a column, in Postgres's text or binary format.
class ValueWriter {
 public:
  /// Throws 0A000 for a type that cannot be sent in binary.
  ValueWriter(const Column& column, ArrayPtr values, bool is_binary, const Zone& zone);

  bool IsNull(std::int64_t row) const {
    const auto bit = static_cast<std::uint64_t>(first_bit_ + row);
    return valid_ != nullptr && ((valid_[bit / 8] >> (bit % 8)) & 1) == 0;
  }
  /// The value must not be NULL.
  void Append(std::int64_t row, std::string& out) const { append_(row, out); }
  /// With its length before it, or -1 for NULL.
  void AppendField(std::int64_t row, std::string& out) const;

 private:
  ArrayPtr values_;
  const std::uint8_t* valid_ = nullptr;
  std::int64_t first_bit_ = 0;
  std::function<void(std::int64_t row, std::string& out)> append_;
};

}  // namespace lakekey::serve
