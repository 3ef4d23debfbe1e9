#pragma once

#include <list>
#include <string>

#include "apply/ingested_files.h"
#include "apps/pipeline/dataset_state.h"
#include "apps/pipeline/evaluator.h"
#include "table/cursor/progress.h"
#include "table/cursor/table_cursor.h"

namespace lakekey::pipeline {

/// Opens the rows of a table's streams that it has not ingested, and commits the new offsets.
class StreamProgress {
 public:
  /// The columns of streams of files are kept in `state`.
  StreamProgress(const Job& job, DatasetState& state, Evaluator& evaluator);

  /// Gives the evaluator the new rows of each stream of a flow, or all of them if `whole`. Returns
  /// whether anything is new, or may be once the steps before have run.
  bool Open(const Flow& flow, bool whole);
  /// Whether a ONCE flow has already run.
  bool IsDone(const Flow& flow) const;
  void Commit(table::Transaction& transaction) const;
  /// In the place of that, if nothing is new.
  table::CommitResult Renew() const;

 private:
  std::string NameOf(const Flow& flow, const std::string& what) const;
  bool OpenTable(const std::string& scope, const Source& source, const std::string& path,
                 const table::SnapshotPtr& table, bool whole);
  bool OpenFolder(const std::string& name, const Source& source, const std::string& path,
                  bool whole);
  Files FindFiles(const std::string& name, const Source& source, const std::string& path,
                  bool whole);

  const Job& job_;
  DatasetState& state_;
  Evaluator& evaluator_;
  table::Progress progress_;
  std::list<table::TableCursor> cursors_;  // Of the flow that is being opened.
};

}  // namespace lakekey::pipeline
