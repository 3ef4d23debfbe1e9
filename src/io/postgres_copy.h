#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakekey/message.h"
#include "types/arrow_fwd.h"

// Postgres's types for Arrow's, and their values in the binary format of COPY.
namespace lakekey::io {

inline constexpr std::string_view kCopyHeader("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", 19);
inline constexpr std::string_view kCopyTrailer = "\xff\xff";

/// Spelled as the server's format_type does. Throws kUnsupported if there is none.
std::string PostgresType(const arrow::Field& field);

/// Thrown for a value that its Postgres type cannot hold.
struct UnfitValue {
  std::int64_t row = 0;
  std::string problem;  ///< Such as "holds a NUL character".
  Message hint;
  int column = 0;
};

/// Numerics in binary, from strings that hold them as Postgres writes them.
ArrayPtr EncodeNumerics(const arrow::Array& texts);

/// The rows of a batch. `replace_nul` says for each column whether NUL becomes U+FFFD.
std::string EncodeCopyRows(const arrow::RecordBatch& batch, const std::vector<bool>& replace_nul);

}  // namespace lakekey::io
