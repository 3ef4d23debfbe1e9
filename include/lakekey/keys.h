#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakekey/options.h"

namespace lakekey {

/// The parts of one key, each as `cat` prints it in CSV, or NULL.
using KeyTuple = std::vector<std::optional<std::string>>;

/// KEYS: the keys that a command acts on. Set one of `values`, `tuples` and `source`.
struct Keys {
  /// As a shell gives them: a key of one part as it is, and a composite key as one CSV record.
  std::vector<std::string> values;
  std::optional<std::vector<KeyTuple>> tuples;  ///< It may be empty.
  Source source;                                ///< Rows that have the key's columns.
  /// The columns or expressions that the values are of. Default: the table's declared key.
  std::vector<std::string> key;
  std::optional<NullKeys> null_keys;  ///< Default: kKeep, so a key with a NULL matches no row.

  void Define(auto& set) {
    set.KeysArgument("One argument for each key. A composite key is one CSV record", *this);
    set.Path("--keys", "SOURCE", "Read the keys from a table or file, or - for stdin", source.path)
        .ShellOnly();
    set.List("-k,--key", "COLS", "The columns that the keys are of. Default: the declared key",
             key);
    set.Choice("--null-keys", "A NULL equals NULL, matches no row (default), or is refused",
               {"group", "keep", "reject"}, null_keys);
  }
  /// How `source` is read. It starts a section of the help.
  void DefineInput(auto& set) {
    set.Section("Input");
    source.DefineFormat(set);
  }
};

}  // namespace lakekey
