#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "format/text/text_file.h"
#include "types/convert.h"
#include "types/row_source.h"
#include "types/type_names.h"

namespace lakekey::format {

/// Gives types, stated or inferred, to the untyped cells of text that a subclass reads.
class CellSource : public types::RowSource {
 public:
  ~CellSource() override;

  std::unique_ptr<types::Scan> Prepare(const std::vector<types::Column>& columns) const override;

  using Visitor = std::function<void(std::vector<ArrayPtr> cells, RowId first, std::int64_t rows)>;
  /// The requests name columns of the whole source. A record that lacks one gives NULL, and so does
  /// a rejected row.
  virtual void ReadCells(std::size_t part, std::span<const CellRequest> requests,
                         const Visitor& visit) const = 0;
  /// Throws `error` again, with the file, line and column of its value.
  [[noreturn]] void ThrowAt(RowId row, std::size_t column,
                            const types::ConversionError& error) const;

  /// For each of `columns` that some records lack, rather than have as NULL, their rows.
  std::map<std::string, RowSet> FindAbsent(std::span<const std::string> columns) const;

 protected:
  /// It borrows the context.
  CellSource(const Context& context, std::string name, bool is_json);

  const Context& context() const { return context_; }
  bool is_json() const { return is_json_; }
  virtual bool ExpectsDecimalComma() const { return false; }
  /// Applies --types, once the columns are known.
  void StateTypes(const TextOptions& options);

  std::vector<TextColumn> columns_;  ///< One for each of column_names_.
  std::map<std::size_t, types::TypeSpec> stated_;

 private:
  class Planner;

  const Context& context_;
  bool is_json_;
  std::unique_ptr<Planner> planner_;
};

}  // namespace lakekey::format
