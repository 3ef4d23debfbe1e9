#include "lakekey/key.h"

#include <arrow/type.h>

#include <algorithm>
#include <span>

#include "apply/cdc_declaration.h"
#include "apply/check.h"
#include "apply/children.h"
#include "apply/history.h"
#include "apply/references.h"
#include "apply/unique_keys.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "index/hints.h"
#include "index/key_parts.h"
#include "io/command_text.h"
#include "io/table_sink.h"
#include "keys/ranking.h"
#include "sql/lexer.h"
#include "storage/storage.h"

namespace lakekey {
namespace {

KeysReport ReportOf(const table::CommitResult& result) {
  const index::Declarations declared =
      index::ReadDeclarations(*result.snapshot->definition(), true);
  return {.version = result.snapshot->version().number(),
          .committed = result.committed(),
          .key = declared.any_key(),
          .references = declared.references,
          .unique_keys = declared.unique_keys,
          .history = declared.history,
          .children = declared.children};
}

void RequireUsableRule(const Context& context, const io::Input& table, const Rule& rule) {
  RefuseIf(rule.ties == Ties::kAll, "`--ties all` keeps several rows of a key",
           "declare `--ties last`, `first` or `error`");
  keys::Ranking ranking(rule);
  ranking.Bind(keys::Projection(context, *table.rows, ranking.terms()).schema()->fields());
}

Message RepairHintFor(const AddKeysOptions& options, const table::Definition& table,
                      const CheckReport& found) {
  Message flags = io::ResourceFlags(options.resources);
  if (options.deletion_vectors) {
    flags += io::Flag("--deletion-vectors", *options.deletion_vectors ? "on" : "off");
  }
  const DeclaredKey& key = options.key;
  return index::RepairHint(
      "fix it with", {.source = {.path = options.table},
                      .columns = table.column_names(),
                      .key = {key.columns, key.allow_null || found.null_key_rows > 0, key.rule},
                      .rows = found.rows - found.null_key_rows,
                      .surplus_rows = found.surplus_rows,
                      .flags = flags});
}

void RequireSameHistory(const table::Definition& table, const HistoryKey& key) {
  const std::optional<HistoryKey> stored = index::ReadOwnDeclarations(table).history;
  if (!stored || std::ranges::is_permutation(stored->columns, key.columns)) return;
  throw Error(ErrorKind::kExists,
              Str("{} already has the {}", table.path(), apply::DescribeHistoryKey(*stored)),
              Msg("drop it first: `lakekey key drop {} --key {}`", table.path(),
                  io::SqlColumns(stored->columns)));
}

// A history key's columns can be unique only among some rows, such as the current ones.
void RequireRoomForVersions(const table::Definition& table) {
  const index::Declarations declared = index::ReadOwnDeclarations(table, true);
  if (declared.key) apply::RefuseBusinessKey(table, declared.key->columns);
  for (const UniqueKey& key : declared.unique_keys) {
    if (key.where.empty()) apply::RefuseBusinessKey(table, key.columns);
  }
}

table::CommitResult TryToAdd(const Context& context, AddKeysOptions options,
                             const table::SnapshotPtr& snapshot) {
  const table::Definition& table = *snapshot->definition();
  const io::Input input = io::OpenInput(context, snapshot, table::Parts::kFiles);
  table::Transaction transaction(context, snapshot);
  DeclaredKey& key = options.key;
  if (!key.columns.empty()) {
    key.columns = index::RequireParts(context, snapshot->definition(), key.columns);
    const index::Declarations declared = index::ReadOwnDeclarations(table);
    const std::optional<DeclaredKey>& stored = declared.any_key();
    if (stored && !index::IsDeclared(table, declared, key.columns)) {
      throw Error(ErrorKind::kExists,
                  Msg("{} already has the {}", options.table, index::DescribeKey(*stored)),
                  Msg("declare a further key with `--unique`, or drop it first: `lakekey key drop "
                      "{} --key {}`",
                      options.table,
                      declared.key ? io::SqlColumns(stored->columns) : Join(stored->columns, ",")));
    }
    if (stored) key.rule = index::Completed(key.rule, stored->rule);
    RequireUsableRule(context, input, key.rule);
    index::Declare(key, transaction);
  }
  for (UniqueKey& unique : options.unique_keys) {
    unique = index::RequireParts(context, snapshot->definition(), unique);
    index::Declare(unique, transaction);
  }
  if (options.history) {
    apply::RequireNoCdc(table, "declaring a history key");
    options.history = apply::CompleteHistoryKey(context, snapshot, *options.history);
    RequireSameHistory(table, *options.history);
    index::Declare(*options.history, transaction);
  }
  RequireRoomForVersions(*transaction.definition());
  for (Reference& reference : options.references) {
    reference = apply::Completed(reference);
    reference.columns = index::RequireColumns(table, reference.columns);
    index::Declare(reference, transaction);
  }

  const CheckReport found = apply::CheckTable(context,
                                              {.key = key.columns,
                                               .references = options.references,
                                               .allow_null = key.allow_null,
                                               .unique_keys = options.unique_keys,
                                               .history = options.history},
                                              transaction.Preview());
  if (!found.holds) {
    Message hint = "add the missing parents, or remove those rows";
    if (found.duplicate_keys > 0) {
      hint = RepairHintFor(options, table, found);
    } else if (found.null_key_rows > 0 && !key.allow_null) {
      hint = Msg("remove those rows, or declare a unique key with `--allow-null`");
    } else if (const UniqueKeyReport* broken = apply::BrokenUniqueKey(found)) {
      hint = apply::RepairHintFor(table, broken->key);
    } else if (!found.history_fault.empty()) {
      hint = found.history_hint;
    }
    throw Error(ErrorKind::kViolation,
                Str("cannot declare that on {}: {}", options.table, apply::DescribeFailure(found)),
                hint);
  }
  io::ApplySettings({.deletion_vectors = options.deletion_vectors}, transaction);
  // First, so that a kill leaves no reference of which the parent knows nothing.
  apply::RegisterChild(context, options.table, options.references);
  table::CommitResult result = transaction.Commit({.name = "ADD KEY"});
  // A reference may have taken the place of one to another parent.
  if (result.committed()) apply::LeaveParents(context, *snapshot, *result.snapshot);
  return result;
}

void RequireUniqueParts(const std::vector<UniqueKey>& keys) {
  RefuseIf(std::ranges::any_of(keys, [](const UniqueKey& key) { return key.columns.empty(); }),
           "`--where` is the filter of a further unique key", "add `--unique a,b`");
}

// The key itself, or else, for one without a filter, all on its parts. Returns whether it found
// any.
bool DropUniqueKeys(const index::Declarations& declared, const UniqueKey& key,
                    table::Transaction& transaction) {
  const auto is_same = std::bind_front(index::IsSameKey, key);
  const bool takes_any = key.where.empty() && std::ranges::none_of(declared.unique_keys, is_same);
  bool has_dropped = false;
  for (std::size_t i = 0; i < declared.unique_keys.size(); ++i) {
    const UniqueKey& each = declared.unique_keys[i];
    if (takes_any ? !index::AreSameParts(key.columns, each.columns) : !is_same(each)) continue;
    transaction.UnsetProperty(declared.unique_properties[i]);
    has_dropped = true;
  }
  return has_dropped;
}

std::string SqlName(const std::string& name) {
  return sql::DottedName({name}, Dialect::kDatabricks);
}

std::string SqlNames(std::vector<std::string> names, std::string_view separator = ", ") {
  for (std::string& name : names) name = SqlName(name);
  return Join(names, separator);
}

// A table's name in the catalog, or else that of its folder in `schema`.
std::vector<std::string> NameOfTable(const std::string& path,
                                     std::vector<std::string> schema = {}) {
  if (catalog::IsBareName(path)) {
    const catalog::Name name = catalog::ParseName(path);
    return {name.catalog, name.schema, name.table};
  }
  schema.push_back(storage::BaseName(path));
  return schema;
}

std::vector<std::string> NameParts(const ExportKeysOptions& options) {
  if (options.name.empty()) return NameOfTable(options.table);
  std::vector<std::string> parts = SplitName(options.name, "`\"");
  if (std::ranges::count(options.name, '`') % 2 != 0 ||
      std::ranges::any_of(parts, &std::string::empty)) {
    throw Error(ErrorKind::kUsage, Str("\"{}\" is not a table's name", options.name),
                "write it as catalog.schema.table");
  }
  return parts;
}

}  // namespace

std::string Describe(const DeclaredKey& key) { return index::DescribeKey(key).text(); }

KeysReport AddKeys(const AddKeysOptions& options) {
  RequireUniqueParts(options.unique_keys);
  RefuseIf(options.history && options.history->columns.empty(),
           "a history key needs the columns that its versions share", "add `--key a,b`");
  const bool has_others = !options.unique_keys.empty() || options.history;
  RefuseIf(options.key.columns.empty() && has_others && !options.key.rule.empty(),
           "only a table's primary or unique `--key` has a rule", "leave the rule out");
  RefuseIf(options.key.columns.empty() && !has_others &&
               (options.references.empty() || !options.key.rule.empty()),
           "there is no key to declare",
           "add `--key a,b`, `--unique a,b` or `--references 'col=PARENT(col)'`");
  const Context context(options.resources);
  return ReportOf(table::RetryOnLostRace(context, catalog::OpenTable(context, options.table),
                                         std::bind_front(TryToAdd, std::cref(context), options)));
}

KeysReport ShowKeys(const std::string& table, const Resources& resources) {
  const table::SnapshotPtr snapshot = catalog::OpenTable(Context(resources), table);
  index::ReadDeclarations(*snapshot->definition());
  return ReportOf({.snapshot = snapshot});
}

KeysReport DropKeys(const DropKeysOptions& options) {
  RequireUniqueParts(options.unique_keys);
  const Context context(options.resources);
  const auto attempt = [&](const table::SnapshotPtr& snapshot) {
    const table::Definition& table = *snapshot->definition();
    const index::Declarations declared = index::ReadOwnDeclarations(table, true);
    const auto same = [](const std::vector<std::string>& given, const auto& columns) {
      return std::ranges::is_permutation(given, columns, IsSameName);
    };
    const auto refuse = [&](const char* kind, const std::vector<std::string>& columns) {
      for (const catalog::Constraint& constraint : catalog::ConstraintsOf(options.table)) {
        if (!same(columns, constraint.columns)) continue;
        throw Error(ErrorKind::kUnsupported,
                    Str("the catalog declares {} on ({}), and lakekey does not change the catalog",
                        constraint.name, Join(columns)),
                    "drop it there, with ALTER TABLE ... DROP CONSTRAINT");
      }
      throw Error(ErrorKind::kNotFound,
                  Str("{} declares no {} on ({})", options.table, kind, Join(columns)),
                  Msg("see what it declares: `lakekey key show {}`", options.table));
    };
    table::Transaction transaction(context, snapshot);
    if (options.key.empty() && options.references.empty() && options.unique_keys.empty() &&
        options.children.empty()) {
      index::DropKey(transaction);
      for (const auto& [name, value] : table.properties()) {
        if (name == apply::kCdcProperty || name.starts_with(index::kReferencePrefix) ||
            name.starts_with(index::kUniquePrefix) || name == index::kHistoryKeyProperty) {
          transaction.UnsetProperty(name);
        }
      }
    }
    if (!options.key.empty()) {
      if (declared.any_key() && index::AreSameParts(options.key, declared.any_key()->columns)) {
        index::DropKey(transaction);
      } else if (declared.history && index::AreSameParts(options.key, declared.history->columns)) {
        transaction.UnsetProperty(index::kHistoryKeyProperty);
      } else {
        refuse("key", options.key);
      }
    }
    for (const UniqueKey& key : options.unique_keys) {
      if (!DropUniqueKeys(declared, key, transaction)) refuse("such unique key", key.columns);
    }
    for (const std::vector<std::string>& columns : options.references) {
      const auto found = std::ranges::find_if(
          declared.references, [&](const Reference& each) { return same(columns, each.columns); });
      if (found == declared.references.end()) refuse("reference", columns);
      transaction.UnsetProperty(declared.reference_properties[found - declared.references.begin()]);
    }
    for (const std::string& child : options.children) {
      if (apply::UnregisterChild(child, transaction)) continue;
      throw Error(ErrorKind::kNotFound, Str("{} lists no child {}", options.table, child),
                  Msg("see which it lists: `lakekey key show {}`", options.table));
    }
    table::CommitResult result = transaction.Commit(
        {.name = "DROP KEY"}, [](const auto& /*latest*/, auto /*winners*/) { return true; });
    if (result.committed()) apply::LeaveParents(context, *snapshot, *result.snapshot);
    return result;
  };
  return ReportOf(
      table::RetryOnLostRace(context, catalog::OpenTable(context, options.table), attempt));
}

ExportKeysReport ExportKeys(const ExportKeysOptions& options) {
  const Context context(options.resources);
  const std::vector<std::string> name = NameParts(options);
  const table::SnapshotPtr snapshot = catalog::OpenTable(context, options.table);
  const index::Declarations declared = index::ReadOwnDeclarations(*snapshot->definition());
  ExportKeysReport report{snapshot->version().number()};
  if (declared.empty()) {
    context.Warn(Str("{} declares no key", options.table));
    return report;
  }
  const CheckReport found = apply::CheckTable(context, {}, snapshot);
  const std::string alter = "ALTER TABLE " + SqlNames(name, ".");
  const auto constrain = [&](const std::string& suffix, const std::string& rule) {
    report.statements.push_back(Str("{} ADD CONSTRAINT {} {} NOT ENFORCED RELY;", alter,
                                    SqlName(name.back() + "_" + suffix), rule));
  };
  const auto leave_out = [&](const std::string& key) {
    context.Warn(Str("Databricks has no constraint like the {}, so it is left out", key));
  };
  if (const auto& key = declared.any_key()) {
    if (found.duplicate_keys > 0 || (found.null_key_rows > 0 && !key->allow_null)) {
      report.violated.push_back(Describe(*key));
    } else if (declared.computed_key) {
      leave_out(Describe(*key));
    } else if (key->allow_null) {
      constrain("unique", Str("UNIQUE ({})", SqlNames(key->columns)));
    } else {
      for (const std::string& column : key->columns) {
        report.statements.push_back(
            Str("{} ALTER COLUMN {} SET NOT NULL;", alter, SqlName(column)));
      }
      constrain("pk", Str("PRIMARY KEY ({})", SqlNames(key->columns)));
    }
  }
  if (declared.history) {
    const std::string key = apply::DescribeHistoryKey(*declared.history);
    found.history_fault.empty() ? leave_out(key) : report.violated.push_back(key);
  }
  for (const auto& item : found.unique_keys) {
    const UniqueKey& key = item.key;
    if (item.duplicate_keys > 0) {
      report.violated.push_back(index::DescribeUniqueKey(key));
    } else if (!key.where.empty() || !index::AsColumns(*snapshot->definition(), key.columns)) {
      leave_out(index::DescribeUniqueKey(key));
    } else {
      constrain(Join(key.columns, "_") + "_unique", Str("UNIQUE ({})", SqlNames(key.columns)));
    }
  }
  for (const ReferenceReport& item :
       std::span(found.references).first(declared.references.size())) {
    const Reference& reference = item.reference;
    if (item.orphan_rows > 0) {
      report.violated.push_back("reference " + Describe(reference));
      continue;
    }
    if (const io::Input input = apply::OpenParent(context, reference, snapshot);
        !input.IsBlank() && !HasNames(input.rows->column_names(),
                                      Map(reference.parent_columns, [](const std::string& column) {
                                        return Unquote(column);
                                      }))) {
      leave_out("reference " + Describe(reference));
      continue;
    }
    const auto parent = NameOfTable(reference.parent, {name.begin(), name.end() - 1});
    constrain(Join(reference.columns, "_") + "_fk",
              Str("FOREIGN KEY ({}) REFERENCES {} ({})", SqlNames(reference.columns),
                  SqlNames(parent, "."), SqlNames(reference.parent_columns)));
  }
  return report;
}

}  // namespace lakekey
