#pragma once

// Small tables for the tests of the Delta layer.

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"
#include "delta/snapshot.h"
#include "table/table_source.h"
#include "table/transaction.h"

namespace lakekey::delta {

using Rows = std::vector<std::string>;
using Outcome = table::CommitResult::Outcome;

/// The folder of public tables written by other engines.
std::string PublicTables();
/// Whether to skip the tests that read them: nobody has named the folder, and it is not there.
bool LacksPublicTables();

/// `json` is a list of rows, each a list of values.
BatchPtr MakeRows(const SchemaPtr& schema, const std::string& json);
/// Each row as its values with spaces between.
Rows Show(const BatchPtr& batch);
/// The live rows, sorted. With no `columns`, all of the table's.
Rows ReadRows(const table::TableSource& source, std::vector<std::string> columns = {});

/// The kind and message of the Error that `action` throws, such as "not_found: there is no ...".
std::string Failure(const std::function<void()>& action);

/// A fresh folder for a table of (id long, zone string).
class TableTest : public testing::Test {
 public:
  TableTest();
  ~TableTest() override;

 protected:
  static SchemaPtr Schema();
  void Create(const std::string& rows, const table::Properties& properties = {},
              const std::vector<std::string>& partition_by = {});
  static void Write(table::Transaction& transaction, const std::string& rows);
  void Append(const std::string& rows);
  /// Deletes the live rows with these ids.
  void Delete(table::Transaction& transaction, const table::Snapshot& snapshot,
              const table::RowBitmap& ids, table::Change change = table::Change::kPlain) const;
  table::CommitResult Delete(const table::RowBitmap& ids);
  /// Commits these lines as another writer would.
  void CommitText(const std::string& lines) const;
  /// The same for a change of the definition.
  void Redefine(const std::function<void(Protocol&, Metadata&)>& change) const;

  /// As a new process would, with nothing cached.
  table::SnapshotPtr Open(const std::string& name, std::optional<Version> version = {}) const {
    return catalog::OpenTable(Context({.threads = context.threads()}), name, version);
  }
  table::SnapshotPtr Latest() const { return Open(path); }
  Rows Read(std::vector<std::string> columns = {}) const;
  /// The rows of the latest commit's change files.
  Rows Changes() const;
  /// Every file under the table, by relative name.
  std::vector<std::string> Files() const;

  const Context context{{.threads = 2}};
  const std::filesystem::path folder;
  std::string path = folder / "table";
};

}  // namespace lakekey::delta
