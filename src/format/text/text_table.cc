#include "format/text/text_table.h"

#include <arrow/array/util.h>
#include <arrow/type.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/text.h"
#include "format/text/name_index.h"
#include "types/type_hints.h"

namespace lakekey::format {

TextTable::TextTable(const Context& context, std::string name, std::vector<NamedInput> inputs,
                     Format format, const TextOptions& options)
    : spool_(context),
      is_json_(format == Format::kJsonl),
      checked_(CheckFiles(std::move(inputs), format, options, spool_)) {
  name_ = std::move(name);
  for (const CheckedFile& checked : checked_) {
    std::vector<std::int64_t> rows;
    rows.reserve(checked.parts.size());
    for (const TextPart& part : checked.parts) rows.push_back(part.rows);
    first_parts_.push_back(parts_.size());
    AddFile(checked.file->text().name(), rows);
  }
  UniteColumns();
  ReportWarnings();
}

// Names that differ only in case or space are one column, unless one file has both.
void TextTable::UniteColumns() {
  NameIndex exact(NameIndex::Case::kExact);
  std::unordered_map<std::string, std::size_t> folded;
  std::vector<const TextFile*> last_user;
  for (const CheckedFile& checked : checked_) {
    const TextFile* file = checked.file.get();
    for (const TextColumn& column : file->columns()) {
      if (const auto same = exact.Find(column.name)) last_user[*same] = file;
    }
    auto& own = own_columns_.emplace_back();
    for (const TextColumn& column : file->columns()) {
      std::optional<std::size_t> united = exact.Find(column.name);
      if (!united) {
        const auto [alike, is_new] = folded.emplace(Lower(Trim(column.name)), last_user.size());
        united = is_new || last_user[alike->second] == file ? exact.FindOrAdd(column.name)
                                                            : alike->second;
      }
      last_user.resize(exact.names().size());
      kinds_.resize(exact.names().size());
      last_user[*united] = file;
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
  for (const CheckedFile& checked : checked_) {
    for (const Message& warning : checked.file->warnings()) {
      if (count++ < kShown) context().Warn(Msg("{}: {}", checked.file->text().name(), warning));
    }
  }
  if (count > kShown) {
    context().Warn(Str("{}: {} not shown", name_, Counted(count - kShown, "more warning")));
  }
}

bool TextTable::ExpectsDecimalComma() const {
  return std::ranges::any_of(
      checked_, [](const CheckedFile& checked) { return checked.file->ExpectsDecimalComma(); });
}

void TextTable::ReadCells(std::size_t part, std::span<const CellRequest> requests,
                          const Visitor& visit) const {
  const types::Part& place = parts_[part];
  const CheckedFile& checked = checked_[place.file];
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
  checked.file->Read(checked.parts[LocalPart(part)], present, pass_batch);
  if (done != place.rows) ThrowChanged(file_name);
}

std::int64_t TextTable::LineOf(RowId row) const {
  const std::size_t part = PartOf(row);
  const CheckedFile& checked = checked_[parts_[part].file];
  const TextPart& bytes = checked.parts[LocalPart(part)];
  const std::int64_t offset = checked.file->OffsetOf(bytes, row - parts_[part].first);
  return checked.first_lines[LocalPart(part)] +
         checked.file->text().CountLineBreaks(bytes.begin, offset);
}

void TextTable::ThrowAt(RowId row, std::size_t column, const types::ConversionError& error) const {
  const std::string& name = column_names_[column];
  throw types::RowError(row,
                        Str("{}, line {}, column \"{}\": {}", files_[parts_[PartOf(row)].file].name,
                            LineOf(row), name, error.what()),
                        types::NamingColumn(error.advice(), name));
}

}  // namespace lakekey::format
