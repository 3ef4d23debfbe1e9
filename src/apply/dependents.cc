#include "apply/dependents.h"

#include <algorithm>
#include <deque>
#include <set>

#include "apply/examples.h"
#include "apply/references.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "index/declarations.h"
#include "storage/storage.h"

namespace lakekey::apply {
namespace {

// Each level reads the referring columns again.
constexpr int kMaxCascadeDepth = 1000;

// The parent's side of a reference, on both sides.
Reference AmongParents(const Reference& reference) {
  return {reference.parent_columns, reference.parent, reference.parent_columns};
}

bool CanPair(const Context& context, const io::Input& child, const io::Input& parent,
             const Reference& reference) {
  try {
    PairKeys(context, child, parent, reference);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUsage) throw;
    return false;
  }
}

RowSet FindRowsLosingParent(const Context& context, const Child& child, const io::Input& parent,
                            const RowSet& rows, const RowSet& gone) {
  RequireReferencedColumns(context, child, parent);
  return FindReferringRows(context, child, parent,
                           FindLastHolders(context, child.reference, parent, rows, gone));
}

// A breadth-first search, whose steps are sets of rows.
class Cascade {
 public:
  Cascade(const Context& context, Search search) : context_(context), search_(search) {}

  std::vector<Dependents> Run(const table::SnapshotPtr& table, RowSet rows) {
    Reach(NodeOf(table), std::move(rows), 0);
    for (; !queue_.empty(); queue_.pop_front()) Expand(queue_.front());
    std::vector<std::size_t> order;
    Sort(0, order);
    if (has_cycle_) nodes_[last_node_].found.outermost = std::move(last_rows_);
    std::vector<Dependents> tables;
    for (const std::size_t node : order) tables.push_back(std::move(nodes_[node].found));
    return tables;
  }

 private:
  struct Node {
    Dependents found;
    std::optional<RowSet> pending;  // The rows whose children are yet to be looked for.
    int depth = 0;
    bool is_expanded = false;
    std::set<std::size_t> referrers;  // The other tables whose rows refer to its own.
    enum : std::uint8_t { kUnsorted, kSorting, kSorted } state = kUnsorted;
  };

  // Every path to a table must see one version of it.
  std::size_t NodeOf(const table::SnapshotPtr& table) {
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (storage::IsSamePlace(nodes_[i].found.table.snapshot->path(), table->path())) return i;
    }
    io::Input input = io::OpenInput(context_, table, table::Parts::kFiles);
    const RowId size = input.rows->size();
    nodes_.push_back({{std::move(input), RowSet(size)}});
    return nodes_.size() - 1;
  }

  void Reach(std::size_t at, RowSet rows, int depth) {
    Node& node = nodes_[at];
    rows.RemoveAll(node.found.rows);
    if (rows.Count() == 0) return;
    if (depth > kMaxCascadeDepth) {
      throw Error(ErrorKind::kLimit,
                  Str("references lead more than {} levels deep, in {}", Grouped(kMaxCascadeDepth),
                      node.found.table.snapshot->path()),
                  "start with rows further down, or give the keys of the whole chain");
    }
    node.found.rows.AddAll(rows);
    node.depth = depth;
    if (node.pending) {
      node.pending->AddAll(rows);
    } else {
      node.pending = rows.Copy();
      queue_.push_back(at);
    }
    last_node_ = at;
    last_rows_ = std::move(rows);
  }

  void Expand(std::size_t at) {
    Node& node = nodes_[at];
    const RowSet rows = *std::exchange(node.pending, std::nullopt);
    const int depth = node.depth;
    if (!std::exchange(node.is_expanded, true))
      node.found.children = FindChildren(context_, node.found.table.snapshot, search_);
    for (Child& child : node.found.children) {
      const std::size_t other = NodeOf(child.table);
      child.table = nodes_[other].found.table.snapshot;
      RowSet orphans =
          FindRowsLosingParent(context_, child, node.found.table, rows, node.found.rows);
      if (orphans.Count() == 0) continue;
      if (other != at) node.referrers.insert(other);
      if (!child.is_listed) nodes_[other].found.is_listed = false;
      Reach(other, std::move(orphans), depth + 1);
    }
  }

