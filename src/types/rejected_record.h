#pragma once

#include <cstdint>
#include <string>

namespace lakekey::types {

/// The reason of a record that cannot be parsed, converted or computed with.
inline constexpr const char* kMalformed = "malformed";

/// A message, line or row on its way to the quarantine (the dead-letter queue).
struct RejectedRecord {
  std::string reason = kMalformed;
  std::string place;      ///< Such as "a.csv, line 7", or a topic with a partition and an offset.
  std::int64_t line = 0;  ///< In the text that was parsed, if it never became a row.
  std::string problem;
  std::string bytes;  ///< As written, or as JSON if the source is not text.
};

}  // namespace lakekey::types
