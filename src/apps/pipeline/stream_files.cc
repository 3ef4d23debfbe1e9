#include <arrow/type.h>

#include "apply/ingested_files.h"
#include "apps/pipeline/stream_progress.h"
#include "base/error.h"
#include "catalog/column_types.h"
#include "table/cursor/table_cursor.h"

// The streams of files that a streaming table reads.
namespace lakekey::pipeline {

Files StreamProgress::FindFiles(const std::string& name, const Source& source,
                                const std::string& path, bool whole) {
  const std::string& lake = job_.workspace.options.lake;
  SchemaPtr known;
  if (const auto json = state_.file_columns.find(table::RelativePlace(path, lake));
      json != state_.file_columns.end() && !whole) {
    known = catalog::DecodeColumns(json->second, kStateProperty);
  }
  apply::IngestedFiles ingested(progress_, name + ".");
  Files files = OpenFiles(
      job_.context, source, path, known, [&](const std::string& file, const storage::Entry& entry) {
        const std::string stable = table::RelativePlace(file, lake);
        if (whole || !ingested.Contains(stable) || IsOn(source, "allowoverwrites", false))
          return ingested.AddIfNew(file, entry, stable) || whole;
        if (apply::IngestedFiles(progress_, name + ".").AddIfNew(file, entry, stable)) {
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
  files.ingested->RecordIn(progress_);
  if (files.columns->num_fields() > 0) {
    state_.file_columns[table::RelativePlace(path, job_.workspace.options.lake)] =
        catalog::EncodeColumns(files.columns->fields());
  }
  evaluator_.Provide(source, {files.rows.schema, [&files] { return files.rows; }});
  return !files.ingested->empty();
}

}  // namespace lakekey::pipeline
