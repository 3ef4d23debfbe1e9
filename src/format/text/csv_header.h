#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "format/text/csv_splitter.h"
#include "format/text/plain_text.h"
#include "lakekey/message.h"
#include "lakekey/options.h"

namespace lakekey::format {

/// The dialect and the header of a CSV file, sniffed from its first lines.
struct CsvHeader {
  CsvDialect dialect;
  /// The cells of the header line: trimmed, but possibly blank or repeated. None with --no-header.
  std::vector<std::string> written;
  std::vector<std::string> names;  ///< `written`, or its replacement. None for an empty file.
  std::size_t named_fields = 0;    ///< Without the blank names at the end.
  /// The fields of a usual row, where trailing delimiters make it differ from the header.
  std::size_t row_fields = 0;
  bool all_quoted = false;
  bool has_values = false;               ///< The first row has a number or a time.
  std::string line;                      ///< The header as it is in the file, with its line break.
  std::vector<std::string> extra_lines;  ///< The titles above it, and the units below.
  std::int64_t rows_begin = 0;
  std::vector<Message> warnings;
};

/// Finds the delimiter and the header at or after `begin`. May throw TextError.
CsvHeader FindCsvHeader(const PlainText& text, std::int64_t begin, Format format,
                        const TextOptions& options);

/// A delimiter in words, such as "semicolons".
std::string DelimiterName(char delimiter);

}  // namespace lakekey::format
