#pragma once

// Header detection: tells a header from a row of data, and from a row of units.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakekey/message.h"

namespace lakekey::format {

using CellSpan = std::span<const std::string>;

/// Whether a cell is a number or a time, in any spelling.
bool IsValue(std::string_view cell);

/// Whether `line` is a value that is no word, such as a number, with `name` stuck to its end.
bool IsValueThenName(std::string_view line, std::string_view name);

/// Whether a file is named as Spark names the parts that it writes.
bool IsSparkPart(std::string_view path);

/// Whether `line` holds only units, such as "kg" or "[$]", each above a number of `next`.
bool AreUnits(CellSpan line, CellSpan next);

/// Throws TextError if a file's first line, at `offset`, reads as one of the `rows` below it.
/// Returns a warning where that cannot be told, and the file's writer often leaves the header out.
std::optional<Message> RequireHeader(std::string_view path, std::int64_t offset, CellSpan line,
                                     std::span<const CellSpan> rows);

/// The part files of one job share their header, so first lines that differ are rows.
class PartHeaders {
 public:
  /// Throws if `header` differs from that of an earlier part of the same job.
  void Add(const std::string& path, CellSpan header);

 private:
  /// For each job, the path and the header of its first part.
  std::map<std::string, std::pair<std::string, std::vector<std::string>>> first_parts_;
};

}  // namespace lakekey::format
