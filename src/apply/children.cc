#include "apply/children.h"

#include <arrow/type.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <stdexcept>

#include "apply/references.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "index/key_ranges.h"
#include "io/command_text.h"
#include "io/file_names.h"
#include "keys/computed_source.h"
#include "keys/nulls.h"
#include "storage/remote.h"
#include "table/transaction.h"

namespace lakekey::apply {
namespace {

// Each of them is opened, so a delete would otherwise take as long as its lake is large.
constexpr std::size_t kMaxTablesBeside = 100;

std::vector<Child> ReferencesTo(const table::Snapshot& parent, const table::SnapshotPtr& table,
                                bool is_listed) {
  std::vector<Child> children;
  const table::Definition& definition = *table->definition();
  for (const Reference& reference : index::ReadDeclarations(definition, true).references) {
    if (storage::IsSamePlace(reference.parent, parent.path()) &&
        index::AsColumns(definition, reference.columns)) {
      children.push_back({table, Completed(reference), is_listed});
    }
  }
  return children;
}

std::vector<Child> OpenListedChild(const Context& context, const table::Snapshot& parent,
                                   const std::string& name, Search search,
                                   std::vector<std::string>& known) {
  const Message way_out =
      Msg("to stop looking there: `lakekey key drop {} --child {}`", parent.path(), name);
  try {
    // A move may have given two entries one place, or given one the parent's own.
    if (std::ranges::any_of(known, std::bind_front(storage::IsSamePlace, name))) return {};
    known.push_back(name);
    if (const auto table = catalog::FindTable(context, name))
      return ReferencesTo(parent, table, true);
    context.Warn(Msg("{} lists the child {}, which is gone; {}", parent.path(), name, way_out));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    const Message cause =
        Msg("cannot tell whether rows of {} refer to {}: {}", name, parent.path(), error.message());
    if (search != Search::kReadable)
      throw Error(error.kind(), cause, Msg("make it readable, or {}", way_out));
    context.Warn(cause);
  }
  return {};
}

std::vector<std::string> ListBeside(const std::string& table) {
  if (catalog::IsBareName(table)) {
    const catalog::Name schema = catalog::ParseName(table).Sibling("");
    auto names = catalog::NamedCatalogOf(table).ListTables(schema);
    std::erase_if(names,
                  [](const catalog::Name& name) { return catalog::IsSideTable(name.table); });
    return Map(names, &catalog::Name::url);
  }
  std::string folder = storage::JoinPath(storage::Canonical(table), "");
  folder.pop_back();
  folder.erase(folder.rfind('/') + 1);
  std::vector<std::string> names;
  if (folder.empty() || folder.ends_with("://")) return names;
  const bool is_relative = !storage::IsRemote(table) && !table.starts_with('/');
  for (const storage::Entry& entry : storage::For(folder).List(folder, "")) {
    if (!entry.is_folder || io::IsHidden(entry.name)) continue;
    const std::string path = storage::JoinPath(folder, entry.name);
    names.push_back(is_relative ? std::filesystem::proximate(path).string() : path);
  }
  return names;
}

void IgnoreFailure(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::runtime_error&) {
    return;
  }
}

// What lies beside a table is other people's, and may be anything.
std::vector<Child> FindUnlisted(const Context& context, const table::Snapshot& parent,
                                const std::vector<std::string>& known) {
  std::vector<std::string> names;
  IgnoreFailure([&] { names = ListBeside(parent.path()); });
  if (names.size() > kMaxTablesBeside) return {};
  std::vector<std::vector<Child>> found(names.size());
  storage::ParallelRequests(context, parent.path(), names.size(), [&](std::size_t i) {
    IgnoreFailure([&] {
      if (std::ranges::any_of(known, std::bind_front(storage::IsSamePlace, names[i]))) return;
      if (const auto table = catalog::FindTable(context, names[i]))
        found[i] = ReferencesTo(parent, table, false);
    });
  });
  context.CheckCancelled();
  std::vector<Child> children;
  for (const auto& some : found) children.insert(children.end(), some.begin(), some.end());
  return children;
}

void EditChildList(const Context& context, const table::SnapshotPtr& parent, const char* operation,
                   const std::function<void(table::Transaction&)>& edit) {
  table::RetryOnLostRace(context, parent, [&](const table::SnapshotPtr& snapshot) {
    table::Transaction transaction(context, snapshot);
    edit(transaction);
    return transaction.Commit({.name = operation},
                              [](const auto& /*latest*/, auto /*winners*/) { return true; });
  });
}

bool ListsChild(const table::Definition& parent, const std::string& child) {
  return std::ranges::any_of(index::ReadOwnDeclarations(parent, true).children,
                             std::bind_front(storage::IsSamePlace, child));
}

std::vector<Reference> OwnReferences(const table::Snapshot& table) {
  return index::ReadOwnDeclarations(*table.definition(), true).references;
}

bool HasParent(std::span<const Reference> references, const std::string& parent) {
  return std::ranges::any_of(references, [&](const Reference& reference) {
    return storage::IsSamePlace(reference.parent, parent);
  });
}

}  // namespace

std::vector<Child> FindChildren(const Context& context, const table::SnapshotPtr& parent,
                                Search search) {
  std::vector<Child> children = ReferencesTo(*parent, parent, true);
  std::vector<std::string> known = {parent->path()};
  for (const std::string& name : index::ReadOwnDeclarations(*parent->definition(), true).children) {
    std::ranges::move(OpenListedChild(context, *parent, name, search, known),
                      std::back_inserter(children));
  }
  if (search == Search::kAlsoBeside)
    std::ranges::move(FindUnlisted(context, *parent, known), std::back_inserter(children));
  return children;
}

