#include "format/text/repeated_header.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "format/text/header_checks.h"
#include "types/text/strings.h"

namespace lakekey::format {
namespace {

std::span<const std::string> WithoutTrailingBlanks(std::span<const std::string> cells) {
  while (!cells.empty() && cells.back().empty()) cells = cells.first(cells.size() - 1);
  return cells;
}

std::string_view WithoutByteOrderMarks(std::string_view line) {
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

}  // namespace

RepeatedHeader::RepeatedHeader(const CsvHeader& header)
    : header_(header), has_rare_cases_(!header.extra_lines.empty() || header.written.size() == 1) {
  const auto byte = [&](char c) -> Byte& { return bytes_[static_cast<unsigned char>(c)]; };
  const CsvDialect& dialect = header.dialect;
  for (const char c : {' ', '\t', dialect.quote, dialect.escape}) byte(c).is_padding = true;
  for (const char c : kByteOrderMark) byte(c).is_padding = true;
  while (column_ < header.written.size() && Unpadded(header.written[column_]).empty()) ++column_;
  for (const std::string& written : header.written) {
    const std::string_view name = Unpadded(written);
    if (name.empty()) continue;
    // Escapes make a name longer in the file.
    const bool has_escapes =
        name.find_first_of(std::string{dialect.quote, dialect.escape}) != std::string_view::npos;
    const std::uint64_t sizes =
        has_escapes ? ~std::uint64_t{0} : std::uint64_t{1} << (name.size() % 64);
    const auto other_case = [](char c) { return IsLetter(c) ? static_cast<char>(c ^ 0x20) : c; };
    for (const char c : {name.front(), other_case(name.front())}) byte(c).starts |= sizes;
    for (const char c : {name.back(), other_case(name.back())}) byte(c).ends |= sizes;
  }
}

bool RepeatedHeader::IsRareCase(std::string_view line, std::int64_t offset) const {
  if (header_.written.size() == 1 && IsValueThenName(line, Trim(header_.line)))
    throw MissingLineBreak(line, offset);
  return std::ranges::count(header_.extra_lines, WithoutByteOrderMarks(line)) > 0;
}

bool RepeatedHeader::Compare(std::string_view line, std::int64_t offset) const {
  line = WithoutByteOrderMarks(line);
  // Most rows that come this far end as no name does.
  const std::size_t last = line.find_last_not_of(std::string{header_.dialect.delimiter, ' '});
  const std::string_view unpadded = Unpadded(line.substr(0, last + 1));
  if (unpadded.empty() ||
      (Of(unpadded.back()).ends == 0 && unpadded.back() != header_.dialect.delimiter))
    return false;

  CsvDialect dialect = header_.dialect;
  dialect.padded = dialect.delimiter != ' ';
  const std::vector<std::string> cells = SplitCells(line, dialect);
  const auto found = WithoutTrailingBlanks(cells);
  const auto names = WithoutTrailingBlanks(header_.written);
  // One word among other words is weak evidence, so it must be spelled the same.
  if (names.size() == 1 && !header_.has_values) return std::ranges::equal(found, names);
  if (std::ranges::equal(found, names, EqualsIgnoreCase)) return true;
  if (!std::ranges::is_permutation(found, names, EqualsIgnoreCase)) return false;
  throw TextError(
      offset, ErrorKind::kBadInput,
      Str("the header is repeated with its columns in another order: {}", types::QuoteValue(line)),
      "give the files apart, in a folder or as a glob, and they are united by name");
}

TextError MissingLineBreak(std::string_view line, std::int64_t offset) {
  return {offset, ErrorKind::kBadInput,
          Str("the line ends with the header, as if a line break were missing: {}",
              types::QuoteValue(line)),
          "give the files apart, in a folder or as a glob, or end each with a line break before "
          "joining them"};
}

std::string RepeatedHeaderWarning(std::int64_t count, std::int64_t first_line) {
  if (count == 1) return Str("line {} repeats the header and is skipped", first_line);
  return Str("skipped {} that repeat the header, from line {} on", Counted(count, "line"),
             first_line);
}

}  // namespace lakekey::format
