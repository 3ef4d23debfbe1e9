#include "format/text/total_rows.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <span>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "format/text/repeated_header.h"
#include "types/text/numbers.h"

namespace lakekey::format {
namespace {

// A number as people write it, near enough to tell whether a column adds up to it.
struct Figure {
  double value = 0;
  double step = 1;  // The worth of its last digit.
};

// A cell as read with a decimal point, and with a decimal comma.
using FigureReadings = std::array<std::optional<Figure>, 2>;

std::optional<Figure> FigureOf(std::string_view text) {
  const auto number = types::ParseNumber(text);
  Figure figure;
  if (!number || !number->finite ||
      std::from_chars(text.data(), text.data() + text.size(), figure.value).ec != std::errc()) {
    return std::nullopt;
  }
  if (number->Scale() > 0) figure.step = std::pow(10.0, -number->Scale());
  return figure;
}

// "12 kg" and "EUR 12" without their units.
std::string_view WithoutUnit(std::string_view cell) {
  const std::size_t word = std::ranges::find_if_not(cell, IsLetter) - cell.begin();
  if (word <= 3 && cell.substr(word).starts_with(' ')) cell.remove_prefix(word);
  while (!cell.empty() && IsLetter(cell.back())) cell.remove_suffix(1);
  return Trim(cell);
}

FigureReadings ReadFigure(std::string_view cell) {
  if (std::ranges::all_of(cell, IsDigit)) {
    const auto figure = FigureOf(cell);
    return {figure, figure};
  }
  const auto read = [text = WithoutUnit(cell)](types::DecimalMark mark) {
    const auto plain = types::ToPlainNumber(text, mark);
    return plain ? FigureOf(plain->text) : std::nullopt;
  };
  return {read(types::DecimalMark::kPoint), read(types::DecimalMark::kComma)};
}

// The sum of one column's figures, in both readings.
class ColumnSum {
 public:
  enum class Match : std::uint8_t {
    kNone,
    kSummary,  // The mean or the count, or a zero that says nothing.
    kCounter,  // The sum, but also the next of consecutive numbers, as 3 is after 1 and 2.
    kSum,
  };

  void Add(const FigureReadings& figure) {
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      if (!figure[i]) continue;
      const auto [value, step] = *figure[i];
      Sum& sum = sums_[i];
      sum.sum += value;
      sum.magnitude += std::abs(value);
      if (step < 1) sum.rounding += step / 2;
      sum.min = std::min(sum.min, value);
      sum.max = std::max(sum.max, value);
      ++sum.count;
    }
  }

  Match Compare(const FigureReadings& total) const {
    Match best = Match::kNone;
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      if (total[i]) best = std::max(best, sums_[i].Compare(*total[i]));
    }
    return best;
  }

 private:
  struct Sum {
    long double sum = 0;
    double magnitude = 0;
    double rounding = 0;  // How far the true sum may be off, if figures with decimals are rounded.
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
    double count = 0;

    Match Compare(const Figure& total) const {
      if (magnitude == 0) return total.value == 0 ? Match::kSummary : Match::kNone;
      // Whole numbers add up exactly. Others may each be rounded, but never by much of the total.
      double slack = 0;
      if (rounding > 0) {
        slack = std::min(rounding + (total.step / 2), std::abs(total.value) / 100) +
                (magnitude * 1e-12);
      }
      if (std::abs(sum - total.value) <= slack) {
        const bool counts_on = count > 1 && max - min + 1 == count && total.value == max + 1;
        return counts_on ? Match::kCounter : Match::kSum;
      }
      const bool is_mean = std::abs((sum / count) - total.value) <= total.step / 2;
      return is_mean || total.value == count ? Match::kSummary : Match::kNone;
    }
  };

  std::array<Sum, 2> sums_;
};

bool IsTotalWord(std::string_view word) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"total", "totals", "subtotal", "grandtotal", "sum", "totaal", "totale", "totales", "totalt",
       "summe", "gesamt", "gesamtsumme", "gesamtergebnis", "somme", "suma", "Итого", "合計", "合计",
       "总计"});
  return std::ranges::any_of(kWords, [&](std::string_view known) {
    return known.size() == word.size() && EqualsIgnoreCase(known, word);
  });
}

constexpr std::string_view kLabelMarks = " :.*=-_()[]";

std::string_view WithoutMarks(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of(kLabelMarks), cell.size()));
  return cell.substr(0, cell.find_last_not_of(kLabelMarks) + 1);
}

