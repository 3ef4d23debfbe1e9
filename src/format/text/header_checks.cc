#include "format/text/header_checks.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "format/text/plain_text.h"
#include "types/text/numbers.h"
#include "types/text/strings.h"
#include "types/text/times.h"

namespace lakekey::format {
namespace {

enum class CellKind : std::uint8_t { kText, kNumber, kYear, kTime, kBoolean, kAddress };

CellKind KindOfCell(std::string_view cell) {
  if (EqualsIgnoreCase(cell, "true") || EqualsIgnoreCase(cell, "false")) return CellKind::kBoolean;
  const std::size_t at = cell.find('@');
  const bool is_email = at > 0 && cell.find('.', at) != std::string_view::npos;
  const bool is_uuid = cell.size() == 36 && std::ranges::count(cell, '-') == 4 &&
                       cell.find_first_not_of("-0123456789abcdefABCDEF") == std::string_view::npos;
  if (is_email || is_uuid) return CellKind::kAddress;
  if (std::ranges::none_of(cell, IsDigit) || !IsValue(cell)) return CellKind::kText;
  if (cell.size() == 4 && std::ranges::all_of(cell, IsDigit) && cell >= "1800" && cell <= "2100")
    return CellKind::kYear;
  const bool is_time = types::ParseDateTime(cell, types::DateOrder::kDayFirst) ||
                       types::ParseDateTime(cell, types::DateOrder::kMonthFirst);
  return is_time ? CellKind::kTime : CellKind::kNumber;
}

// Codes such as "A-017" and "A-204" differ only in their digits, of which they have several.
bool AreLikeCodes(std::string_view one, std::string_view other) {
  const auto shape = [](char c) { return IsDigit(c) ? '0' : c; };
  return std::ranges::count_if(one, IsDigit) > 1 &&
         std::ranges::equal(one, other, {}, shape, shape);
}

// One column's evidence that the first line is a header, or a row.
enum class Evidence : std::uint8_t { kNone, kHeader, kRow };

Evidence HeaderEvidence(std::string_view cell, std::size_t column, std::span<const CellSpan> rows) {
  if (cell.empty()) return Evidence::kNone;
  const CellKind kind = KindOfCell(cell);
  if (kind == CellKind::kNumber) return Evidence::kRow;
  std::size_t filled = 0;
  std::size_t alike = 0;
  std::size_t codes = 0;
  for (const CellSpan row : rows) {
    if (column >= row.size() || row[column].empty()) continue;
    ++filled;
    alike += KindOfCell(row[column]) == kind ? 1 : 0;
    codes += AreLikeCodes(cell, row[column]) ? 1 : 0;
  }
  if (kind == CellKind::kText && filled > 0 && codes == filled) return Evidence::kRow;
  if (kind == CellKind::kText)
    return filled > 0 && alike == 0 ? Evidence::kHeader : Evidence::kNone;
  // Years and dates often head columns of figures.
  return filled > 0 && alike == filled ? Evidence::kRow : Evidence::kNone;
}

// The job id, which follows the number in "part-00007-JOB-c000.csv", up to the count of the task's
// files.
std::optional<std::string_view> JobOfPart(std::string_view path) {
  constexpr std::string_view kPrefix = "part-";
  constexpr std::size_t kDigits = 5;
  constexpr std::size_t kJobBytes = 37;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (!name.starts_with(kPrefix) || name.size() < kPrefix.size() + kDigits ||
      !std::ranges::all_of(name.substr(kPrefix.size(), kDigits), IsDigit)) {
    return std::nullopt;
  }
  return name.substr(kPrefix.size() + kDigits, kJobBytes);
}

Message NoHeaderHint(std::string_view path) {
  return Msg(
      "add `--no-header`{} if it is a row, with `--names` to name the columns; or `--skip-lines 0` "
      "if the first line is the header",
      IsSparkPart(path) ? Msg(R"( `--escape '\'`)") : "");
}

bool IsUnit(std::string_view cell) {
  constexpr std::string_view kUnits =
      " % $ € £ ¥ ₹ ° °c °f usd eur gbp jpy chf cad aud cny inr mg g kg t lb lbs oz mm cm m km "
      "in ft mi ml l ms s sec min h hours days years pcs units count m2 m3 m² m³ m/s km/h mph w "
      "kw mw kwh mwh v hz pa kpa hpa bar psi ppm kb mb gb ";
  if (cell.starts_with('(') || cell.starts_with('[')) cell = cell.substr(1, cell.size() - 2);
  return !cell.empty() && kUnits.find(" " + Lower(cell) + " ") != std::string_view::npos;
}

}  // namespace

bool IsValue(std::string_view cell) {
  return types::ToPlainNumber(cell, types::DecimalMark::kPoint) ||
         types::ToPlainNumber(cell, types::DecimalMark::kComma) ||
         types::ParseDateTime(cell, types::DateOrder::kDayFirst) ||
         types::ParseDateTime(cell, types::DateOrder::kMonthFirst);
}

bool IsValueThenName(std::string_view line, std::string_view name) {
  if (name.size() < 2 || !line.ends_with(name) || IsUnit(name)) return false;
  line.remove_suffix(name.size());
  // An address may end in ".email".
  return line.ends_with(kByteOrderMark)
             ? line != kByteOrderMark
             : !line.ends_with('.') && KindOfCell(line) != CellKind::kText;
}

bool IsSparkPart(std::string_view path) {
  // The job is a UUID.
  return std::ranges::count(JobOfPart(path).value_or(""), '-') == 5;
}

bool AreUnits(CellSpan line, CellSpan next) {
  if (line.size() != next.size() || line.size() < 2) return false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (!line[i].empty() && !(IsValue(next[i]) && (IsUnit(line[i]) || line[i] == "-")))
      return false;
  }
  return true;
}

