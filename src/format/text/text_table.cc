#include "format/text/text_table.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/tasks.h"
#include "base/text.h"
#include "format/text/header_checks.h"
#include "format/text/malformed_records.h"
#include "format/text/name_index.h"
#include "format/text/source.h"
#include "types/rejects.h"
#include "types/text/strings.h"
#include "types/type_hints.h"

namespace lakekey::format {

namespace {

// Runs a step that reads records, and marks its errors as those of one record.
template <typename Step>
auto BlamingRecords(const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kLimit) throw;
    throw types::MalformedRecordError(error);
  }
}

ArrayPtr WithNullsAt(const arrow::Array& cells, const RowSet& rows, RowId first) {
  const types::Strings values(cells);
  types::StringsBuilder out(values.size(), values.bytes().size());
  for (std::int64_t i = 0; i < values.size(); ++i)
    values.IsNull(i) || rows.Contains(first + i) ? out.AppendNull() : out.Append(values[i]);
  return out.Finish();
}

std::int64_t CellCacheBytes(const Context& context) {
  if (context.stress().Forces("reread-text")) return 0;
  return std::min<std::int64_t>(context.memory_limit_bytes() / 16, 512 << 20);
}

}  // namespace

TextTable::TextTable(const Context& context, std::string name, std::vector<NamedInput> inputs,
                     Format format, const TextOptions& options)
    : CellSource(context, std::move(name), format == Format::kJsonl),
      spool_(context),
      cache_(CellCacheBytes(context)),
      text_files_(inputs.size()) {
  const bool skips_malformed = std::ranges::any_of(inputs, &NamedInput::skips_malformed);
  for (NamedInput& input : inputs)
    std::ranges::move(std::exchange(input.malformed, {}),
                      std::back_inserter(rejects().malformed()));
  std::vector<std::optional<PlainText>> texts(inputs.size());
  const auto text_of = [&](std::size_t i) -> PlainText& {
    return texts[i] ? *texts[i] : texts[i].emplace(std::move(inputs[i]), options.encoding, spool_);
  };
  Parts parts;
  try {
    parts = OpenAll(text_of, format, options);
  } catch (const types::MalformedRecordError&) {
    if (!skips_malformed) throw;
    for (std::size_t i = 0; i < texts.size(); ++i) SkipMalformed(text_of(i), format, options);
    parts = OpenAll(text_of, format, options);
  }
  for (const std::vector<TextPart>& checked : parts) {
    const NamedInput& input = text_files_[files_.size()]->text().input();
    AddFile(input.name, Map(checked, &TextPart::rows));
    files_.back().place_of = input.place_of;
    text_parts_.insert(text_parts_.end(), checked.begin(), checked.end());
  }
  UniteColumns();
  ReportWarnings();
  StateTypes(options);
  for (const auto& file : text_files_) {
    for (const FieldPtr& field : file->text().input().declared) {
      const auto column = FindName(column_names_, field->name());
      if (!column || field->type()->id() == arrow::Type::NA) continue;
      stated_.try_emplace(*column,
                          types::TypeSpec{field->type(), {.mark = types::DecimalMark::kPoint}});
    }
  }
}

std::unique_ptr<TextFile> TextTable::OpenFile(const PlainText& text, Format format,
                                              const TextOptions& options) const {
  // A bad header spoils the whole of a CSV file, and JSON has only records.
  if (!is_json()) {
    const bool is_portable = context().stress().Forces("portable-csv");
    return WithLineNumbers(text, [&] { return OpenCsv(text, format, options, is_portable); });
  }
  const bool uses_shapes = !context().stress().Forces("json-parser");
  return BlamingRecords(
      [&] { return WithLineNumbers(text, [&] { return OpenJsonl(text, options, uses_shapes); }); });
}

TextTable::Parts TextTable::OpenAll(const std::function<const PlainText&(std::size_t)>& text_of,
                                    Format format, const TextOptions& options) {
  ParallelFor(context(), text_files_.size(), [&](std::size_t i, std::size_t) {
    context().CheckCancelled();
    text_files_[i] = OpenFile(text_of(i), format, options);
  });
  PartHeaders headers;
  for (const auto& file : text_files_) {
    if (!options.skip_lines) headers.Add(file->text().name(), file->header());
  }
  return BlamingRecords([&] { return CheckFiles(context(), text_files_); });
}

