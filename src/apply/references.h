#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "index/key_index.h"
#include "io/input.h"
#include "keys/kernel.h"
#include "keys/projection.h"
#include "lakekey/check.h"
#include "table/snapshot.h"

namespace lakekey::apply {

/// The two sides of a foreign key, in types under which their encodings can be compared.
struct KeyPair {
  std::vector<keys::Term> child;
  std::vector<keys::Term> parent;
};

/// Text is compared with text as written, and with a typed column as that type. Throws kUsage for
/// columns that have no type in common.
KeyPair PairKeys(const Context& context, const io::Input& child, const io::Input& parent,
                 const Reference& reference);

/// Opens the parent of a foreign key. A table that refers to itself is read at the version `child`,
/// which may be old or yet to be committed. `child` is null for plain files.
io::Input OpenParent(const Context& context, const Reference& reference,
                     const table::SnapshotPtr& child, const TextOptions& text = {});

/// Checks referential integrity: finds the child rows whose key is not in the parent.
class Parent {
 public:
  Parent(const Context& context, io::Input child, Reference reference, io::Input parent);

  /// Null unless the parent is a table whose columns are compared as they are stored.
  index::KeyIndex* key_index() { return index_.get(); }
  /// The child's side, in the index's order of columns if there is one.
  const std::vector<std::string>& child_columns() const { return child_columns_; }
  const keys::Projection& child_key() const { return *child_key_; }

  keys::Orphans FindOrphans(const RowSet& rows, std::size_t examples);
  /// Like the above, against only some rows of the parent.
  keys::Orphans FindOrphans(const RowSet& rows, const RowSet& parent_rows, std::size_t examples);
  std::vector<KeyExample> MakeExamples(const keys::Orphans& orphans) const;
  std::int64_t rows_scanned() const;

 private:
  void UseIndex();

  const Context& context_;
  io::Input child_;
  Reference reference_;
  io::Input parent_;
  bool is_blank_;
  KeyPair terms_;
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
