#include "lakekey/key.h"

#include <arrow/type.h>

#include <algorithm>
#include <span>

#include "apply/cdc_declaration.h"
#include "apply/check.h"
#include "apply/references.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "index/declarations.h"
#include "index/hints.h"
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

table::CommitResult TryToAdd(const Context& context, AddKeysOptions options,
                             const table::SnapshotPtr& snapshot) {
  const table::Definition& table = *snapshot->definition();
  const io::Input input = io::OpenInput(context, snapshot, table::Parts::kFiles);
  table::Transaction transaction(context, snapshot);
  DeclaredKey& key = options.key;
  if (!key.columns.empty()) {
    key.columns = index::RequireColumns(table, key.columns);
    const index::Declarations declared = index::ReadOwnDeclarations(table);
    if (declared.key && !index::IsDeclared(table, declared, key.columns)) {
      throw Error(ErrorKind::kExists,
                  Msg("{} already has the {}", options.table, index::DescribeKey(*declared.key)),
                  Msg("drop it first: `lakekey key drop {} --key {}`", options.table,
                      io::SqlColumns(declared.key->columns)));
    }
    if (declared.key) key.rule = index::Completed(key.rule, declared.key->rule);
    RequireUsableRule(context, input, key.rule);
    index::Declare(key, transaction);
  }
  for (Reference& reference : options.references) {
    reference = apply::Completed(reference);
    reference.columns = index::RequireColumns(table, reference.columns);
    index::Declare(reference, transaction);
  }

  const CheckReport found = apply::CheckTable(
      context, {.key = key.columns, .references = options.references, .allow_null = key.allow_null},
      transaction.Preview());
  if (!found.holds) {
    Message hint = "add the missing parents, or remove those rows";
    if (found.duplicate_keys > 0) {
      hint = RepairHintFor(options, table, found);
    } else if (found.null_key_rows > 0 && !key.allow_null) {
      hint = Msg("remove those rows, or declare a unique key with `--allow-null`");
    }
    throw Error(ErrorKind::kViolation,
                Str("cannot declare that on {}: {}", options.table, apply::DescribeFailure(found)),
                hint);
  }
  io::ApplySettings({.deletion_vectors = options.deletion_vectors}, transaction);
  return transaction.Commit({.name = "ADD KEY"});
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
  RefuseIf(options.key.columns.empty() && (options.references.empty() || !options.key.rule.empty()),
           "there is no key to declare", "add `--key a,b`, or `--references 'col=PARENT(col)'`");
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
    if (options.key.empty() && options.references.empty()) {
      index::DropKey(transaction);
      for (const auto& [name, value] : table.properties()) {
        if (name == apply::kCdcProperty || name.starts_with(index::kReferencePrefix)) {
          transaction.UnsetProperty(name);
        }
      }
    }
    if (!options.key.empty()) {
      if (!declared.key || !same(options.key, declared.key->columns)) refuse("key", options.key);
      index::DropKey(transaction);
    }
    for (const std::vector<std::string>& columns : options.references) {
      const auto found = std::ranges::find_if(
          declared.references, [&](const Reference& each) { return same(columns, each.columns); });
      if (found == declared.references.end()) refuse("reference", columns);
      transaction.UnsetProperty(declared.reference_properties[found - declared.references.begin()]);
    }
    return transaction.Commit({.name = "DROP KEY"},
                              [](const auto& /*latest*/, auto /*winners*/) { return true; });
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
  if (declared.empty()) return report;
  const CheckReport found = apply::CheckTable(context, {}, snapshot);
  const std::string alter = "ALTER TABLE " + SqlNames(name, ".");
  const auto constrain = [&](const std::string& suffix, const std::string& rule) {
    report.statements.push_back(Str("{} ADD CONSTRAINT {} {} NOT ENFORCED RELY;", alter,
                                    SqlName(name.back() + "_" + suffix), rule));
  };
  if (const auto& key = declared.key) {
    if (found.duplicate_keys > 0 || (found.null_key_rows > 0 && !key->allow_null)) {
      report.violated.push_back(Describe(*key));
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
  for (const ReferenceReport& item :
       std::span(found.references).first(declared.references.size())) {
    const Reference& reference = item.reference;
    if (item.orphan_rows > 0) {
      report.violated.push_back("reference " + Describe(reference));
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
