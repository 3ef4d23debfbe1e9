#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "format/text/csv_header.h"

namespace lakekey::format {

/// Finds the header again among the rows, where `cat a.csv b.csv` leaves it. It borrows `header`.
class RepeatedHeader {
 public:
  explicit RepeatedHeader(const CsvHeader& header);

  /// Whether a record repeats the header, or a title or the units beside it. Throws TextError if it
  /// has the header's names in another order. `offset` is that of the splitter's window.
  bool Matches(const CsvSplitter& splitter, const CsvSplitter::Record& record,
               std::int64_t offset) const {
    // Matches runs for every row, and one look at one field settles nearly all.
    if (has_rare_cases_ && IsRareCase(splitter.Line(record), offset + record.begin)) return true;
    return column_ < record.fields && MayBeName(splitter.Field(record, column_)) &&
           Compare(splitter.Line(record), offset + record.begin);
  }

 private:
  struct Byte {
    bool is_padding = false;   // A space, a quote, or part of a byte order mark.
    std::uint64_t starts = 0;  // Bit i is set if a name of i bytes, modulo 64, starts with it.
    std::uint64_t ends = 0;
  };

  const Byte& Of(char c) const { return bytes_[static_cast<unsigned char>(c)]; }

  std::string_view Unpadded(std::string_view field) const {
    while (!field.empty() && Of(field.front()).is_padding) field.remove_prefix(1);
    while (!field.empty() && Of(field.back()).is_padding) field.remove_suffix(1);
    return field;
  }

  bool MayBeName(std::string_view field) const {
    field = Unpadded(field);
    return !field.empty() &&
           (((Of(field.front()).starts & Of(field.back()).ends) >> (field.size() % 64)) & 1U) != 0;
  }

  bool IsRareCase(std::string_view line, std::int64_t offset) const;
  bool Compare(std::string_view line, std::int64_t offset) const;

  const CsvHeader& header_;
  bool has_rare_cases_;     // The header has lines beside it, or only one name.
  std::size_t column_ = 0;  // The first that has a name.
  std::array<Byte, 256> bytes_{};
};

/// The error for a line that ends with the header, because the file before it had no final line
/// break.
TextError MissingLineBreak(std::string_view line, std::int64_t offset);

std::string RepeatedHeaderWarning(std::int64_t count, std::int64_t first_line);

}  // namespace lakekey::format
