// The step in which formats and catalogs differ most: making staged files a version.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>

#include "lakekey/error.h"
#include "table/snapshot.h"

namespace lakekey::table {

/// What the table's history says of a commit.
struct Operation {
  std::string name;
  Properties parameters;
  std::map<std::string, std::int64_t> metrics;  ///< Counts of files and bytes are added to these.
  /// The rows were not chosen by looking at the table, so no rival's rows can make them wrong.
  bool blind_append = false;
};

/// A transaction's changes, ready to be committed on its base or on a later version.
struct Proposal {
  std::string transaction_id;
  Snapshot::Since read_version;
  DefinitionPtr definition;
  FileChanges files;
  std::map<std::string, std::int64_t> app_versions;
  Operation operation;
  std::int64_t staged_ms = 0;         ///< When its files count as written and removed.
  std::int64_t deletion_vectors = 0;  ///< The files that stay, and only gain deleted rows.
  bool lost_row_ids = false;          ///< An updated row came without its id.
  /// Any rival's change of files makes it wrong, as it does an overwrite.
  bool covers_every_file = false;
  SnapshotPtr restored;  ///< The version whose files it goes back to.
  /// Its files' new deletes hold all that the equality deletes of `read_version` remove.
  bool drops_equality_deletes = false;
  bool pins_base = false;  ///< See Transaction::PinBase.
};

struct Committed {
  SnapshotPtr snapshot;
  std::int64_t bytes = 0;  ///< Of the metadata that was written.
};

/// A rival committed on that base first.
struct LostRace {};

/// The reply was lost. The commit may have landed, or may still land.
struct InDoubt {
  Committed if_landed;  ///< Without a snapshot if seeing the commit does not end the doubt.
  Error error;          ///< A kInDoubt, which says how a person can find out.
};

using CommitOutcome = std::variant<Committed, LostRace, InDoubt>;

/// Makes the proposal of one transaction visible, by writing a file or by asking a server.
/// A `base` is null for a table yet to be made.
class Committer {
 public:
  virtual ~Committer() = default;

  /// Waits for any checks that began with the committer. No file is written before this returns.
  virtual void AwaitChecks() {}
  /// The version that TryCommit would make, under the same id. It writes nothing.
  virtual SnapshotPtr Preview(const SnapshotPtr& base, const Proposal& proposal) const = 0;
  /// What has followed `base`. After null: no commits if there is still no table, or else unknown.
  virtual NewCommits Reload(const SnapshotPtr& base) = 0;
  /// Commits right after `base`, or not at all. It throws only if nothing can have landed.
  virtual CommitOutcome TryCommit(const SnapshotPtr& base, const Proposal& proposal) = 0;
};

}  // namespace lakekey::table
