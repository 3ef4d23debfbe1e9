#include "apps/pipeline/stream_progress.h"

#include <arrow/type.h>

#include <filesystem>

#include "apply/cdc/pending_events.h"
#include "apply/ingested_files.h"
#include "base/error.h"
#include "catalog/column_types.h"
#include "storage/storage.h"

namespace lakekey::pipeline {
namespace {

Message RefreshHint() {
  return Msg("run with `--full-refresh`, or read the source into a MATERIALIZED VIEW instead");
}

// A name that is the same for every spelling of a path, also after the lake and its input move.
std::string StableName(const std::string& path, const std::string& lake) {
  if (storage::IsRemote(path) || storage::IsRemote(lake)) return storage::Canonical(path);
  const auto place = (std::filesystem::path(storage::Canonical(path)) / "").parent_path();
  return place.lexically_relative(storage::Canonical(lake));
}

}  // namespace

std::string StreamProgress::NameOf(const Flow& flow, const std::string& what) const {
  return Str("{}.{}:{}", state_.generation, flow.name, what);
}

bool StreamProgress::IsDone(const Flow& flow) const {
  return flow.once && ReadNumber(job_.base, NameOf(flow, "once"));
}

bool StreamProgress::Open(const Flow& flow, bool whole) {
  bool is_new = flow.once;
  if (flow.once) versions_[NameOf(flow, "once")] = 1;
  const std::string& lake = job_.workspace.options.lake;
  for (const Source& source : flow.query.sources) {
    if (!source.is_stream) continue;
    const std::string path = PathOf(source, lake);
    source.span.WithLocation([&] {
      const table::SnapshotPtr table = job_.workspace.Table(path);
      if (!table && source.name.is_defined) RefuseUndefined(source.name);
      is_new |= table ? OpenTable(NameOf(flow, StableName(path, lake)), source, path, table, whole)
                      : OpenFolder(NameOf(flow, ""), source, path, whole);
    });
  }
  return is_new;
}

bool StreamProgress::OpenTable(const std::string& name, const Source& source,
                               const std::string& path, const table::SnapshotPtr& table,
                               bool whole) {
  const Context& context = job_.context;
  SourceRows opened{table->definition()->schema(),
                    [&context, table] { return TableRows(context, table); }};
  evaluator_.Provide(source, opened);
  if (job_.workspace.IsPlanned(path)) return true;

  const std::int64_t id = Digest(table->definition()->id());
  versions_[name + ":id"] = id;
  versions_[name + ":version"] = table->version().number();
  versions_[name + ":commit"] = table->Fingerprint(table->version()).value_or(-1);
  const auto last = ReadNumber(job_.base, name + ":version");
  if (!last) return true;
  if (whole) return last != table->version().number() || ReadNumber(job_.base, name + ":id") != id;
  const table::SnapshotId ingested(*last);
  const auto then = ReadNumber(job_.base, name + ":commit");
  if (ReadNumber(job_.base, name + ":id") != id || !table->Includes(ingested) ||
      (then && table->Fingerprint(ingested).value_or(*then) != *then)) {
    throw Error(
        ErrorKind::kConflict,
        Str("{} has been replaced since {} took its version {}", path, job_.target().label, *last),
        RefreshHint());
  }
  Rows added{opened.schema};
  try {
    added.input = {apply::OpenAppends(context, table, ingested).rows};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput && error.kind() != ErrorKind::kNotFound) throw;
    throw Error(error.kind(), error.message(), RefreshHint());
  }
  evaluator_.Provide(source, {added.schema, [added] { return added; }});
  return added.source().size() > 0;
}

Files StreamProgress::FindFiles(const std::string& name, const Source& source,
                                const std::string& path, bool whole) {
  const std::string& lake = job_.workspace.options.lake;
  SchemaPtr known;
  if (const auto json = state_.file_columns.find(StableName(path, lake));
      json != state_.file_columns.end() && !whole) {
    known = catalog::DecodeColumns(json->second, kStateProperty);
  }
  apply::IngestedFiles ingested(job_.base, "run." + name);
  Files files = OpenFiles(
      job_.context, source, path, known, [&](const std::string& file, const storage::Entry& entry) {
        const std::string stable = StableName(file, lake);
        if (whole || !ingested.Contains(stable) || IsOn(source, "allowoverwrites", false))
          return ingested.AddIfNew(file, entry, stable) || whole;
        if (apply::IngestedFiles(job_.base, "run." + name).AddIfNew(file, entry, stable)) {
          job_.workspace.Warn(
              source.span,
              Str("{} has changed since it was read, and is not read again; put new rows "
                  "in new files, or add allowOverwrites => true",
                  file));
        }
        return false;
      });
  files.ingested = std::move(ingested);
  return files;
}

bool StreamProgress::OpenFolder(const std::string& name, const Source& source,
                                const std::string& path, bool whole) {
  // A fully refreshed table has another generation while planning, so its files are listed again.
  const std::pair key(&source, Str("{} {}", name, job_.base ? job_.base->version().number() : -1));
  auto& found = job_.workspace.files;
  if (!found.contains(key)) found[key] = FindFiles(name, source, path, whole);
  const Files& files = found[key];
  files_.push_back(&*files.ingested);
  if (files.columns->num_fields() > 0) {
    state_.file_columns[StableName(path, job_.workspace.options.lake)] =
        catalog::EncodeColumns(files.columns->fields());
  }
  evaluator_.Provide(source, {files.rows.schema, [&files] { return files.rows; }});
  return !files.ingested->empty();
}

void StreamProgress::Commit(table::Transaction& transaction) const {
  for (const auto& [what, value] : versions_) StoreNumber(what, value, transaction);
  for (const apply::IngestedFiles* files : files_) files->Record(transaction);
}

}  // namespace lakekey::pipeline
