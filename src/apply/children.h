#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/input.h"
#include "lakekey/check.h"
#include "table/snapshot.h"

namespace lakekey::table {
class Transaction;
}

// A parent lists the tables that have declared a reference to it. The list only says where to look:
// what counts is each child's own declaration.
namespace lakekey::apply {

/// One reference to a parent, and the table that declares it.
struct Child {
  table::SnapshotPtr table;
  Reference reference;
  bool is_listed = true;  ///< One that is not may be a backup, so no command changes it.
};

enum class Search : std::uint8_t {
  kListed,
  kReadable,    ///< The same, but a child that cannot be read is a warning and not an error.
  kAlsoBeside,  ///< Also the tables of the parent's folder or schema, unless they are too many.
};

/// The references to `parent`, its own among them, each with the latest version of its table.
std::vector<Child> FindChildren(const Context& context, const table::SnapshotPtr& parent,
                                Search search = Search::kListed);

/// The live rows of the child that refer to one of `parent_rows`, which need not be live. `parent`
/// is any input with the referenced columns. A key with a NULL refers to nothing.
RowSet FindReferringRows(const Context& context, const Child& child, const io::Input& parent,
                         const RowSet& parent_rows);

/// Throws unless a command may change the rows of a table that was found as a child.
void RequireListed(const Child& child, std::int64_t rows);

/// Adds a commit to the entry of its table.
void AddChildReport(std::vector<ChildReport>& reports, const ChildReport& commit);

/// Puts `child` on the list of each parent that is another table. A parent that cannot be written
/// is a warning.
void RegisterChild(const Context& context, const std::string& child,
                   std::span<const Reference> references);
/// After a commit to a child: takes it off the lists of the parents that it has left, if it can.
void LeaveParents(const Context& context, const table::Snapshot& before,
                  const table::Snapshot& after);
/// The same, and registers it with those that it has gained. `before` may be null. It only warns.
void UpdateParents(const Context& context, const table::SnapshotPtr& before,
                   const table::Snapshot& after);
/// Takes a table off the list of the transaction's. Returns whether it was there.
bool UnregisterChild(const std::string& child, table::Transaction& transaction);
/// Gives a restored table the list that it has `now`, since its children have not gone back.
void KeepChildren(const table::Definition& now, table::Transaction& transaction);

}  // namespace lakekey::apply
