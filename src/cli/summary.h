#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/merge.h"
#include "lakekey/options.h"
#include "lakekey/report.h"

// The parts of summaries that several commands print.
namespace lakekey::cli {

using Lines = std::vector<std::vector<std::string>>;

/// Lines of cells in aligned columns, indented by two spaces.
std::string Columns(const Lines& rows);

/// Whether the rows go to a file or a table, and not to standard output or a stream.
bool IsStored(const Output& output);
/// "Wrote 3 rows to orders (1.2 kB, version 4)."
std::string DescribeWritten(std::int64_t rows, const Output& output, std::int64_t bytes,
                            std::optional<std::int64_t> version);

/// A line for each child: "Repointed 3 rows of orders, in its version 4."
std::string DescribeChildren(const std::string& verb, const std::vector<ChildReport>& children);
std::string DescribeSkip(const std::string& table, const JobStep& step);

/// The sentence that says a key was judged only among some rows, or nothing.
std::string WhereNote(const std::string& where);

}  // namespace lakekey::cli
