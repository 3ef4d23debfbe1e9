#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/context.h"
#include "delta/actions.h"
#include "delta/schema.h"

namespace lakekey::format {
class ParquetReader;
}

namespace lakekey::delta {

class Snapshot;

inline constexpr const char* kSidecarFolder = "_sidecars";
/// Starts the name of a sidecar of lakekey's that holds no removes.
inline constexpr const char* kAddsSidecarPrefix = "lakekey-adds-";

/// A checkpoint of any kind. Its file actions are read only on request, since few callers need
/// the removes and the adds need the schema.
class CheckpointReader {
 public:
  CheckpointReader(std::string table, Version version, std::vector<std::string> paths);

  /// The protocol and the metadata, which are both present, with application versions and domains.
  const Actions& state() const { return state_; }
  std::vector<table::FilePtr> ReadAdds(const std::vector<table::Field>& columns) const;
  std::vector<RemoveFile> ReadRemoves() const;

 private:
  template <typename Visit>
  void ForEachFileAction(const std::string& kind, const Visit& visit) const;

  std::string table_;
  std::vector<std::string> parquet_paths_;
  std::shared_ptr<format::ParquetReader> first_;  // Most checkpoints are this one file.
  Actions state_;
};

/// Writes the checkpoint of a snapshot, of the kind that its properties ask for, and points
/// _last_checkpoint at it. Returns false if another writer has made that one or a later one.
bool WriteCheckpoint(const Context& context, const Snapshot& snapshot);
/// Writes one without tombstones, also over another writer's, and returns its path.
std::string ReplaceCheckpoint(const Context& context, const Snapshot& snapshot);

/// For a version that is committed and published. Writes its checkpoint if it is to have one, and
/// then cleans up the log. A failure only warns.
void CheckpointIfDue(const Context& context, const Snapshot& snapshot) noexcept;

}  // namespace lakekey::delta