// "Total", "Grand total:" or "Total (12 rows)", but not "Total Care".
bool IsPlainLabel(std::string_view cell) {
  cell = WithoutMarks(cell.substr(0, cell.find(" (")));
  return IsTotalWord(cell) || EqualsIgnoreCase(cell, "grand total");
}

bool IsTotalLabel(std::string_view cell) {
  constexpr std::size_t kMaxLabelBytes = 48;
  if (cell.size() > kMaxLabelBytes) return false;
  cell = WithoutMarks(cell);
  return IsTotalWord(cell.substr(0, cell.find_first_of(kLabelMarks))) ||
         IsTotalWord(cell.substr(cell.find_last_of(kLabelMarks) + 1)) || IsPlainLabel(cell);
}

bool IsFigure(std::string_view cell) {
  const FigureReadings figure = ReadFigure(cell);
  return figure[0] || figure[1];
}

// A row such as "Average,20", which may follow a total.
bool IsStatistic(const std::vector<std::string>& cells) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"average", "avg", "mean", "median", "count", "min", "minimum", "max", "maximum"});
  const auto is_word = [&](std::string_view cell) {
    return std::ranges::count(kWords, Lower(WithoutMarks(cell))) > 0;
  };
  const auto label = std::ranges::find_if_not(cells, std::ranges::empty);
  return label != cells.end() && is_word(*label) &&
         std::all_of(label + 1, cells.end(),
                     [](const std::string& cell) { return cell.empty() || IsFigure(cell); });
}

// A note below a table fills one cell.
bool FillsTwoCells(const CsvSplitter& splitter, const CsvSplitter::Record& record) {
  std::string scratch;
  int filled = 0;
  for (std::size_t i = 0; i < record.fields && filled < 2; ++i)
    filled += splitter.Cell(record, i, scratch).empty() ? 0 : 1;
  return filled == 2;
}

// Calls on_row(splitter, record, offset) for each row from `begin` on, and on_end() after the last
// of each section.
template <typename OnRow, typename OnEnd>
void ForEachSection(const PlainText& text, const CsvHeader& header, std::int64_t begin,
                    const OnRow& on_row, const OnEnd& on_end) {
  const RepeatedHeader repeated(header);
  CsvSplitter splitter(header.dialect);
  text.ForEachWindow(begin, text.size(), [&](const Window& window) {
    const std::size_t taken = splitter.Split(window);
    for (const CsvSplitter::Record& record : splitter.records()) {
      if (repeated.Matches(splitter, record, window.offset)) {
        on_end();
      } else if (!splitter.IsBlank(record)) {
        on_row(splitter, record, window.offset + record.begin);
      }
    }
    if (!splitter.error()) return taken;
    return SkipLineBreak(window.text, taken + FindLineBreak(window.text.substr(taken)));
  });
  on_end();
}

enum class AddsUp : std::uint8_t { kNo, kPartly, kYes };

// The kind of row that a labelled row is if its figures add up.
enum class RowKind : std::uint8_t { kData, kAmbiguous, kTotal };

// The sums of some rows, in the columns where a closing row has figures.
struct RowSums {
  std::map<std::size_t, ColumnSum> columns;
  std::int64_t rows = 0;

  AddsUp Compare(const std::vector<std::string>& cells) const {
    // Figures before the label are ids and years, unless there are no others.
    auto first = std::ranges::find_if(cells, IsTotalLabel);
    if (std::none_of(first + 1, cells.end(), IsFigure)) first = cells.begin();
    std::map<ColumnSum::Match, int> counts;
    for (auto cell = first; cell != cells.end(); ++cell) {
      const auto sum = columns.find(cell - cells.begin());
      if (sum != columns.end() && IsFigure(*cell) && !IsTotalLabel(*cell))
        ++counts[sum->second.Compare(ReadFigure(*cell))];
    }
    using enum ColumnSum::Match;
    if (counts[kSum] == 0) {
      const bool is_only_figure = counts[kNone] + counts[kSummary] == 0 && IsTotalLabel(*first);
      return counts[kCounter] > 0 && is_only_figure ? AddsUp::kYes : AddsUp::kNo;
    }
    if (counts[kNone] == 0) return AddsUp::kYes;
    // Two rows often share a value.
    return rows > 1 ? AddsUp::kPartly : AddsUp::kNo;
  }

