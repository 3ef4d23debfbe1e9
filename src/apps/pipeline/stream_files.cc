#include <arrow/type.h>

#include <algorithm>

#include "apply/ingested_files.h"
#include "apps/pipeline/full_refresh.h"
#include "apps/pipeline/stream_progress.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/column_types.h"
#include "table/cursor/table_cursor.h"

// The streams of files that a streaming table reads.
namespace lakekey::pipeline {
namespace {

using Reading = apply::IngestOptions::Reading;

// The position of a hash of a stream's path, as the script spells it.
std::string SpellingPosition(int number) { return Str("{}.path", number); }

std::int64_t SpellingOf(const Source& source) {
  return table::Digest(source.files.empty() ? source.name.label : source.files);
}

bool IsTableSource(const Job& job, const Source* source) {
  return job.workspace.Table(PathOf(*source, job.workspace.options.lake)) != nullptr;
}

std::string ColumnsKey(const Flow& flow, int number) { return Str("{}:{}", flow.name, number); }

table::FileRules RulesFor(const Job& job, const Source& source, Reading reading) {
  table::FileRules rules;
  rules.appends = reading != Reading::kAll;
  rules.warn = [&workspace = job.workspace, &source, reading](const Message& message) {
    if (reading == Reading::kUnread) workspace.Warn(source.span, workspace.context.Spell(message));
  };
  if (FindOption(source, "allowoverwrites"))
    rules.allow_overwrites = IsOn(source, "allowoverwrites", false);
  if (const auto copies = FindOption(source, "copiedfiles"))
    rules.copies_are_new = Lower(*copies) == "new";
  if (reading == Reading::kNothing) {
    rules.allow_overwrites = true;
    rules.copies_are_new = false;
  }
  rules.overwrite_hint =
      Msg("put it back as it was; or add allowOverwrites => true to add all its rows again, or "
          "allowOverwrites => false to skip them; or make {} anew with {}",
          job.target().label, RefreshFlags(job));
  rules.copy_hint =
      "add copiedFiles => 'same' to go on in the copy, or copiedFiles => 'new' to add its rows "
      "again";
  return rules;
}

}  // namespace

// A stream keeps its number when the script lists it elsewhere, and when it alone gets another
// path.
std::map<const Source*, int> StreamProgress::NumberFileSources(const Flow& flow) const {
  std::vector<std::optional<std::int64_t>> free;
  while (const auto spelling =
             progress_.Get(NameOf(flow, SpellingPosition(static_cast<int>(free.size())))))
    free.push_back(spelling);
  auto next = static_cast<int>(free.size());
  std::vector<const Source*> streams = TrackedSources(flow);
  if (streams.size() > 1) std::erase_if(streams, std::bind_front(IsTableSource, std::cref(job_)));
  std::map<const Source*, int> numbers;
  for (const bool needs_same_path : {true, false}) {
    for (const Source* source : streams) {
      if (numbers.contains(source)) continue;
      const auto found = std::ranges::find_if(free, [&](const auto& spelling) {
        return needs_same_path ? spelling == SpellingOf(*source) : spelling.has_value();
      });
      if (found != free.end()) {
        numbers[source] = static_cast<int>(found - free.begin());
        found->reset();
      } else if (!needs_same_path) {
        numbers[source] = next++;
      }
    }
  }
  return numbers;
}

Files StreamProgress::FindFiles(const Flow& flow, const Source& source, const std::string& path,
                                Reading reading) {
  const std::string& lake = job_.workspace.options.lake;
  const int number = NumberFileSources(flow).at(&source);
  // Format version 1 kept the columns by the source's path, which may have changed since.
  const auto& columns = state_.file_columns;
  auto json = columns.find(ColumnsKey(flow, number));
  if (json == columns.end()) json = columns.find(table::RelativePlace(path, lake));
  if (json == columns.end() && columns.size() == 1 && !progress_.List(NameOf(flow, ".v1:")).empty())
    json = columns.begin();
  const SchemaPtr known = json != columns.end() && reading != Reading::kAll
                              ? catalog::DecodeColumns(json->second, kStateProperty)
                              : nullptr;

  apply::IngestedFiles ingested(progress_, NameOf(flow, Str("{}.", number)));
  const apply::IngestOptions options{
      .table = job_.target().path,
      .rules = RulesFor(job_, source, reading),
      .reading = reading,
      .adopt = job_.workspace.options.adopt,
      .way_on = Msg("make {} anew with {}; or add the rows of all its files again with `--adopt`",
                    job_.target().label, RefreshFlags(job_)),
      .version1_prefix = NameOf(flow, ".v1:"),
      .version1_folder = lake};
  Files files = OpenFiles(
      job_.context, source, path, known,
      [&](const lakekey::Source& how, const io::InputOptions& chosen) {
        return ingested.Open(job_.context, how, options, chosen);
      },
      evaluator_.CollectorOf(source));
  files.ingested = std::move(ingested);
  return files;
}

bool StreamProgress::OpenFolder(const Flow& flow, const Source& source, const std::string& path,
                                bool whole) {
  // A fully refreshed table has another generation while planning, so its files are listed again.
  const std::pair key(&source,
                      NameOf(flow, std::to_string(job_.base ? job_.base->version().number() : -1)));
  auto& found = job_.workspace.files;
  if (!found.contains(key))
    found[key] = FindFiles(flow, source, path, whole ? Reading::kAll : Reading::kUnread);
  const Files& files = found[key];
  files_.push_back(&*files.ingested);
  const int number = NumberFileSources(flow).at(&source);
  progress_.Set(NameOf(flow, SpellingPosition(number)), SpellingOf(source));
  if (files.columns->num_fields() > 0)
    state_.file_columns[ColumnsKey(flow, number)] = catalog::EncodeColumns(files.columns->fields());
  evaluator_.Provide(source, {files.rows.schema, [&files] { return files.rows; }});
  return !files.ingested->empty();
}

table::MissingFiles StreamProgress::FindMissingFiles(const Flow& flow) {
  table::MissingFiles missing;
  for (const auto& [source, number] : NumberFileSources(flow)) {
    if (IsTableSource(job_, source)) continue;
    const std::string path = PathOf(*source, job_.workspace.options.lake);
    table::MissingFiles more =
        FindFiles(flow, *source, path, Reading::kNothing).ingested->Missing();
    // Format version 1 did not record the files of a ONCE flow, so only their total loss shows.
    if (IsDone(flow) && !progress_.Get(NameOf(flow, SpellingPosition(number))) &&
        OpenFiles(job_.context, *source, path, nullptr, nullptr, nullptr).listing.empty())
      more.count = 1;
    missing.count += more.count;
    if (missing.example.empty()) missing.example = more.example;
  }
  return missing;
}

}  // namespace lakekey::pipeline
