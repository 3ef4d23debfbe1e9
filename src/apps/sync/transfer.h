#pragma once

#include <cstdint>
#include <string>

#include "apps/sync/plan.h"
#include "apps/sync/target.h"

namespace lakekey::sync {

/// Copies rows to the server, which upserts, deletes or compares them. Everything runs in the
/// caller's transaction, as do the temporary tables. The constructor's arguments must outlive it.
class Transfer {
 public:
  struct Applied {
    std::int64_t inserted = 0;
    std::int64_t updated = 0;
    std::int64_t deleted = 0;
  };

  Transfer(const Context& context, Target& target, const Plan& plan);

  /// Bulk-loads the table itself, which this transaction must have created or truncated.
  void Load(const types::RowSource& source, const RowSet& rows);

  /// Stages rows to upsert.
  void StageRows(const types::RowSource& source, const RowSet& rows);
  /// Stages rows whose keys are to be deleted.
  void StageRemovals(const types::RowSource& source, const RowSet& rows);
  /// Treats the staged rows as the table's whole content, and leaves only the difference staged.
  void Compare();
  /// After Compare: fills in the report's counts and examples.
  void DescribeDifference(VerifySyncReport& report);
  /// Applies the staged deletes and upserts. A row that is unchanged is not written.
  Applied Apply();

 private:
  using Columns = std::vector<std::size_t>;  // Positions in the plan.

  void Send(const std::string& copy, const types::RowSource& source, const RowSet& rows,
            const Columns& columns);
  void Stage(const std::string& table, const types::RowSource& source, const RowSet& rows,
             const Columns& columns);
  std::string List(const Columns& columns, const char* pattern, const char* separator = ", ") const;

  const Context& context_;
  Target& target_;
  const Plan& plan_;
  Columns all_;
  Columns key_;
  std::string
      same_key_;  // The join condition between the table, as t, and a staged relation, as s.
  std::string differs_;
  // SQL relations, or empty. Their columns are named by position: c0, c1 and so on.
  std::string rows_;
  std::string removals_;
};

}  // namespace lakekey::sync
