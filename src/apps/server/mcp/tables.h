#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/warning_recorder.h"
#include "io/input.h"
#include "lakekey/key.h"
#include "lakekey/mcp.h"
#include "query/lake.h"
#include "query/redactor.h"
#include "sql/duckdb/duckdb.h"

namespace lakekey::mcp {

/// What an assistant may see of a table. Declarations that name anything else are left out.
struct Table {
  query::LakeEntry entry;
  std::string name;  ///< As in SQL.
  io::Input input;   ///< If columns are hidden, it has no snapshot and no file names.
  Format format = Format::kParquet;
  std::optional<std::int64_t> version;
  std::optional<DeclaredKey> key;
  std::vector<Reference> references;  ///< Each parent is a table's name.
  bool hides_declarations = false;
  std::vector<UniqueKey> unique_keys;    ///< With the table's own key, if that has expressions.
  std::optional<HistoryKey> history;     ///< If it is declared.
  std::vector<std::string> history_key;  ///< Of an SCD 2 table.

  const std::vector<std::string>& columns() const { return input.rows->column_names(); }
};

/// The tools' only access to the lake. The options must outlive it.
class Tables {
 public:
  explicit Tables(const McpOptions& options);

  const McpOptions& options() const { return options_; }
  const Context& context() const { return recorder_.context(); }
  const query::Lake& lake() const { return lake_; }
  const query::Redactor& redactor() const { return redactor_; }

  /// The warnings of context(), redacted and cut to a share of the answer's bytes. The guard's
  /// warnings come first, and need no redaction.
  std::vector<std::string> Warnings(const std::vector<std::string>& of_guard = {}) const;

  /// A name as the dialect of queries writes it.
  std::string Spell(const query::TableName& name) const;

  Table Open(const query::LakeEntry& entry) const;
  /// Throws kNotFound alike for a table that is hidden and one that is not there.
  Table Open(const std::string& name) const;

  /// Uses earlier proofs and stores none. The options name no source, and parents as tables.
  CheckReport Check(const Table& table, CheckOptions options) const;

 private:
  void AdoptDeclarations(const table::Definition& definition, Table& table) const;

  const McpOptions& options_;
  Context caller_;
  WarningRecorder recorder_;
  query::Lake lake_;
  query::Redactor redactor_;
  mutable sql::Connection connection_;
};

}  // namespace lakekey::mcp
