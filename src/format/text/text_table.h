#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "format/text/text_file.h"
#include "types/convert.h"
#include "types/row_source.h"

namespace lakekey::format {

/// Text files as one table of untyped cells. A subclass adds types.
class TextTable : public types::RowSource {
 public:
  TextTable(const Context& context, std::string name, std::vector<NamedInput> inputs, Format format,
            const TextOptions& options);

  const Context& context() const { return spool_.context(); }
  bool is_json() const { return is_json_; }
  types::JsonKinds KindsOf(std::size_t column) const { return kinds_[column]; }
  bool ExpectsDecimalComma() const;

  using Visitor = std::function<void(std::vector<ArrayPtr> cells, RowId first, std::int64_t rows)>;
  /// The requests name columns of the whole table. A file that lacks one gives NULLs, and so does a
  /// rejected row.
  void ReadCells(std::size_t part, std::span<const CellRequest> requests,
                 const Visitor& visit) const;

  std::int64_t LineOf(RowId row) const override;
  std::vector<types::RejectedRecord> ReadRecords(RowIds rows) const override;
  /// Throws `error` again, with the file, line and column of its value.
  [[noreturn]] void ThrowAt(RowId row, std::size_t column,
                            const types::ConversionError& error) const;

 private:
  using Parts = std::vector<std::vector<TextPart>>;

  std::unique_ptr<TextFile> OpenFile(const PlainText& text, Format format,
                                     const TextOptions& options) const;
  /// Opens and checks all files. Throws MalformedRecordError at a bad record.
  Parts OpenAll(const std::function<const PlainText&(std::size_t)>& text_of, Format format,
                const TextOptions& options);
  /// Replaces a text that has malformed records with a copy that lacks them.
  void SkipMalformed(PlainText& text, Format format, const TextOptions& options);
  void UniteColumns();
  void ReportWarnings() const;

  Spool spool_;
  std::shared_ptr<storage::SpillFile> filtered_;  // The copies without malformed records.
  bool is_json_;
  std::vector<std::unique_ptr<TextFile>> text_files_;
  std::vector<TextPart> text_parts_;  // The bytes of each of parts_.
  std::vector<types::JsonKinds> kinds_;
  /// For each file, pairs of a column of the table and the file's own number for it, in order.
  std::vector<std::vector<std::pair<std::size_t, std::size_t>>> own_columns_;
};

}  // namespace lakekey::format
