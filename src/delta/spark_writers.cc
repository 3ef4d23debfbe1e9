#include "delta/spark_writers.h"

#include "base/error.h"
#include "delta/commit_series.h"
#include "storage/storage.h"

namespace lakekey::delta {
namespace {

bool Has(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

void RefuseSpark(const std::string& table, Version version, const std::string& engine,
                 std::string_view text) {
  // Before it named itself, Spark was alone in giving the one field without the other.
  const bool is_old_spark =
      engine.empty() && Has(text, "\"isBlindAppend\"") && !Has(text, "\"clientVersion\"");
  if (!Has(engine, "Spark") && !Has(engine, "Databricks") && !is_old_spark) return;
  throw Error(
      ErrorKind::kUsage,
      Str("{} wrote version {} of {}, and on S3 it can overwrite another writer's commit",
          is_old_spark ? "Spark" : engine, version, table),
      Msg("if it does not write to this table while lakekey does, add `--allow-spark-writers`"));
}

// Refuses a commit by Spark. Returns whether the commits before this one were checked already.
bool EndsSearch(const std::string& table, Version version, const std::string& text) {
  const auto info = ParseCommit(table, version, text).actions.info;
  if (info) RefuseSpark(table, version, info->engine, text);
  return info && info->tags.contains(kNoSparkTag);
}

}  // namespace

bool GuardsAgainstSpark(const Context& context, const std::string& table) {
  return !context.resources().allow_spark_writers && storage::IsRemote(table) &&
         storage::Canonical(table).starts_with("s3://");
}

void RequireNoSpark(const Snapshot& snapshot) {
  const std::string& table = snapshot.path();
  Version version = snapshot.number();
  try {
    if (EndsSearch(table, version, CommitSeries(*snapshot.log(), version, version).NextText()))
      return;
    for (CommitSeries earlier(*snapshot.log(), --version, 0); version >= 0; --version) {
      if (EndsSearch(table, version, earlier.NextText())) return;
    }
  } catch (const Error& error) {
    // The log has been cleaned up to here.
    if (error.kind() != ErrorKind::kNotFound) throw;
  }
}

void RequireNoSpark(const std::string& table, std::span<const table::Commit> commits) {
  for (const table::Commit& commit : commits)
    RefuseSpark(table, commit.version.number(), commit.writer, "");
}

}  // namespace lakekey::delta
