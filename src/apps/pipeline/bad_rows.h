#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "apps/pipeline/rows.h"
#include "apps/pipeline/workspace.h"
#include "types/rejects.h"

namespace lakekey::query {
class Engine;
}

namespace lakekey::pipeline {

/// The records and rows that one attempt at a dataset cannot parse, compute or store. With
/// `--quarantine` they go there, and the rest goes on.
class BadRows {
 public:
  BadRows(const Job& job, const Create& create);

  types::RejectCollector& collector() { return collector_; }
  /// Whether the dataset takes each record of the source once: a stream, or the files of a
  /// materialized view or of a ONCE flow. A bad record of any other source is an error.
  bool Covers(const Source& source) const { return sources_.contains(&source); }
  /// The rows of a covered source that are not rejected. They are opened once.
  Rows Open(const Source& source, const std::function<Rows()>& open);
  /// Lets the steps that follow reject these rows, which are a query's result.
  void Watch(const Rows& rows) { collector_.Watch(rows.input.rows); }

  /// RejectCollector::Run, with the counts of expectations from the last attempt only.
  void Run(const std::function<void()>& step);
  /// After `sql` has failed in `session`: rejects the rows of `tables` on which it fails alone.
  /// `reads_others` says that it has further tables or views.
  void RejectRowsThatFail(query::Engine& session, const std::string& sql,
                          const std::map<std::string, Rows>& tables, bool reads_others);
  /// Rejects the dropped rows that could not be stored with their columns.
  void CheckDropped(const apply::RejectedRows& dropped) const;
  /// pipeline::Write, which rejects the rows that break a constraint.
  std::int64_t Write(const Rows& rows, table::Transaction& transaction) const;
  /// Rejects the rows that would break a further unique key if they were appended to `table`.
  void RejectClashes(const Rows& rows, const table::SnapshotPtr& table) const;

  /// All that goes to the quarantine. Gives the step's report the count.
  apply::RejectedRows Beside(apply::RejectedRows dropped) const;

 private:
  const Job& job_;
  types::RejectCollector collector_;
  std::set<const Source*> sources_;
  std::map<const Source*, Rows> opened_;
};

}  // namespace lakekey::pipeline