RowSet FindReferringRows(const Context& context, const Child& child, const io::Input& parent,
                         const RowSet& parent_rows) {
  const io::Input input = io::OpenInput(context, child.table, table::Parts::kFiles);
  if (input.rows->size() == 0 || parent_rows.Count() == 0) return RowSet(input.rows->size());
  const KeyPair terms = PairKeys(context, input, parent, child.reference);
  const keys::Projection parent_key(context, *parent.rows, terms.parent);
  const keys::Projection child_key(context, *input.rows, terms.child);
  const keys::Projection stored(context, *input.rows, keys::Terms(child.reference.columns));
  const auto same_type = [](const FieldPtr& a, const FieldPtr& b) {
    return a->type()->Equals(b->type());
  };
  if (!std::ranges::equal(child_key.schema()->fields(), stored.schema()->fields(), same_type)) {
    RowSet rows = input.rows->LiveRows();
    rows.RemoveAll(keys::FindOrphans(context, child_key, rows, parent_key, parent_rows, 0).members);
    keys::TakeNulls(child_key, rows, false);
    return rows;
  }

  // With or without runs, a key index is a semi join that keeps only the matching rows.
  const std::vector<std::string> columns = stored.names();
  index::KeyIndex index(context, child.table, columns);
  RowSet sought = parent_rows.Copy();
  keys::TakeNulls(parent_key, sought, false);
  // File skipping goes by the names of the child's columns.
  std::map<std::string, keys::Computed> renamed;
  for (std::size_t i = 0; i < columns.size(); ++i) renamed[columns[i]] = {terms.parent[i]};
  const auto values = keys::WithColumns(context, parent.rows, std::move(renamed));
  const keys::Projection key(context, *values, keys::Terms(index.columns()));
  const std::vector<bool> ruled_out = index::FilesWithoutKeys(index.table(), key, sought);
  return index.FindRows(key, sought, &ruled_out);
}

void RequireListed(const Child& child, std::int64_t rows) {
  if (child.is_listed) return;
  const std::string& name = child.table->path();
  throw Error(ErrorKind::kViolation,
              Str("that would orphan {} of {}, which {} does not list as a child",
                  Counted(rows, "row"), name, child.reference.parent),
              Msg("list it: `lakekey key add {} --references {}`; or if it is only a copy: "
                  "`lakekey key drop {} --references {}`",
                  name, Describe(child.reference), name, io::SqlColumns(child.reference.columns)));
}

void AddChildReport(std::vector<ChildReport>& reports, const ChildReport& commit) {
  const auto found = std::ranges::find(reports, commit.table, &ChildReport::table);
  if (found == reports.end()) return reports.push_back(commit);
  found->rows += commit.rows;
  found->version = commit.version;
}

void RegisterChild(const Context& context, const std::string& child,
                   std::span<const Reference> references) {
  for (const Reference& reference : references) {
    try {
      if (storage::IsSamePlace(reference.parent, child)) continue;
      const table::SnapshotPtr parent = catalog::FindTable(context, reference.parent);
      if (!parent || ListsChild(*parent->definition(), child)) continue;
      EditChildList(context, parent, "ADD CHILD", std::bind_front(index::DeclareChild, child));
    } catch (const Error& error) {
      context.Warn(Msg(
          "{} was not told of its child {}, so a write to it can leave orphans: {}. Someone who "
          "may write both can run: `lakekey key add {} --references {}`",
          reference.parent, child, error.message(), child, Describe(reference)));
    }
  }
}

void LeaveParents(const Context& context, const table::Snapshot& before,
                  const table::Snapshot& after) {
  for (const Reference& reference : OwnReferences(before)) {
    // An entry that stays does no harm, since the child no longer declares the reference.
    IgnoreFailure([&] {
      if (HasParent(OwnReferences(after), reference.parent)) return;
      const table::SnapshotPtr parent = catalog::FindTable(context, reference.parent);
      if (!parent || !ListsChild(*parent->definition(), after.path())) return;
      EditChildList(context, parent, "DROP CHILD", std::bind_front(UnregisterChild, after.path()));
    });
  }
}

void UpdateParents(const Context& context, const table::SnapshotPtr& before,
                   const table::Snapshot& after) {
  try {
    for (const Reference& reference : OwnReferences(after)) {
      if (!before || !HasParent(OwnReferences(*before), reference.parent))
        RegisterChild(context, after.path(), {&reference, 1});
    }
    if (before) LeaveParents(context, *before, after);
  } catch (const std::exception& error) {
    context.Warn(Str("the parents of {} may not know it: {}", after.path(), error.what()));
  }
}

bool UnregisterChild(const std::string& child, table::Transaction& transaction) {
  const index::Declarations declared = index::ReadOwnDeclarations(*transaction.definition(), true);
  // A child that is named as it is listed need not be within reach.
  const bool is_literal = Contains(declared.children, child);
  bool was_listed = false;
  for (std::size_t i = 0; i < declared.children.size(); ++i) {
    const std::string& listed = declared.children[i];
    if (is_literal ? listed != child : !storage::IsSamePlace(listed, child)) continue;
    transaction.UnsetProperty(declared.child_properties[i]);
    was_listed = true;
  }
  return was_listed;
}

void KeepChildren(const table::Definition& now, table::Transaction& transaction) {
  const table::DefinitionPtr restored = transaction.definition();
  for (const auto& [name, value] : restored->properties()) {
    if (name.starts_with(index::kChildPrefix) && !now.Property(name))
      transaction.UnsetProperty(name);
  }
  for (const auto& [name, value] : now.properties()) {
    if (name.starts_with(index::kChildPrefix) && restored->Property(name) != value)
      transaction.SetProperty(name, value);
  }
}

}  // namespace lakekey::apply