void TextTable::SkipMalformed(PlainText& text, Format format, const TextOptions& options) {
  try {
    const std::unique_ptr<TextFile> file = OpenFile(text, format, options);
    BlamingRecords([&] { return CheckFiles(context(), {&file, 1}); });
  } catch (const types::MalformedRecordError&) {
    if (!filtered_) filtered_ = std::make_shared<storage::SpillFile>(context());
    auto copy = WithoutMalformedRecords(context(), text, format, options, filtered_);
    if (!copy) throw;
    std::ranges::move(std::exchange(copy->malformed, {}),
                      std::back_inserter(rejects().malformed()));
    text = PlainText(*std::move(copy), "", spool_);
  }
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
    const std::int64_t rows = files_[own_columns_.size()].rows;
    auto& own = own_columns_.emplace_back();
    for (const TextColumn& column : file->columns()) {
      std::optional<std::size_t> united = exact.Find(column.name);
      if (!united) {
        const auto [alike, is_new] = folded.emplace(Lower(Trim(column.name)), last_user.size());
        united = is_new || last_user[alike->second] == file.get() ? exact.FindOrAdd(column.name)
                                                                  : alike->second;
      }
      last_user.resize(exact.names().size());
      columns_.resize(exact.names().size());
      last_user[*united] = file.get();
      columns_[*united].kinds |= column.kinds;
      columns_[*united].rows += is_json() ? column.rows : rows;
      own.emplace_back(*united, own.size());
    }
    std::ranges::sort(own);
    if (columns_.size() > kMaxColumns) {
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
    const RowId first = place.first + std::exchange(done, done + rows);
    const RowSet* rejected = rejects().excluded();
    const bool has_rejected = rejected != nullptr && rejected->Count(first, first + rows) > 0;
    for (std::size_t i = 0; i < read.size(); ++i) {
      if (present[i].presence && !is_json())
        read[i] = Ok(arrow::MakeArrayFromScalar(arrow::StringScalar(""), rows));
      cells[positions[i]] =
          has_rejected ? WithNullsAt(*read[i], *rejected, first) : std::move(read[i]);
    }
    visit(std::move(cells), first, rows);
  };
  if (present.empty()) {
    constexpr std::int64_t kBatchRows = 64 << 10;
    while (done < place.rows) pass_batch({}, std::min(kBatchRows, place.rows - done));
    return;
  }
  cache_.Read(*text_files_[place.file], text_parts_[part], part, present, pass_batch);
  if (done != place.rows) ThrowChanged(file_name);
}

std::int64_t TextTable::LineOf(RowId row) const {
  const std::size_t part = PartOf(row);
  const TextFile& file = *text_files_[parts_[part].file];
  const TextPart& bytes = text_parts_[part];
  // Before the file's end, each row ends with a line break. Here there are no others.
  if (bytes.line_breaks == bytes.rows && !bytes.is_free_form && bytes.end < file.text().size())
    return bytes.first_line + (row - parts_[part].first);
  std::int64_t found = bytes.begin;
  RowId next = parts_[part].first;
  file.ForEachRecord(bytes, [&](std::string_view, std::int64_t offset) {
    found = offset;
    return next++ < row;
  });
  return bytes.first_line + file.text().CountLineBreaks(bytes.begin, found);
}

std::vector<types::RejectedRecord> TextTable::ReadRecords(RowIds rows) const {
  std::vector<types::RejectedRecord> records;
  while (records.size() < rows.size()) {
    const std::size_t before = records.size();
    const std::size_t part = PartOf(rows[before]);
    const TextFile& file = *text_files_[parts_[part].file];
    const TextPart& bytes = text_parts_[part];
    RowId next = parts_[part].first;
    std::int64_t counted = bytes.begin;
    std::int64_t line = bytes.first_line;
    file.ForEachRecord(bytes, [&](std::string_view record, std::int64_t offset) {
      if (next++ < rows[records.size()]) return true;
      line += file.text().CountLineBreaks(std::exchange(counted, offset), offset);
      records.push_back(file.text().input().RecordAt(line, record));
      return records.size() < rows.size();
    });
    if (records.size() == before) ThrowChanged(file.text().name());
  }
  return records;
}

std::unique_ptr<types::RowSource> OpenText(const Context& context, std::string name,
                                           std::vector<NamedInput> files, Format format,
                                           const TextOptions& options) {
  return std::make_unique<TextTable>(context, std::move(name), std::move(files), format, options);
}

}  // namespace lakekey::format
