#include "delta/log_integrity.h"

#include <algorithm>
#include <initializer_list>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "types/text/json_object.h"

namespace lakekey::delta {
namespace {

constexpr const char* kActionCountTag = "lakekey.v1.actions";

std::int64_t CountActions(const Actions& actions) {
  return std::ranges::count(
             std::initializer_list<bool>{actions.info.has_value(), actions.protocol.has_value(),
                                         actions.metadata.has_value()},
             true) +
         std::ssize(actions.app_versions) + std::ssize(actions.domains) + std::ssize(actions.adds) +
         std::ssize(actions.removes) + std::ssize(actions.change_files);
}

// The first of these that is there, or 0.
std::int64_t RecordedCount(const table::Properties& counts,
                           std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto found = counts.find(name); found != counts.end())
      return ParseInteger(found->second).value_or(0);
  }
  return 0;
}

// Databricks may change a commit's actions after it has counted them. It writes .crc files.
bool HasExactMetrics(const CommitInfo& info) {
  return info.engine.starts_with("Apache-Spark/") || info.engine.starts_with("delta-rs") ||
         info.engine.starts_with("lakekey");
}

// Spark counts empty files among those that it wrote, and leaves them out of the commit.
bool LacksWrittenRows(const Actions& actions, const table::Properties& metrics) {
  std::int64_t unseen = RecordedCount(metrics, {"numOutputRows"});
  for (const AddFilePtr& file : actions.adds) {
    unseen -= std::min(unseen, file->RecordedRows().value_or(unseen));
  }
  return unseen > 0 && actions.change_files.empty();
}

}  // namespace

void RecordActionCount(Actions& actions) {
  actions.info->tags[kActionCountTag] = std::to_string(CountActions(actions));
}

void RequireWholeCommit(const Actions& actions, const std::string& path) {
  if (!actions.info) return;
  const auto require = [&](std::int64_t found, std::int64_t recorded, const char* noun) {
    if (found >= recorded) return;
    table::ThrowDamaged(path, Str("it is cut short: it has {}, and its commitInfo says {}",
                                  Counted(found, noun), recorded));
  };
  require(CountActions(actions), RecordedCount(actions.info->tags, {kActionCountTag}), "action");
  if (!HasExactMetrics(*actions.info)) return;
  const table::Properties& metrics = actions.info->metrics;
  const std::int64_t added = std::ssize(actions.adds) + std::ssize(actions.change_files);
  const std::int64_t written = RecordedCount(metrics, {"numFiles"});
  if (added < written && LacksWrittenRows(actions, metrics)) require(added, written, "added file");
  if (actions.info->operation != "STREAMING UPDATE" || LacksWrittenRows(actions, metrics)) {
    require(
        added,
        RecordedCount(metrics, {"numAddedFiles", "numTargetFilesAdded", "numFilesAdded",
                                "num_added_files", "num_target_files_added", "numRestoredFile"}),
        "added file");
  }
  require(
      std::ssize(actions.removes),
      RecordedCount(metrics, {"numRemovedFiles", "numTargetFilesRemoved", "numFilesRemoved",
                              "num_removed_files", "num_target_files_removed", "numRemovedFile"}),
      "removed file");
  require(std::ssize(actions.change_files),
          RecordedCount(metrics, {"numAddedChangeFiles", "numTargetChangeFilesAdded"}),
          "change file");
  require(std::ssize(actions.adds) + std::ssize(actions.removes),
          RecordedCount(metrics, {"numDeletionVectorsAdded", "numTargetDeletionVectorsAdded"}),
          "changed file");
}

void RequireMatchesChecksum(const Snapshot& snapshot, std::string_view checksum) {
  const std::string file = Str("{:020}.crc", snapshot.number());
  const auto fail = [&](const std::string& difference) {
    table::ThrowDamaged(
        LogPath(snapshot.path(), ""),
        Str("a commit up to version {} is cut short or altered, since {} records {}",
            snapshot.number(), file, difference));
  };
  std::int64_t deleted_rows = 0;
  for (const table::FilePtr& added : snapshot.files()) deleted_rows += added->DeletedRows();
  for (const types::JsonMember& member : types::JsonMembers(checksum)) {
    const auto require = [&](const char* name, std::int64_t found, const char* noun) {
      const auto recorded = member.name == name ? ParseInteger(member.text) : std::nullopt;
      if (recorded && *recorded != found)
        fail(Str("{}, and the commits give {}", Counted(*recorded, noun), found));
    };
    require("numFiles", std::ssize(snapshot.files()), "file");
    require("numDeletedRecordsOpt", deleted_rows, "deleted row");
    if (member.name != "metadata") continue;
    for (const types::JsonMember& part : types::JsonMembers(member.text)) {
      if (part.name == "schemaString" &&
          part.text != AsDelta(*snapshot.definition()).metadata().schema_json)
        fail("another schema");
    }
  }
}

}  // namespace lakekey::delta
