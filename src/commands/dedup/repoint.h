#pragma once

#include <memory>
#include <vector>

#include "apply/children.h"
#include "apply/winners.h"
#include "lakekey/report.h"
#include "table/transaction.h"

namespace lakekey::dedup {

/// `--repoint`: gives the rows that refer to a loser the values of its winner. The losers are still
/// there when it commits, so a row has a parent whenever the run is cut short.
class Repointing {
 public:
  /// Stages and checks every move before any is committed; a dry run only counts them. Moves within
  /// the parent go into `removal`, the transaction that deletes the losers.
  Repointing(const Context& context, const io::Input& parent, const RowSet& losers,
             const apply::Winners& winners, const std::vector<apply::Child>& children,
             table::Transaction& removal, bool dry_run);

  /// Commits to the other tables, one by one, and adds them to `moved`. False if a race is lost.
  bool Commit(std::vector<ChildReport>& moved, std::int64_t& bytes_written);
  /// The moves that Commit does not make: those within the parent, or in a dry run all.
  const std::vector<ChildReport>& uncommitted() const { return uncommitted_; }

 private:
  struct Staged {
    ChildReport report;
    std::unique_ptr<table::Transaction> transaction;
  };

  std::string parent_;
  std::vector<Staged> staged_;
  std::vector<ChildReport> uncommitted_;
};

}  // namespace lakekey::dedup
