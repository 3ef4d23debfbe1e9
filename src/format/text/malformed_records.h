#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "format/text/plain_text.h"

namespace lakekey::format {

/// Copies the well-formed records of `text` to the end of `out`. The result reads that copy with
/// the same options, names the places that its records had, and lists the malformed ones. There is
/// none if the whole text is plainly of another format.
std::optional<NamedInput> WithoutMalformedRecords(const Context& context, const PlainText& text,
                                                  Format format, const TextOptions& options,
                                                  const std::shared_ptr<storage::SpillFile>& out);

/// Whether a text that holds no JSON object is a file of another format: CSV, Parquet, ORC, or
/// JSON in UTF-16.
bool IsOtherThanJson(const PlainText& text);

/// A message as a record of JSON. A blank one is malformed, where a blank line would be skipped.
std::string_view NeverBlank(std::string_view message);

/// Everything in `file` from `begin` to its present end.
std::shared_ptr<storage::InputFile> TailOf(std::shared_ptr<storage::SpillFile> file,
                                           std::int64_t begin);

/// The line that starts at `offset` and is longer than kMaxRecordBytes, as line number `line`.
/// Moves `offset` to the next line.
types::RejectedRecord TakeOverlongLine(const PlainText& text, std::int64_t& offset,
                                       std::int64_t line);

}  // namespace lakekey::format