std::optional<Message> RequireHeader(std::string_view path, std::int64_t offset, CellSpan line,
                                     std::span<const CellSpan> rows) {
  std::vector<Evidence> columns;
  for (std::size_t i = 0; i < line.size(); ++i) {
    // A line of plain names, as nearly all are, needs no look at the rows.
    const bool may_be_row =
        KindOfCell(line[i]) != CellKind::kText || std::ranges::any_of(line[i], IsDigit);
    columns.push_back(may_be_row ? HeaderEvidence(line[i], i, rows) : Evidence::kNone);
  }
  const bool is_spark = IsSparkPart(path);
  std::size_t suspect = std::ranges::find(columns, Evidence::kRow) - columns.begin();
  if (suspect == line.size() && !is_spark) return std::nullopt;
  for (std::size_t i = 0; i < line.size() && suspect > 0; ++i) {
    if (HeaderEvidence(line[i], i, rows) == Evidence::kHeader) return std::nullopt;
  }
  // Spark's columns have names, and those do not come back as values.
  for (std::size_t i = 0; i < line.size() && suspect == line.size(); ++i) {
    const auto repeats = [&](CellSpan row) { return i < row.size() && row[i] == line[i]; };
    if (line[i].empty() || IsValue(line[i]) || line[i].find_first_of("@\"") != std::string::npos ||
        std::ranges::any_of(rows, repeats)) {
      suspect = i;
    }
  }
  if (suspect < line.size()) {
    throw TextError(offset, ErrorKind::kBadInput,
                    Str("the file seems to have no header: {} looks like data",
                        types::QuoteValue(line[suspect])),
                    NoHeaderHint(path));
  }
  if (rows.empty()) return std::nullopt;
  return Msg("the line that starts with {} is read as the header; {}",
             types::QuoteValue(line.front()), NoHeaderHint(path));
}

void PartHeaders::Add(const std::string& path, CellSpan header) {
  const auto job = JobOfPart(path);
  if (!job || header.empty()) return;
  const auto& [first_path, first_header] =
      first_parts_.try_emplace(std::string(*job), path, std::vector(header.begin(), header.end()))
          .first->second;
  if (header.size() != first_header.size() ||
      std::ranges::is_permutation(header, first_header, EqualsIgnoreCase)) {
    return;
  }
  throw Error(ErrorKind::kBadInput,
              Str("{}, line 1: the file seems to have no header, since {} starts with another line",
                  path, first_path),
              NoHeaderHint(path));
}

}  // namespace lakekey::format
