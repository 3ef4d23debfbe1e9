#include "apps/pipeline/stream_progress.h"

#include "apply/appends.h"
#include "apps/pipeline/definitions.h"
#include "apps/pipeline/full_refresh.h"
#include "base/error.h"
#include "catalog/catalog.h"

namespace lakekey::pipeline {
namespace {

Message RefreshHint(const Job& job) {
  return Msg("make {} anew with {}", job.target().label, RefreshFlags(job));
}

table::Progress OpenProgress(const Job& job, const DatasetState& state) {
  table::ProgressOptions options{
      .job = "lakekey.run",
      .ownership = table::Ownership::kAppended,
      .is_expected = state.has_progress,
      .adopt = job.workspace.options.adopt,
      .way_on = Msg("{}, or go on from the rows as they are with `--adopt`", RefreshHint(job)),
      .open = catalog::OpenTable};
  if (state.generation == job.workspace.run())
    return table::Progress::Anew(job.context, job.base, std::move(options));
  // A version that is only planned has no history.
  const std::string& path = job.target().path;
  return {job.context,
          job.workspace.IsPlanned(path) ? catalog::FindTable(job.context, path) : job.base,
          std::move(options)};
}

// Format version 1 knew a table by its path from the lake.
void MigrateTablePositions(table::Positions& positions, const std::string& scope) {
  const std::string old_scope = "v1." + scope;
  for (const auto& [name, id] : positions.List(old_scope)) {
    if (!name.ends_with(":id")) continue;
    const std::string source = name.substr(0, name.rfind(':'));
    if (const auto version = positions.Get(source + ":version")) {
      table::TableCursor::Import(
          positions, scope,
          {source.substr(old_scope.size()), id, *version, positions.Get(source + ":commit")});
    }
    for (const char* what : {":id", ":version", ":commit"}) positions.Erase(source + what);
  }
}

}  // namespace

std::vector<const Source*> TrackedSources(const Flow& flow) {
  std::vector<const Source*> sources;
  ForEachSource(flow.query, [&](const Source& source) {
    if (source.is_stream || (flow.once && source.name.view == nullptr)) sources.push_back(&source);
  });
  return sources;
}

StreamProgress::StreamProgress(const Job& job, DatasetState& state, Evaluator& evaluator)
    : job_(job), state_(state), evaluator_(evaluator), progress_(OpenProgress(job, state)) {}

std::string StreamProgress::NameOf(const Flow& flow, const std::string& what) const {
  return Str("{}.{}:{}", state_.generation, flow.name, what);
}

bool StreamProgress::IsDone(const Flow& flow) const {
  return flow.once && progress_.Get("v1." + NameOf(flow, "once"));
}

bool StreamProgress::Open(const Flow& flow, bool whole) {
  bool is_new = flow.once;
  if (flow.once) progress_.Set("v1." + NameOf(flow, "once"), 1);
  const std::string scope = NameOf(flow, "");
  MigrateTablePositions(progress_, scope);
  for (const Source* source : TrackedSources(flow)) {
    const std::string path = PathOf(*source, job_.workspace.options.lake);
    source->span.WithLocation([&] {
      const table::SnapshotPtr table = job_.workspace.Table(path);
      if (!table && source->name.is_defined) RefuseUndefined(source->name);
      if (table && !source->is_stream) return;
      is_new |= table ? OpenTable(scope, *source, path, table, whole)
                      : OpenFolder(flow, *source, path, whole || !source->is_stream);
    });
  }
  for (table::TableCursor& cursor : std::exchange(cursors_, {})) {
    // Commits that brought no rows must be passed before log clean-up takes them.
    if (cursor.HasMoved() || cursor.last() != cursor.source()->version()) progress_.SetDue();
    cursor.Advance(cursor.source()->version());
  }
  // The rows of files that are gone would drop out of a table that is computed from all of them.
  if (whole && state_.generation != job_.workspace.run() &&
      (is_new || state_.definition != DigestOf(job_, std::get<Create>(job_.step.statement->body))))
    RequireNoneMissing(job_, flow, FindMissingFiles(flow));
  return is_new;
}

bool StreamProgress::OpenTable(const std::string& scope, const Source& source,
                               const std::string& path, const table::SnapshotPtr& table,
                               bool whole) {
  const Context& context = job_.context;
  SourceRows opened{table->definition()->schema(),
                    [&context, table] { return TableRows(context, table); }};
  evaluator_.Provide(source, opened);
  if (job_.workspace.IsPlanned(path)) return true;

  // A flow may read one table twice, so its cursors advance only once all are open.
  table::TableCursor& cursor = cursors_.emplace_back(
      context, progress_, table,
      table::TableCursorOptions{.scope = scope, .reader = job_.workspace.options.lake});
  if (whole && !cursor.discontinuity().empty()) cursor.Restart();
  if (job_.workspace.options.adopt) cursor.Adopt();
  cursor.RequireContinuity(
      Msg("{}; or add `--adopt`, which keeps its rows and can add some of them again",
          RefreshHint(job_)));
  const auto last = cursor.last();
  if (!last || whole) return last != table->version();
  Rows added{opened.schema};
  try {
    added.input = {
        apply::OpenAppends(context, cursor.source(), *last, {.skip = source.skips_change_commits})
            .rows};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kNotFound) throw;
    throw Error(error.kind(), error.message(),
                Msg("{} from the rows that the source has now{}", RefreshHint(job_),
                    error.kind() == ErrorKind::kBadInput
                        ? ", or keep its rows and add WITH (SKIPCHANGECOMMITS) to the stream"
                        : ""));
  }
  evaluator_.Provide(source, {added.schema, [added] { return added; }});
  return added.source().size() > 0;
}

void StreamProgress::Commit(table::Transaction& transaction) const {
  if (job_.workspace.is_planning()) return;
  for (const apply::IngestedFiles* files : files_) files->RecordIn(progress_);
  progress_.Record(transaction);
}

table::CommitResult StreamProgress::Renew() const {
  return job_.workspace.is_planning() ? job_.Unchanged() : progress_.Renew();
}

}  // namespace lakekey::pipeline
