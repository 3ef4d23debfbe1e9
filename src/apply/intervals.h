#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "apply/cdc_declaration.h"
#include "keys/kernel.h"
#include "lakekey/check.h"

// The rule of an SCD 2 table. Each fault lies in one row or in two, so a rule that holds among some
// rows holds among any subset of them.
namespace lakekey::apply {

/// What the versions of a table's keys are like.
struct VersionCounts {
  std::int64_t keys = 0;
  std::int64_t open_keys = 0;  ///< Those with a version whose end is NULL or far away.
  std::int64_t null_key_rows = 0;
  /// The versions that are not empty and not the first of their key, and those of them that start
  /// where the one before ends, or at the next value after that.
  std::int64_t successors = 0;
  std::int64_t at_end = 0;
  std::int64_t after_end = 0;

  /// The keys with any fault, and with each kind.
  std::int64_t broken_keys = 0;
  std::int64_t overlapping = 0;
  std::int64_t open_twice = 0;
  std::int64_t backwards = 0;
  std::int64_t without_start = 0;  ///< A version without a start reaches into another.
  std::int64_t stale_flag = 0;     ///< A version that is not the last is marked as current.

  bool has_times = false;
  bool has_text = false;
  std::string cleared_flag;  ///< The flag of a version that is not current, in SQL.
};

struct VersionFindings {
  VersionCounts counts;
  std::vector<keys::KeyRows> worst;
  RowId first_null_key = 0;
};

/// Checks the versions among `rows`, apart from those with a NULL in their key. With `is_strict`,
/// as for cdc's own tables, NULL is a key like any other, and a version must have a start and a
/// length.
VersionFindings CheckVersions(const Context& context, const HistoryKey& key,
                              const types::RowSource& table, const RowSet& rows,
                              std::size_t examples, bool is_strict = false);

/// The history key of a table that cdc keeps as SCD 2.
HistoryKey HistoryKeyOf(const CdcDeclaration& declaration);

struct Overlaps {
  std::int64_t keys = 0;
  std::vector<keys::KeyRows> worst;
};

/// The keys that break the strict rule among some rows of such a table.
Overlaps FindOverlaps(const Context& context, const CdcDeclaration& declaration,
                      const types::RowSource& table, const RowSet& rows, std::size_t examples);

/// Whether the period is named as Databricks or dbt name it. Theirs exclude their end.
bool IsToolsPeriod(const HistoryKey& key);
/// Whether periods include their end, judging by counts that took them to exclude it.
bool SuggestsInclusiveEnds(const VersionCounts& counts);

}  // namespace lakekey::apply
