#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/row_set.h"
#include "types/arrow_fwd.h"
#include "types/rejected_record.h"

namespace lakekey::types {

class InputOrder;
class Rejects;

/// How a column of a text file is read. Typed formats give the same values in every view, and so
/// does a text column that --types names, except in kVerbatim.
enum class View : std::uint8_t {
  kVerbatim,   ///< The text, with --null spellings left in place: for output in the same format.
  kWritten,    ///< The text, or NULL: how keys are compared.
  kStored,     ///< The narrowest type that loses no digit, else text: for typed output and SQL.
  kStoredKey,  ///< As kStored, but text wherever two spellings would become one value.
  kStoredWithHeadroom,  ///< As kStored, with room for more decimal places: for a table that takes
                        ///< batches.
  kOrdered,  ///< Numbers and times by value. A column that is ambiguous or mixed is an error.
};

struct Column {
  std::string name;  ///< Exactly as in RowSource::column_names.
  View view = View::kStored;
  TypePtr type;  ///< If set, the values are converted to it without loss, or the read fails.
  ///< Text then becomes a number only in the spellings that the view treats as one value.
};

struct SourceFile {
  std::string name;  ///< The value of `_file`, and the name in messages.
  RowId first = 0;
  std::int64_t rows = 0;
  /// If set, what a line stands for, such as "partition 0, offset 7".
  std::function<std::string(std::int64_t line)> place_of;
};

/// A run of rows in one file that one thread reads, such as a row group.
struct Part {
  std::size_t file = 0;
  RowId first = 0;
  std::int64_t rows = 0;
};

using BatchVisitor = std::function<void(const BatchPtr& batch, RowId first)>;

/// `rows` says which rows the batch holds.
using RowsVisitor = std::function<void(const BatchPtr& batch, std::span<const RowId> rows)>;

/// The wanted rows among `count` from `first` on, and a selection vector of their offsets, which is
/// empty if all are wanted.
void SelectRows(const RowSet& wanted, RowId first, std::int64_t count, std::vector<RowId>& rows,
                std::vector<std::int32_t>& selection);

/// Chosen columns of a source, ready to be read by any number of threads. It borrows the source.
/// A top-level string or binary column may arrive dictionary-encoded though the schema says plain.
class Scan {
 public:
  virtual ~Scan() = default;

  virtual const SchemaPtr& schema() const = 0;
  /// Visits every row of a part, deleted ones too, in order and in batches of a few megabytes.
  virtual void Read(std::size_t part, const BatchVisitor& visit) const = 0;
  /// Visits the wanted rows of a part. By default it makes all of them, and then chooses.
  virtual void ReadSome(std::size_t part, const RowSet& wanted, const RowsVisitor& visit) const;
  /// A few rows of one part, given in ascending order. By default it reads the whole part.
  virtual BatchPtr Take(std::size_t part, std::span<const RowId> rows) const;
  /// Says that the wanted rows of this part and later ones are next, so they can be fetched.
  virtual void ReadAhead(std::size_t /*part*/, const RowSet& /*wanted*/) const {}
};

/// Rows that can be read many times, by column and in parallel, and always under the same numbers.
class RowSource {
 public:
  virtual ~RowSource() = default;

  /// The user's name for the source.
  const std::string& name() const { return name_; }
  const std::vector<std::string>& column_names() const { return column_names_; }
  /// In input order, without gaps.
  const std::vector<SourceFile>& files() const { return files_; }
  /// In input order, without gaps, and none empty.
  const std::vector<Part>& parts() const { return parts_; }
  /// The number of row ids.
  RowId size() const { return files_.empty() ? 0 : files_.back().first + files_.back().rows; }
  std::size_t PartOf(RowId row) const;
  /// Null if row numbers ascend in input order, as they do unless a compaction has moved rows.
  const InputOrder* input_order() const { return input_order_.get(); }

  /// A column may be asked for twice, in different views. Text may take a pass to find its types.
  virtual std::unique_ptr<Scan> Prepare(const std::vector<Column>& columns) const = 0;
  /// The rows that are neither deleted nor rejected.
  virtual RowSet LiveRows() const;
  /// The line, from 1, on which a row of a text file starts; 0 in other formats.
  virtual std::int64_t LineOf(RowId /*row*/) const { return 0; }

  /// The bad records. A source that is copied from another, to wrap it, shares them.
  Rejects& rejects() const { return *rejects_; }
  /// The place and the text of rows in ascending order. Only a source that parses text has them.
  virtual std::vector<RejectedRecord> ReadRecords(RowIds /*rows*/) const { return {}; }

 protected:
  RowSource();

  /// Appends a file that is made of parts with these numbers of rows. Empty parts are left out.
  void AddFile(std::string name, std::span<const std::int64_t> part_rows);

  std::string name_;
  std::vector<std::string> column_names_;
  std::vector<SourceFile> files_;
  std::vector<Part> parts_;
  std::shared_ptr<const InputOrder> input_order_;

 private:
  std::shared_ptr<Rejects> rejects_;
};

}  // namespace lakekey::types
