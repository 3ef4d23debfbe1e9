#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "format/text/csv_header.h"
#include "format/text/repeated_header.h"

namespace lakekey::format {

/// Cuts a text file into records for a reader that takes a few at a time, and goes on after a
/// malformed one. Any of those records, below preamble(), read with options() as they do in the
/// file.
class RecordSplitter {
 public:
  /// Finds the layout from the start of `text`.
  RecordSplitter(const PlainText& text, Format format, TextOptions options);
  RecordSplitter(const RecordSplitter&) = delete;
  RecordSplitter& operator=(const RecordSplitter&) = delete;

  /// False while there is too little text to tell the layout.
  bool has_layout() const { return has_layout_; }
  std::int64_t rows_begin() const { return rows_begin_; }
  Format format() const { return format_; }
  const CsvHeader& header() const { return header_; }
  const std::string& preamble() const { return header_.line; }
  const TextOptions& options() const { return options_; }

  struct RawRecord {
    std::size_t begin = 0;
    std::string_view record;  ///< Without its line break.
    bool repeats_header = false;
  };
  /// Visits whole records until `visit` returns false for one, and returns the bytes before that
  /// one or before the first that is not whole. With `is_end`, the last needs no line break. It may
  /// throw TextError, at a position in `bytes`.
  std::size_t Split(std::string_view bytes, bool is_end,
                    const std::function<bool(const RawRecord&)>& visit) const;

 private:
  std::size_t SplitCsv(std::string_view bytes, bool is_end,
                       const std::function<bool(const RawRecord&)>& visit) const;
  std::size_t SplitJson(std::string_view bytes, bool is_end,
                        const std::function<bool(const RawRecord&)>& visit) const;
  std::optional<std::size_t> JsonRecordSize(std::string_view bytes, bool is_end) const;

  Format format_;
  TextOptions options_;
  bool has_layout_ = false;
  std::int64_t rows_begin_ = 0;
  bool is_one_per_line_;
  bool is_array_ = false;
  CsvHeader header_;
  std::optional<RepeatedHeader> repeated_;
};

}  // namespace lakekey::format
