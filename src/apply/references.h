#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "index/key_index.h"
#include "io/input.h"
#include "keys/kernel.h"
#include "lakekey/check.h"
#include "table/snapshot.h"

namespace lakekey::apply {

/// The parent of a foreign key, opened beside its child. Text meets text as written, and text that
/// meets a typed column is read as that type.
class Parent {
 public:
  Parent(const Context& context, const io::Input& child, const Reference& reference,
         const TextOptions& text);
  /// With a parent that is open already.
  Parent(const Context& context, io::Input child, Reference reference, io::Input parent);
  ~Parent();

  /// Null unless the parent is a table whose columns are compared as they are stored.
  index::KeyIndex* key_index() { return index_.get(); }
  /// The child's side, in the index's order of columns if there is one.
  const std::vector<std::string>& child_columns() const { return child_columns_; }
  const keys::Projection& child_key() const { return *child_key_; }

  keys::Orphans FindOrphans(const RowSet& rows, std::size_t examples);
  /// The same, against only some rows of the parent.
  keys::Orphans FindOrphans(const RowSet& rows, const RowSet& parent_rows, std::size_t examples);
  std::vector<KeyExample> MakeExamples(const keys::Orphans& orphans) const;
  std::int64_t rows_scanned() const;

 private:
  void MatchTypes();
  void UseIndex();

  const Context& context_;
  io::Input child_;
  Reference reference_;
  io::Input parent_;
  bool is_blank_;
  std::vector<keys::Term> child_terms_;
  std::vector<keys::Term> parent_terms_;
  std::vector<std::string> child_columns_;
  std::optional<keys::Projection> child_key_;
  std::unique_ptr<index::KeyIndex> index_;
  std::int64_t rows_scanned_ = 0;
};

/// Whether the parent is the table itself.
bool IsOwnParent(const Reference& reference, const table::Snapshot& table);

/// The reference with the parent's columns filled in. Throws kUsage if the sides differ in length.
Reference Completed(Reference reference);

}  // namespace lakekey::apply
