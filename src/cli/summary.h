#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/merge.h"

// The parts of summaries that several commands print.
namespace lakekey::cli {

/// Lines of cells in aligned columns, indented by two spaces.
std::string Columns(const std::vector<std::vector<std::string>>& rows);

/// Whether the rows go to a file or a table, and not to standard output or a stream.
bool IsStored(const Output& output);
/// "Wrote 3 rows to orders (1.2 kB, version 4)."
std::string DescribeWritten(std::int64_t rows, const Output& output, std::int64_t bytes,
                            std::optional<std::int64_t> version);

/// The sentence that says a key was judged only among some rows, or nothing.
std::string WhereNote(const std::string& where);

/// "3 inserted, 1 stale".
std::string DescribeChanges(const MergeReport& report);

/// What a merge says if its step had been done.
std::string DescribeSkip(const std::string& table, const JobStep& step);

/// The lines that end the summary of a merge.
std::string DescribeCommit(const MergeReport& report);

}  // namespace lakekey::cli