  // Small figures add up by chance, so a total must also have nothing that a row of data has.
  RowKind KindOf(const std::vector<std::string>& cells) const {
    const std::size_t label = std::ranges::find_if(cells, IsTotalLabel) - cells.begin();
    bool is_bare = rows > 1;
    bool has_identity = rows < 2;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (i == label || WithoutMarks(cells[i]).empty() || (i > label && IsFigure(cells[i])))
        continue;
      is_bare = false;
      // A year that all rows share identifies none.
      const auto sum = columns.find(i);
      has_identity |= sum == columns.end() ||
                      sum->second.Compare(ReadFigure(cells[i])) != ColumnSum::Match::kSummary;
    }
    if (IsPlainLabel(cells[label])) return is_bare ? RowKind::kTotal : RowKind::kAmbiguous;
    return has_identity ? RowKind::kData : RowKind::kAmbiguous;
  }
};

class TotalFinder {
 public:
  TotalFinder(RowSums none, bool skips_any) : none_(std::move(none)), skips_any_(skips_any) {}

  void AddRow(const CsvSplitter& splitter, const CsvSplitter::Record& record, std::int64_t offset) {
    const bool is_subtotal = FillsTwoCells(splitter, record) && Classify(splitter, record, offset);
    if (is_subtotal) {
      section_.subtotals.push_back(offset);
      section_.group = none_;
    }
    const std::array sums = {&section_.all, &section_.details, &section_.group};
    const auto counted = std::span(sums).first(is_subtotal ? 1 : sums.size());
    for (RowSums* sum : counted) ++sum->rows;
    for (const auto& [column, unused] : none_.columns) {
      if (column >= record.fields) break;
      const FigureReadings figure = ReadFigure(splitter.Cell(record, column, scratch_));
      for (RowSums* sum : counted) sum->columns[column].Add(figure);
    }
  }

  void EndSection() {
    const Section section = std::exchange(section_, {none_, none_, none_});
    const std::optional<Closing>& row = section.closing;
    if (row && (skips_any_ || (row->kind == RowKind::kTotal && row->adds_up() == AddsUp::kYes))) {
      if (row->details == AddsUp::kYes || row->all != AddsUp::kYes)
        offsets.insert(offsets.end(), section.subtotals.begin(), section.subtotals.end());
      if (offsets.empty() || offsets.back() != row->offset) offsets.push_back(row->offset);
      offsets.insert(offsets.end(), row->statistics.begin(), row->statistics.end());
      return;
    }
    if (row && row->kind != RowKind::kData) RequireUnambiguous(*row);
    if (section.last_total && section.rows_since_total < kClosingRows) {
      if (!skips_any_)
        throw AmbiguousTotal(*section.last_total, "a total, but other rows follow it");
      offsets.push_back(*section.last_total);
    } else if (row && row->has_plain_label && !first_kept) {
      first_kept = row->offset;
    }
  }

  std::vector<std::int64_t> offsets;
  std::optional<std::int64_t> first_kept;  // A closing row that is a total only by its label.

 private:
  // A labelled row that no other row has followed yet, and how it compares with each sum.
  struct Closing {
    std::int64_t offset = 0;
    AddsUp all = AddsUp::kNo;
    AddsUp details = AddsUp::kNo;
    AddsUp group = AddsUp::kNo;
    bool follows_rows = false;
    bool has_plain_label = false;
    RowKind kind = RowKind::kData;
    std::vector<std::int64_t> statistics;  // The rows such as "Average" below it.

    AddsUp adds_up() const { return std::max(all, details); }
  };

  struct Section {
    RowSums all;
    RowSums details;  // Without the subtotals.
    RowSums group;    // Since the last subtotal.
    std::vector<std::int64_t> subtotals;
    std::optional<Closing> closing;
    std::optional<std::int64_t> last_total;  // A row that sums all the rows above it.
    std::int64_t rows_since_total = 0;
  };

  static TextError AmbiguousTotal(std::int64_t offset, std::string_view what) {
    return {offset, ErrorKind::kBadInput, Str("the row looks like {}", what), TotalRowHint()};
  }

  static void RequireUnambiguous(const Closing& row) {
    if (row.adds_up() == AddsUp::kYes)
      throw AmbiguousTotal(row.offset, "a total and adds up, but may be data");
    if (row.adds_up() == AddsUp::kPartly)
      throw AmbiguousTotal(row.offset, "a total, but only some of its figures add up");
    if (row.group == AddsUp::kYes && row.follows_rows)
      throw AmbiguousTotal(row.offset, "a subtotal, as do others above it");
  }

