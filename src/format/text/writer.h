#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "format/file_format.h"
#include "types/arrow_fwd.h"

namespace lakekey::format {

std::unique_ptr<FileWriter> CreateTextFile(const Context& context, WriteTarget target);

/// The header line of a CSV or TSV file; nothing for JSONL.
std::string TextHeader(const arrow::Schema& schema, Format format);
/// The rows as CSV, TSV or JSONL lines. Any type can be written, and no digit is lost.
std::string TextRows(const arrow::RecordBatch& batch, Format format);

/// One value as a CSV field would hold it, without quoting. NULL is nothing.
std::optional<std::string> ValueText(const arrow::Array& array, std::int64_t position);
/// One value as JSON for reports, in which decimals are strings.
std::string ValueJson(const arrow::Array& array, std::int64_t position);

}  // namespace lakekey::format