  void Sort(std::size_t at, std::vector<std::size_t>& order) {
    Node& node = nodes_[at];
    has_cycle_ |= node.state == Node::kSorting;
    if (node.state != Node::kUnsorted) return;
    node.state = Node::kSorting;
    for (const std::size_t other : node.referrers) Sort(other, order);
    node.state = Node::kSorted;
    order.push_back(at);
  }

  const Context& context_;
  Search search_;
  std::deque<Node> nodes_;
  std::deque<std::size_t> queue_;
  std::size_t last_node_ = 0;
  RowSet last_rows_;
  bool has_cycle_ = false;
};

}  // namespace

void RequireReferencedColumns(const Context& context, const Child& child, const io::Input& parent) {
  if (CanPair(context, parent, parent, AmongParents(child.reference))) return;
  const std::string& name = child.table->path();
  throw Error(ErrorKind::kUsage,
              Str("{} declares the reference {}, but the parent no longer has those columns", name,
                  Describe(child.reference)),
              Msg("declare it again with `lakekey key add`, or drop it: "
                  "`lakekey key drop {} --references {}`",
                  name, Join(child.reference.columns, ",")));
}

RowSet FindLastHolders(const Context& context, const Reference& reference, const io::Input& parent,
                       const RowSet& rows, const RowSet& gone) {
  Parent holders(context, parent, AmongParents(reference), parent);
  RowSet staying = holders.key_index() != nullptr
                       ? holders.key_index()->FindRows(holders.child_key(), rows)
                       : parent.rows->LiveRows();
  staying.RemoveAll(gone);
  return staying.Count() == 0 ? rows.Copy() : holders.FindOrphans(rows, staying, 0).members;
}

RowSet FindOrphansOfRemoval(const Context& context, const Child& child, const io::Input& parent,
                            const RowSet& gone) {
  RowSet orphans = FindRowsLosingParent(context, child, parent, gone, gone);
  if (child.table == parent.snapshot) orphans.RemoveAll(gone);
  return orphans;
}

RowSet FindOrphansOfChange(const Context& context, const Child& child, const io::Input& before,
                           const RowSet& removed, const table::SnapshotPtr& after) {
  const io::Input now = io::OpenInput(context, after, table::Parts::kFiles);
  const Reference own = AmongParents(child.reference);
  if (CanPair(context, before, now, own)) {
    const RowSet lost = Parent(context, before, own, now).FindOrphans(removed, 0).members;
    return FindReferringRows(context, child, before, lost);
  }
  // The change may be what mends the reference.
  if (!CanPair(context, before, before, own) && CanPair(context, now, now, own))
    return FindReferringRows(context, child, before, RowSet(removed.size()));
  RequireReferencedColumns(context, child, before);
  return FindReferringRows(context, child, before, removed);
}

std::string DescribeOrphans(const Context& context, const Child& child, const RowSet& orphans) {
  constexpr std::size_t kShownKeys = 5;
  const io::Input input = io::OpenInput(context, child.table, table::Parts::kFiles);
  const keys::Projection key(context, *input.rows, keys::Terms(child.reference.columns));
  const keys::Orphans found =
      keys::FindOrphans(context, key, orphans, key, RowSet(orphans.size()), kShownKeys);
  return Str("{} of {}, by its reference {}:{}", Counted(found.rows, "row"), child.table->path(),
             Describe(child.reference),
             DescribeExamples(key.names(), MakeExamples(key, found.worst)));
}

void RefuseOrphans(const Context& context, const Child& child, const RowSet& orphans,
                   const Message& hint) {
  const std::int64_t rows = orphans.Count();
  if (rows == 0) return;
  RequireListed(child, rows);
  throw Error(ErrorKind::kViolation,
              Str("that would orphan {}", DescribeOrphans(context, child, orphans)), hint);
}

std::vector<Dependents> FindDependents(const Context& context, const table::SnapshotPtr& table,
                                       RowSet rows, Search search) {
  return Cascade(context, search).Run(table, std::move(rows));
}

}  // namespace lakekey::apply
