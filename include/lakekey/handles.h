#pragma once

// Handles, for a program that uses a table or a lake more than once. A method is the function of
// the same name, and differs only in its cost: the handle keeps the snapshots and the key index's
// footers that its calls have read, and a later call reads only what is new.
//
// Freshness: every call acts on the latest version, whoever has changed or replaced the table.
// Threads: calls may run side by side on one handle. Writers then race as processes do.
// Ownership: copies of a handle share what it keeps, until the last is destroyed. A handle holds no
// lock on a table. A forked child must neither use nor destroy its parent's handles.
// Failure: a method throws the function's Error, and the handle stays usable.
//
// In the options of a method, leave out the path that the handle stands for; any other path is
// kUsage. Each member of their `resources` that is left at its default takes the handle's value.

#include <cstdint>
#include <optional>
#include <string>

#include "lakekey/audit.h"
#include "lakekey/cat.h"
#include "lakekey/cdc.h"
#include "lakekey/check.h"
#include "lakekey/dedup.h"
#include "lakekey/delete.h"
#include "lakekey/diff.h"
#include "lakekey/forget.h"
#include "lakekey/get.h"
#include "lakekey/key.h"
#include "lakekey/merge.h"
#include "lakekey/profile.h"
#include "lakekey/run.h"
#include "lakekey/sql.h"
#include "lakekey/stream.h"
#include "lakekey/sync.h"
#include "lakekey/table.h"

namespace lakekey {

/// One table, which need not exist until Merge or Cdc makes it.
class Table {
 public:
  /// `name` is a folder, a URL or a name in a catalog. This reads nothing.
  explicit Table(const std::string& name, Resources resources = {});

  /// A relative path is made absolute, so a later change of the working directory does not matter.
  const std::string& name() const { return name_; }
  /// The latest version, or nothing if there is no table.
  std::optional<std::int64_t> version() const;
  /// Reads the new commits now, so that the next call need not. kNotFound if there is no table.
  void Refresh() const;

  // The table is the `source` of these,
  CheckReport Check(CheckOptions options = {}) const;
  DedupReport Dedup(DedupOptions options) const;
  CatReport Cat(CatOptions options) const;
  DiffReport Diff(DiffOptions options) const;
  ProfileReport Profile(ProfileOptions options = {}) const;
  StreamReport Stream(StreamOptions options) const;
  SyncReport Sync(SyncOptions options) const;
  VerifySyncReport VerifySync(SyncOptions options) const;

  // and the `table` of these.
  GetReport Get(GetOptions options) const;
  MergeReport Merge(MergeOptions options) const;
  CdcReport Cdc(CdcOptions options) const;
  DeleteReport Delete(DeleteOptions options) const;
  ForgetReport Forget(ForgetOptions options) const;
  KeysReport AddKeys(AddKeysOptions options) const;
  KeysReport ShowKeys() const;
  KeysReport DropKeys(DropKeysOptions options = {}) const;
  ExportKeysReport ExportKeys(ExportKeysOptions options = {}) const;
  TableReport Describe(DescribeOptions options = {}) const;
  HistoryReport History(HistoryOptions options = {}) const;
  AlterReport Alter(AlterOptions options) const;
  RestoreReport Restore(RestoreOptions options) const;
  CompactReport Compact(CompactOptions options = {}) const;
  VacuumReport Vacuum(VacuumOptions options = {}) const;
  RegisterReport Register(RegisterOptions options) const;

 private:
  std::string name_;
  Resources resources_;
};

/// One lake. Between queries a session also keeps DuckDB, and what the join guard has proven of
/// tables that have not changed. The views, `tables` and options of one call never reach the next.
class Session {
 public:
  /// This reads nothing. Of a lake that is `confined` or has `only`, Sql is the one method allowed.
  explicit Session(LakeOptions lake = {}, Resources resources = {});

  /// Its path is absolute, as a Table's name is.
  const LakeOptions& lake() const { return lake_; }
  /// The table that has this name in SQL, or would. It shares what the session keeps.
  lakekey::Table Table(const std::string& name) const;

  /// Of `options.lake`, only `text` may be set. It then replaces the session's.
  SqlReport Sql(SqlOptions options) const;
  RunReport Run(RunOptions options) const;
  AuditReport Audit(AuditOptions options = {}) const;

 private:
  LakeOptions lake_;
  Resources resources_;
};

}  // namespace lakekey
