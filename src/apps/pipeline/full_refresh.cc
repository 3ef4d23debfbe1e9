#include "apps/pipeline/full_refresh.h"

#include "apps/pipeline/dataset_state.h"
#include "apps/pipeline/queries.h"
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

bool StartRefresh(const Job& job, const Create& create) {
  Workspace& workspace = job.workspace;
  if (!workspace.options.full_refresh || !create.IsDataset() || !job.base) return false;
  const std::string& label = create.target.label;
  if (MayReset(job, create)) {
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
