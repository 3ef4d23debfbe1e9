#pragma once

#include <cstdint>
#include <string>

#include "apps/sync/plan.h"
#include "apps/sync/target.h"

namespace lakekey::sync {

/// Sends rows to the server, and has it apply or compare them. All of it runs in the caller's
/// transaction, and its temporary tables end with that. It borrows its arguments.
class Transfer {
 public:
  struct Applied {
    std::int64_t inserted = 0;
    std::int64_t updated = 0;
    std::int64_t deleted = 0;
  };

  Transfer(const Context& context, Target& target, const Plan& plan)
      : context_(context), target_(target), plan_(plan) {}

  /// Into the table itself, which this transaction has created or truncated.
  void Load(const types::RowSource& source, const RowSet& rows);

  /// Rows that the table should have.
  void StageRows(const types::RowSource& source, const RowSet& rows);
  /// Rows whose keys it should not have.
  void StageRemovals(const types::RowSource& source, const RowSet& rows);
  /// Takes the staged rows for all that the table should have. What stays staged is the difference.
  void Compare();
  /// After Compare: fills in the report's counts and examples.
  void DescribeDifference(VerifySyncReport& report);
  /// A row that the table has already is not written.
  Applied Apply();

 private:
  void Send(const std::string& copy, const types::RowSource& source, const RowSet& rows,
            const std::vector<std::size_t>& columns);
  void Stage(const std::string& table, const types::RowSource& source, const RowSet& rows,
             const std::vector<std::size_t>& columns);
  std::vector<std::size_t> All() const;
  std::vector<std::size_t> Key() const;
  std::string List(const std::vector<std::size_t>& columns, const char* pattern,
                   const char* separator = ", ") const;
  std::string SameKey() const;
  std::string Differs() const;

  const Context& context_;
  Target& target_;
  const Plan& plan_;
  // Relations, or empty. Their columns are named by position: c0, c1 and so on.
  std::string rows_;
  std::string removals_;
};

}  // namespace lakekey::sync
