#include "apps/pipeline/full_refresh.h"

#include <algorithm>
#include <optional>

#include "apps/pipeline/dataset_state.h"
#include "apps/pipeline/queries.h"
#include "apps/pipeline/stream_progress.h"
#include "base/error.h"
#include "base/text.h"

namespace lakekey::pipeline {
namespace {

constexpr const char* kResetProperty = "pipelines.reset.allowed";

bool MayReset(const Job& job, const Create& create) {
  std::string allowed = job.Table().Property(kResetProperty).value_or("true");
  for (const auto& [name, value] : create.properties) {
    if (name == kResetProperty) allowed = value;
  }
  return create.kind != Create::Kind::kStreamingTable || Lower(allowed) != "false";
}

// The flows that may have fed the dataset. A materialized view may have been a streaming table.
std::vector<Flow> FlowsOf(const Create& create, const DatasetState& state) {
  if (!create.query || state.file_columns.empty()) return create.flows;
  return {Flow{.target = create.target, .once = true, .query = *create.query}};
}

void RequireAllInput(const Job& job, const Create& create) {
  std::optional<DatasetState> state = ReadState(job.base);
  if (!state || job.CountRows() == 0) return;
  const auto reads_files = [&](const Source* source) {
    return !job.workspace.Table(PathOf(*source, job.workspace.options.lake));
  };
  Evaluator evaluator(job);
  for (const Flow& flow : FlowsOf(create, *state)) {
    if (std::ranges::none_of(TrackedSources(flow), reads_files)) continue;
    table::MissingFiles missing;
    try {
      missing = StreamProgress(job, *state, evaluator).FindMissingFiles(flow);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict) throw;
      flow.query.span.Fail(
          Str("a full refresh cannot tell whether all files that {} has read are still there: {}",
              create.target.label, error.what()),
          Msg("if they are, add `--force`"), error.kind());
    }
    RequireNoneMissing(job, flow, missing);
  }
}

// The streams of a table that go on from an offset in a table that this run replaces.
std::vector<const Source*> StreamsOfRefreshed(const Workspace& workspace, const Create& create) {
  std::vector<const Source*> streams;
  for (const Flow& flow : create.flows) {
    if (flow.once || IsWhole(flow)) continue;
    for (const Source& source : flow.query.sources) {
      if (source.is_stream && workspace.refreshed.contains(source.name.path))
        streams.push_back(&source);
    }
  }
  return streams;
}

}  // namespace

Message RefreshFlags(const Job& job) {
  return Msg("`--full-refresh --select {}`", ShellWord(job.target().label));
}

void RequireNoneMissing(const Job& job, const Flow& flow, const table::MissingFiles& missing) {
  if (missing.count == 0) return;
  flow.query.span.Fail(
      Str("{} would lose the rows of {} that it has read, and that {} gone or replaced{}",
          job.target().label, Counted(missing.count, "file"), missing.count == 1 ? "is" : "are",
          missing.example.empty() ? "" : ", such as " + missing.example),
      Msg("put the files back; or give up those rows with {} `--force`", RefreshFlags(job)),
      ErrorKind::kConflict);
}

bool StartRefresh(const Job& job, const Create& create) {
  Workspace& workspace = job.workspace;
  if (!workspace.options.full_refresh || !create.IsDataset() || !job.base) return false;
  const std::string& label = create.target.label;
  if (MayReset(job, create)) {
    if (!workspace.options.force) RequireAllInput(job, create);
    if (job.CountRows() > 0) workspace.refreshed.insert(create.target.path);
    return true;
  }
  for (const Source* source : StreamsOfRefreshed(workspace, create)) {
    if (source->skips_change_commits) continue;
    source->span.Fail(
        Str("{} keeps its rows, since {} is false, and could not follow {} after a full refresh",
            label, kResetProperty, source->name.label),
        Msg("leave {} out with `--select`, or add WITH (SKIPCHANGECOMMITS) to this stream",
            source->name.label),
        ErrorKind::kConflict);
  }
  workspace.Warn(create.target.span,
                 Str("{} keeps its rows, since {} is false", label, kResetProperty));
  return false;
}

void WarnOfUnselectedStreams(Workspace& workspace, const std::vector<Step>& all_steps) {
  for (const Step& step : all_steps) {
    const auto* create = std::get_if<Create>(&step.statement->body);
    if (create == nullptr || workspace.IsPlanned(create->target.path)) continue;
    for (const Source* source : StreamsOfRefreshed(workspace, *create)) {
      if (!workspace.Table(create->target.path)) break;
      workspace.Warn(
          source->span,
          Str("{} is not selected, and {} until it is refreshed too", create->target.label,
              source->skips_change_commits
                  ? Str("skips the rows that this refresh writes to {}", source->name.label)
                  : Str("cannot follow {}", source->name.label)));
    }
  }
}

}  // namespace lakekey::pipeline
