#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "apply/cdc_declaration.h"
#include "apply/merge/batch.h"
#include "keys/computed_source.h"
#include "lakekey/cdc.h"

namespace lakekey::apply {

namespace debezium {
struct Ordering;
}

/// A source's rows as change events. Not movable, since its computed columns borrow its row sets.
struct Events {
  /// The batch's input also has the hidden state's columns; `given` lists only the table's.
  Batch batch;
  RowSet rows;     ///< The upserts and deletes to apply.
  RowSet deletes;  ///< May also hold rows that are not in `rows`.
  RowSet upserts;
  /// Ascending terms that break ties in the sequence, ahead of input position.
  std::vector<std::string> arrival;
  /// Of a change feed: the rows that left the source, whether or not they are among `rows`.
  RowSet removals;
  /// Of a feed of winners under a sequence of the data. See EventRole.
  RowSet retractions;
  RowSet replacements;
  /// For each column that some upserts lack, where that is not known to mean NULL, those upserts.
  std::map<std::string, RowSet> lacking;
  /// For each column, the upserts whose NULL there may stand for an unchanged large value.
  std::map<std::string, RowSet> doubtful;
  /// The columns of `doubtful` whose type in the source may have a placeholder after all.
  std::set<std::string> text_arrays;
  /// The upserts that need values of the key that their row had before.
  RowSet heirs;
  /// Set for Debezium's events, if the table keeps events.
  std::shared_ptr<debezium::Ordering> ordering;
  std::string delete_when;  ///< As given, or as recorded.

  io::Input as_read;  ///< Without the hidden columns.
  RowSet truncates;
  RowSet null_keys;
  RowSet null_sequences;
  std::int64_t count = 0;      ///< The number of events that were read.
  std::int64_t forgotten = 0;  ///< Those of them that are left out for a forgotten key.
};

/// What ReadEvents must know of a change feed.
struct FeedReading {
  /// Added to a sequence of versions, which started again when the source was replaced.
  std::int64_t version_offset = 0;
  /// It is WinnerChanges::feed, to which `--where` has been applied.
  bool has_winners = false;
};

bool IsFeedColumn(const std::string& name);
/// Whether a feed's commits order the events.
bool FollowsCommits(const CdcDeclaration& declaration);

/// Debezium's truncates have no row, so a batch of only those is given a key of NULLs.
io::Input WithKeyColumns(const Context& context, io::Input source, const CdcOptions& options,
                         const CdcDeclaration& declaration);

/// The terms of a source that give the sequence. The declaration learns them if it had none.
std::vector<keys::Term> SequenceTerms(const CdcOptions& options, const io::Input& source,
                                      CdcDeclaration& declaration);

/// The sequence, and then the effective time if there is one.
Rule EventOrder(const CdcDeclaration& declaration);

/// The source's columns that are not to be stored.
std::vector<std::string> UnstoredColumns(const CdcOptions& options,
                                         const CdcDeclaration& declaration,
                                         const io::Input& source);

/// Classifies a source's rows as upserts, deletes and truncates. `state` has the types of the
/// hidden columns. Unless `tolerate`, an event with a NULL key or sequence is refused.
std::unique_ptr<Events> ReadEvents(const Context& context, const CdcOptions& options,
                                   const CdcDeclaration& declaration, const io::Input& source,
                                   const table::Definition& table, const table::Definition& state,
                                   bool tolerate, const FeedReading& feed);

/// Deletes of the keys of some stored rows. `times` gives their sequence and effective time.
std::unique_ptr<Events> DeletesOf(const Context& context, const CdcDeclaration& declaration,
                                  const io::Input& table, RowSet rows,
                                  std::map<std::string, keys::Computed> times);

}  // namespace lakekey::apply
