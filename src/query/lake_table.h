#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/ranges.h"
#include "base/warning_recorder.h"
#include "index/declarations.h"
#include "io/input.h"
#include "query/workspace.h"

namespace lakekey::query {

class TableSubset;

/// The options with only those types that name one of the columns.
TextOptions ForColumns(TextOptions text, const std::vector<std::string>& columns);
/// Opens plain files with what applies to them of a whole lake's options.
io::Input OpenLakeFiles(const Context& context, Source source, bool is_text);
/// The input with those of a lake's types that name its columns. If any applies, a table loses its
/// snapshot, since proofs, bounds and declarations speak of the stored values.
io::Input WithLakeTypes(const Context& context, io::Input input, const TextOptions& text);

/// The listing of an entry's plain files, which changes when one is added, removed or written.
std::string DescribeListing(const Workspace& workspace, const LakeEntry& entry);

struct Uniqueness {
  std::vector<int> columns;
  bool nulls_equal = false;
  bool is_unique = false;
};

/// One version of a table, with the columns that queries may see. It remembers what it proves.
class LakeTable {
 public:
  /// Opens an entry of the lake. `previous` is returned if the table has not changed since,
  /// and its warnings are then given again.
  static std::shared_ptr<LakeTable> Open(Workspace& workspace, const LakeEntry& entry,
                                         std::optional<std::int64_t> version,
                                         std::shared_ptr<LakeTable> previous);
  /// The same for a version that has been read already.
  static std::shared_ptr<LakeTable> OpenAt(Workspace& workspace, const LakeEntry& entry,
                                           const table::SnapshotPtr& snapshot,
                                           std::shared_ptr<LakeTable> previous);
  /// `rows` are by default the live ones.
  LakeTable(Workspace& workspace, LakeEntry entry, io::Input input,
            std::optional<RowSet> rows = {});

  const std::string& name() const { return name_; }
  /// The last part of the name.
  const std::string& short_name() const { return entry_.name.back(); }
  /// Empty if the rows are not those of an entry in the lake.
  const std::string& path() const { return entry_.path; }
  const io::Input& input() const { return input_; }
  /// What DescribeListing gave when plain files were opened. Otherwise nothing.
  std::optional<std::string> listing() const {
    return recorder_ ? std::optional(listing_) : std::nullopt;
  }
  /// In a confined lake, a hash of all that the rows and declarations of an opened entry depend on.
  /// Other processes get the same.
  std::uint64_t ContentHash();
  const SchemaPtr& schema() const { return schema_; }
  const std::vector<std::string>& columns() const { return columns_; }
  bool hides_columns() const { return !entry_.columns.empty(); }
  /// The positions in columns() of these names, unless one is hidden.
  std::optional<std::vector<int>> Positions(const std::vector<std::string>& names) const;
  std::vector<std::string> NamesAt(const std::vector<int>& positions) const {
    return Map(positions, [&](int position) { return columns_[position]; });
  }

  const index::Declarations& declared() const { return declared_; }
  const std::optional<DeclaredKey>& key() const { return declared_.key; }
  /// Nothing if no key is declared, or a column of the key is hidden.
  auto KeyPositions() const { return key() ? Positions(key()->columns) : std::nullopt; }
  /// Whether a key is declared, and no value of it repeats in this version.
  bool KeyHolds();
  bool KeyHasNulls();
  const std::vector<Reference>& references() const { return declared_.references; }
  /// Whether a declared foreign key pairs just these columns with the parent's, and holds.
  bool ReferenceHolds(const std::vector<std::pair<int, int>>& pairs, const LakeTable& parent);

  /// The column's value in each file, if it is a partition column. Otherwise null.
  ArrayPtr PartitionValues(int column);

  std::shared_ptr<TableSubset> Whole();
  /// What is known of the uniqueness of columns in all rows. It holds for every subset if it is
  /// yes.
  std::vector<Uniqueness>& uniqueness() { return uniqueness_; }
  /// Only some of the input's files, in ascending order.
  std::shared_ptr<TableSubset> Narrow(std::vector<std::size_t> files);
  /// Only a few live rows of a table, in ascending order. They are fetched by their positions.
  std::shared_ptr<TableSubset> Pick(RowIds rows);

 private:
  static std::shared_ptr<LakeTable> OpenFiles(Workspace& workspace, const LakeEntry& entry,
                                              std::optional<std::int64_t> version,
                                              std::shared_ptr<LakeTable> previous);

  void ProveKey();
  std::shared_ptr<TableSubset> MakeSubset(std::vector<std::size_t> files);
  ArrayPtr HiveValues(const std::string& column) const;

  Workspace& workspace_;
  LakeEntry entry_;
  std::string name_;
  io::Input input_;
  std::optional<RowSet> rows_;
  std::string listing_;                              // Changes when a file is written.
  std::shared_ptr<const WarningRecorder> recorder_;  // Of the reading of plain files.
  table::SnapshotPtr snapshot_;  // Also where input_ has lost it to other types.
  std::optional<std::uint64_t> content_hash_;
  SchemaPtr schema_;
  std::vector<std::string> columns_;
  index::Declarations declared_;
  std::optional<bool> key_holds_;
  bool key_has_nulls_ = false;
  std::vector<Uniqueness> uniqueness_;
  std::map<int, ArrayPtr> partition_values_;
  std::shared_ptr<TableSubset> whole_;
  std::deque<std::shared_ptr<TableSubset>>
      narrowed_;  // The latest ones, for what they have proven.
};

}  // namespace lakekey::query
