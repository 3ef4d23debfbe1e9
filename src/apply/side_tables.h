// Iceberg's maintenance deletes the files that no snapshot names. So what lakekey cannot rebuild is
// kept in tables beside an Iceberg table. A Delta table has none. They need not exist.

#pragma once

#include <optional>
#include <string>

namespace lakekey::apply {

/// For the hidden state of cdc.
std::optional<std::string> StateTableOf(const std::string& table);
/// For the segments of the record of files.
std::optional<std::string> SegmentTableOf(const std::string& table);

}  // namespace lakekey::apply
