#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/check.h"
#include "lakekey/options.h"

// Keys that a table declares in its properties.
namespace lakekey {

struct DeclaredKey {
  std::vector<std::string> columns;  ///< Columns, or deterministic SQL expressions.
  bool allow_null = false;           ///< A unique key rather than a primary one.
  Rule rule;
};

/// "primary key (id), --latest updated_at".
std::string Describe(const DeclaredKey& key);

struct KeysReport {
  std::int64_t version = 0;
  bool committed = false;
  std::optional<DeclaredKey> key;
  std::vector<Reference> references;
  std::vector<UniqueKey> unique_keys;
  std::optional<HistoryKey> history;
  std::vector<std::string> children;  ///< The tables that have declared a reference to this one.
};

struct AddKeysOptions {
  std::string table;
  DeclaredKey key;  ///< Without columns, only references are added.
  std::vector<Reference> references;
  Resources resources;
  std::optional<bool> deletion_vectors;  ///< Set in the same commit. Default: as the table has it.
  std::vector<UniqueKey> unique_keys;
  std::optional<HistoryKey> history;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.List("-k,--key", "COLS", "The columns of the primary key", key.columns);
    set.Flag("--allow-null", "Declare a unique key, which may hold NULL", key.allow_null);
    DefineReferences(set, "A foreign key. May be repeated", references);
    DefineDeletionVectors(set, deletion_vectors);
    key.rule.Define(set);
  }
};

/// Proves the keys and then declares them, in one commit. A false one is kViolation.
KeysReport AddKeys(const AddKeysOptions& options);

KeysReport ShowKeys(const std::string& table, const Resources& resources = {});

/// With no key and no references, every declaration is dropped.
struct DropKeysOptions {
  std::string table;
  std::vector<std::string> key;
  std::vector<std::vector<std::string>> references;  ///< The columns of each.
  Resources resources;
  std::vector<UniqueKey> unique_keys;  ///< One without a filter stands for any on those columns.
  std::vector<std::string> children;   ///< Tables to take off its list of children.

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.List("-k,--key", "COLS", "The key on these columns", key);
    set.Repeated("--references", "COLS", "The foreign key on these columns. May be repeated",
                 [&](const std::string& text) {
                   references.push_back(set.SplitNames(text.substr(0, text.find('='))));
                 });
  }
};

/// Reports what is still declared.
KeysReport DropKeys(const DropKeysOptions& options);

struct ExportKeysOptions {
  std::string table;
  std::string name;  ///< Such as "main.sales.orders". Default: the folder's name.
  Resources resources;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.Text("--name", "NAME", "The table's name in the catalog. Default: its folder's", name);
  }
};

struct ExportKeysReport {
  std::int64_t version = 0;
  std::vector<std::string> statements;  ///< Databricks SQL, for the keys that hold at `version`.
  std::vector<std::string> violated;    ///< The declarations that were left out.
};

ExportKeysReport ExportKeys(const ExportKeysOptions& options);

std::string ToJson(const KeysReport& report);
std::string ToJson(const ExportKeysReport& report);

}  // namespace lakekey