  // Notes what a row means for the end of its section, and returns whether it is a subtotal.
  bool Classify(const CsvSplitter& splitter, const CsvSplitter::Record& record,
                std::int64_t offset) {
    std::optional<Closing>& row = section_.closing;
    const bool has_label = HasTotalLabel(splitter, record);
    std::vector<std::string> cells;
    for (std::size_t i = 0; i < record.fields && (has_label || row); ++i)
      cells.emplace_back(splitter.Cell(record, i, scratch_));
    if (row && IsStatistic(cells)) {
      row->statistics.push_back(offset);
      return false;
    }
    ++section_.rows_since_total;
    row.reset();
    if (!has_label) return false;
    row = Closing{.offset = offset,
                  .all = section_.all.Compare(cells),
                  .details = section_.details.Compare(cells),
                  .group = section_.group.Compare(cells),
                  .follows_rows = section_.group.rows > 1,
                  .has_plain_label = LooksLikeTotal(cells),
                  .kind = section_.details.KindOf(cells)};
    if (row->kind == RowKind::kTotal && row->adds_up() == AddsUp::kYes) {
      section_.last_total = offset;
      section_.rows_since_total = 0;
    }
    return std::max(row->details, row->group) == AddsUp::kYes;
  }

  RowSums none_;
  bool skips_any_;
  Section section_{none_, none_, none_};
  std::string scratch_;
};

// Empty sums for the figures of the closing rows that have a label, if any has one.
std::optional<RowSums> SumsToTake(const PlainText& text, const CsvHeader& header,
                                  std::int64_t from) {
  std::optional<RowSums> sums;
  std::array<std::string, kClosingRows> last_rows;
  std::size_t count = 0;
  ForEachSection(
      text, header, from,
      [&](const CsvSplitter& splitter, const CsvSplitter::Record& record, std::int64_t) {
        if (FillsTwoCells(splitter, record))
          last_rows[count++ % last_rows.size()] = splitter.Line(record);
      },
      [&] {
        for (std::string& row : last_rows) {
          if (row.empty()) continue;
          const auto cells = SplitCells(std::exchange(row, {}), header.dialect);
          if (std::ranges::none_of(cells, IsTotalLabel)) continue;
          if (!sums) sums.emplace();
          for (std::size_t i = 0; i < cells.size(); ++i) {
            if (IsFigure(cells[i])) sums->columns.try_emplace(i);
          }
        }
      });
  return sums;
}

}  // namespace

bool HasTotalLabel(const CsvSplitter& splitter, const CsvSplitter::Record& record) {
  std::string scratch;
  for (std::size_t i = 0; i < record.fields; ++i) {
    if (IsTotalLabel(splitter.Cell(record, i, scratch))) return true;
  }
  return false;
}

bool LooksLikeTotal(const std::vector<std::string>& cells) {
  const auto first = std::ranges::find_if_not(cells, std::ranges::empty);
  return first != cells.end() && IsPlainLabel(*first) &&
         std::any_of(first + 1, cells.end(), IsFigure);
}

TotalRows FindTotalRows(const PlainText& text, const CsvHeader& header, std::int64_t from,
                        std::optional<TotalRow> rule) {
  if (rule == TotalRow::kKeep || header.names.size() < 2) return {};
  return WithLineNumbers(text, [&]() -> TotalRows {
    auto sums = SumsToTake(text, header, from);
    if (!sums) return {};
    TotalFinder finder(std::move(*sums), rule == TotalRow::kSkip);
    ForEachSection(
        text, header, header.rows_begin, [&](const auto&... row) { finder.AddRow(row...); },
        [&] { finder.EndSection(); });
    TotalRows totals{std::move(finder.offsets)};
    if (totals.offsets.size() == 1) {
      totals.warning = Msg("left out the total on line {}; `--total-row keep` reads it as data",
                           text.LineAt(totals.offsets.front()));
    } else if (!totals.offsets.empty()) {
      totals.warning = Msg("left out {}, from line {} on; `--total-row keep` reads them as data",
                           Counted(std::ssize(totals.offsets), "total row"),
                           text.LineAt(totals.offsets.front()));
    } else if (finder.first_kept) {
      totals.warning =
          Msg("line {} looks like a total, but does not add up and is read as data; `--total-row "
              "skip` leaves it out",
              text.LineAt(*finder.first_kept));
    }
    return totals;
  });
}

}  // namespace lakekey::format
