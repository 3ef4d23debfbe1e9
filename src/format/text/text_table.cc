#include "format/text/text_table.h"

#include <arrow/array/util.h>
#include <arrow/type.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/tasks.h"
#include "base/text.h"
#include "format/text/header_checks.h"
#include "format/text/name_index.h"
#include "types/type_hints.h"

namespace lakekey::format {

TextTable::TextTable(const Context& context, std::string name, std::vector<NamedInput> inputs,
                     Format format, const TextOptions& options)
    : spool_(context), is_json_(format == Format::kJsonl), text_files_(inputs.size()) {
  name_ = std::move(name);
  ParallelFor(context, inputs.size(), [&](std::size_t i, std::size_t) {
    context.CheckCancelled();
    const PlainText text(std::move(inputs[i]), options.encoding, spool_);
    text_files_[i] = WithLineNumbers(
        text, [&] { return is_json_ ? OpenJsonl(text, options) : OpenCsv(text, format, options); });
  });
  PartHeaders headers;
  for (const auto& file : text_files_) {
    if (!options.skip_lines) headers.Add(file->text().name(), file->header());
  }
  for (const std::vector<TextPart>& checked : CheckFiles(context, text_files_)) {
    AddFile(text_files_[files_.size()]->text().name(), Map(checked, &TextPart::rows));
    text_parts_.insert(text_parts_.end(), checked.begin(), checked.end());
  }
  UniteColumns();
  ReportWarnings();
}

// Names that differ only in case or space are one column, unless one file has both.
void TextTable::UniteColumns() {
  NameIndex exact(NameIndex::Case::kExact);
  std::unordered_map<std::string, std::size_t> folded;
  std::vector<const TextFile*> last_user;
  for (const auto& file : text_files_) {
    for (const TextColumn& column : file->columns()) {
      if (const auto same = exact.Find(column.name)) last_user[*same] = file.get();
    }
    auto& own = own_columns_.emplace_back();
    for (const TextColumn& column : file->columns()) {
      std::optional<std::size_t> united = exact.Find(column.name);
      if (!united) {
        const auto [alike, is_new] = folded.emplace(Lower(Trim(column.name)), last_user.size());
        united = is_new || last_user[alike->second] == file.get() ? exact.FindOrAdd(column.name)
                                                                  : alike->second;
      }
      last_user.resize(exact.names().size());
      kinds_.resize(exact.names().size());
      last_user[*united] = file.get();
      kinds_[*united] |= column.kinds;
      own.emplace_back(*united, own.size());
    }
    std::ranges::sort(own);
    if (kinds_.size() > kMaxColumns) {
      throw Error(ErrorKind::kLimit, Str("{} has over {} columns", name_, Grouped(kMaxColumns)),
                  "check that its files have headers and belong together");
    }
  }
  column_names_ = exact.names();
}

void TextTable::ReportWarnings() const {
  constexpr std::int64_t kShown = 10;
  std::int64_t count = 0;
  for (const auto& file : text_files_) {
    for (const Message& warning : file->warnings()) {
      if (count++ < kShown) context().Warn(Msg("{}: {}", file->text().name(), warning));
    }
  }
  if (count > kShown) {
    context().Warn(Str("{}: {} not shown", name_, Counted(count - kShown, "more warning")));
  }
}

bool TextTable::ExpectsDecimalComma() const {
  return std::ranges::any_of(text_files_, &TextFile::ExpectsDecimalComma);
}

void TextTable::ReadCells(std::size_t part, std::span<const CellRequest> requests,
                          const Visitor& visit) const {
  const types::Part& place = parts_[part];
  const auto& own = own_columns_[place.file];
  std::vector<CellRequest> present;
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto found = std::ranges::lower_bound(own, std::pair(requests[i].column, std::size_t{0}));
    if (found == own.end() || found->first != requests[i].column) continue;
    present.push_back(requests[i]);
    present.back().column = found->second;
    positions.push_back(i);
  }

  const std::string& file_name = files_[place.file].name;
  std::int64_t done = 0;
  const auto pass_batch = [&](std::vector<ArrayPtr> read, std::int64_t rows) {
    if (done + rows > place.rows) ThrowChanged(file_name);
    const ArrayPtr nulls = present.size() < requests.size()
                               ? Ok(arrow::MakeArrayOfNull(arrow::utf8(), rows))
                               : nullptr;
    std::vector<ArrayPtr> cells(requests.size(), nulls);
    for (std::size_t i = 0; i < read.size(); ++i) cells[positions[i]] = std::move(read[i]);
    visit(std::move(cells), place.first + std::exchange(done, done + rows), rows);
  };
  if (present.empty()) {
    constexpr std::int64_t kBatchRows = 64 << 10;
    while (done < place.rows) pass_batch({}, std::min(kBatchRows, place.rows - done));
    return;
  }
  text_files_[place.file]->Read(text_parts_[part], present, pass_batch);
  if (done != place.rows) ThrowChanged(file_name);
}

std::int64_t TextTable::LineOf(RowId row) const {
  const std::size_t part = PartOf(row);
  const TextFile& file = *text_files_[parts_[part].file];
  const TextPart& bytes = text_parts_[part];
  const std::int64_t offset = file.OffsetOf(bytes, row - parts_[part].first);
  return bytes.first_line + file.text().CountLineBreaks(bytes.begin, offset);
}

void TextTable::ThrowAt(RowId row, std::size_t column, const types::ConversionError& error) const {
  const std::string& name = column_names_[column];
  throw types::RowError(row,
                        Str("{}, line {}, column \"{}\": {}", files_[parts_[PartOf(row)].file].name,
                            LineOf(row), name, error.what()),
                        types::NamingColumn(error.advice(), name));
}

}  // namespace lakekey::format
