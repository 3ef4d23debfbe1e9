#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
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

/// --unique and --where. One flag names one key, so it cannot be repeated.
void DefineUniqueKey(auto& set, const char* help, std::vector<UniqueKey>& keys) {
  const auto key = std::make_shared<UniqueKey>();
  set.List("--unique", "COLS", help, key->columns).is_repeated = false;
  set.Text("--where", "EXPR", "Its filter: only rows for which this SQL is true count", key->where);
  set.Finally([key, &keys] {
    if (*key != UniqueKey()) keys.push_back(*key);
  });
}

/// --history and its companions, which make a history key of `key`.
void DefineHistoryKey(auto& set, DeclaredKey& key, std::optional<HistoryKey>& history) {
  const auto period = std::make_shared<std::vector<std::string>>();
  const auto given = std::make_shared<HistoryKey>();
  set.List("--history", "FROM,TO", "Its rows are versions (SCD 2), with these periods", *period);
  set.Text("--current", "COL", "The column that marks the open version", given->current);
  set.Choice("--period-end", "Whether a version still holds at TO. Default: as the rows suggest",
             {"exclusive", "inclusive"}, given->inclusive_end, {false, true});
  set.RefuseWhen(
      [=] { return period->size() != 2 && (!period->empty() || *given != HistoryKey()); },
      "a history key needs the two columns of its periods", "give `--history FROM,TO`");
  set.Finally([period, given, &key, &history] {
    if (period->empty()) return;
    history = {
        std::exchange(key.columns, {}),       period->front(),     period->back(), given->current,
        std::exchange(key.allow_null, false), given->inclusive_end};
  });
}

struct AddKeysOptions {
  std::string table;
  DeclaredKey key;  ///< Without columns, only the others are added.
  std::vector<Reference> references;
  Resources resources;
  std::optional<bool> deletion_vectors;  ///< Set in the same commit. Default: as the table has it.
  std::vector<UniqueKey> unique_keys;
  std::optional<HistoryKey> history;

  void Define(auto& set) {
    DefineTableArgument(set, table);
    set.List("-k,--key", "COLS", "The columns or expressions of the primary key", key.columns);
    set.Flag("--allow-null", "Declare a unique key, which may hold NULL", key.allow_null);
    DefineHistoryKey(set, key, history);
    DefineUniqueKey(set, "The columns or expressions of one further unique key", unique_keys);
    DefineReferences(set, "A foreign key. May be repeated", references);
    DefineDeletionVectors(set, deletion_vectors);
    key.rule.Define(set);
  }
};

/// Proves the keys and then declares them, in one commit. A false one is kViolation.
KeysReport AddKeys(const AddKeysOptions& options);

KeysReport ShowKeys(const std::string& table, const Resources& resources = {});

/// If none is named, every declaration is dropped.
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
    DefineUniqueKey(set, "The further unique keys on these columns", unique_keys);
    set.Repeated("--references", "COLS", "The foreign key on these columns. May be repeated",
                 [&](const std::string& text) {
                   references.push_back(set.SplitNames(text.substr(0, text.find('='))));
                 });
    set.Repeated("--child", "TABLE",
                 "Stop looking in this table for rows that refer to it. May be repeated", children);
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
