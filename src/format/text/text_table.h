#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "format/text/cell_cache.h"
#include "format/text/cell_source.h"

namespace lakekey::format {

/// Text files as one table of cells.
class TextTable final : public CellSource {
 public:
  TextTable(const Context& context, std::string name, std::vector<NamedInput> inputs, Format format,
            const TextOptions& options);

  void ReadCells(std::size_t part, std::span<const CellRequest> requests,
                 const Visitor& visit) const override;
  std::int64_t LineOf(RowId row) const override;
  std::vector<types::RejectedRecord> ReadRecords(RowIds rows) const override;

 private:
  using Parts = std::vector<std::vector<TextPart>>;

  bool ExpectsDecimalComma() const override;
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
  mutable CellCache cache_;
  std::shared_ptr<storage::SpillFile> filtered_;  // The copies without malformed records.
  std::vector<std::unique_ptr<TextFile>> text_files_;
  std::vector<TextPart> text_parts_;  // The bytes of each of parts_.
  /// For each file, pairs of a column of the table and the file's own number for it, in order.
  std::vector<std::vector<std::pair<std::size_t, std::size_t>>> own_columns_;
};

}  // namespace lakekey::format
