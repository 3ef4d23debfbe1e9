#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apply/children.h"

// What the removal of some rows of a parent means for its children.
namespace lakekey::apply {

/// Throws kUsage if the parent no longer has the columns to which the child refers.
void RequireReferencedColumns(const Context& context, const Child& child, const io::Input& parent);

/// Those of `rows` whose referenced values are in no live row outside `gone`, which includes them.
/// A parent's values need not be unique, so a twin that stays keeps the children.
RowSet FindLastHolders(const Context& context, const Reference& reference, const io::Input& parent,
                       const RowSet& rows, const RowSet& gone);

/// The rows of the child that have a parent among `gone`, and none elsewhere. If the parent is its
/// own child, rows that go are not among them.
RowSet FindOrphansOfRemoval(const Context& context, const Child& child, const io::Input& parent,
                            const RowSet& gone);

/// The rows of the child that refer to one of the `removed` rows of `before`, and have no parent in
/// `after`, another version of that table.
RowSet FindOrphansOfChange(const Context& context, const Child& child, const io::Input& before,
                           const RowSet& removed, const table::SnapshotPtr& after);

/// "3 rows of orders, by its reference ...", and some of their keys on further lines.
std::string DescribeOrphans(const Context& context, const Child& child, const RowSet& orphans);
/// Throws kViolation if there are any.
void RefuseOrphans(const Context& context, const Child& child, const RowSet& orphans,
                   const Message& hint);

/// The rows of one table that a cascade reaches.
struct Dependents {
  io::Input table;
  RowSet rows;
  bool is_listed = true;  ///< False if it was reached as a child that its parent does not list.
  std::vector<Child> children;  ///< All of them, at the versions that were searched.
  /// Only where references lead in a circle through several tables, and then in just one of them:
  /// the rows that were reached last. Without these, the cascade still reaches all others.
  std::optional<RowSet> outermost;
};

/// `rows` of a table, and the rows that would lose their parent with them, transitively. There is
/// one entry for each table. Children come before their parents, as far as that is possible, and
/// the given table is the last.
std::vector<Dependents> FindDependents(const Context& context, const table::SnapshotPtr& table,
                                       RowSet rows, Search search = Search::kListed);

}  // namespace lakekey::apply
