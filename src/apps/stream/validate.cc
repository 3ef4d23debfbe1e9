#include "apps/stream/validate.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "io/file_names.h"
#include "io/file_sink.h"
#include "io/kafka.h"
#include "io/table_folders.h"
#include "storage/storage.h"

namespace lakekey::stream {
namespace {

namespace fs = std::filesystem;

bool LiesIn(const std::string& path, const std::string& folder) {
  const auto resolved = [](const std::string& name) {
    return storage::JoinPath(storage::Canonical(name), "");
  };
  return path != "-" && folder != "-" && !io::IsKafka(path) && !io::IsKafka(folder) &&
         resolved(path).starts_with(resolved(folder));
}

// Readers and vacuums skip a name such as _checkpoint.
bool ShowsIn(const std::string& path, const std::string& folder) {
  return LiesIn(path, folder) &&
         std::ranges::none_of(
             fs::relative(fs::absolute(path), fs::absolute(folder)),
             [](const fs::path& name) { return name != "." && io::IsHidden(name.string()); });
}

void ValidateFlags(const StreamOptions& options) {
  // A URL with a password is refused before any message can show it.
  for (const std::string& path : {options.source.path, options.output.path}) {
    if (io::IsKafka(path)) io::TopicOf(path);
  }
  RefuseIf(options.output.path.empty(), "the rows have nowhere to go", "add `-o OUT`");
  RefuseIf(options.key.empty(), "a stream needs a key", "add `--key a,b`");
  RefuseIf(options.checkpoint.empty() || options.checkpoint.find("://") != std::string::npos,
           "a stream needs a local folder for what it remembers", "add `--checkpoint DIR`");
  RefuseIf(!options.ttl || options.ttl->count() <= 0,
           "a stream needs to know how long to remember a key",
           "add `--ttl 24h`, or `--ttl forever` to let its state grow without bound");
  RefuseIf(options.event_time.empty() &&
               (options.lateness || options.late != LateRows::kEmit || options.time_unit),
           "`--lateness`, `--late` and `--time-unit` are about event time",
           "add `--event-time COLUMN`");
  RefuseIf(!options.quarantine &&
               (options.late == LateRows::kQuarantine || options.quarantine_duplicates),
           "there is no quarantine for those rows", "add `--quarantine OUT`");
  RefuseIf(options.batch_rows < 1 || options.batch_rows > 100'000'000,
           "`--batch-rows` is from 1 to 100,000,000", "choose such a number");
  RefuseIf(options.output.overwrite || options.source.version || options.source.stream != nullptr ||
               options.output.stream != nullptr,
           "a stream follows its source and appends to its output",
           "leave out `--overwrite` and `--version`");
  RefuseIf(!options.kafka.start.empty() && !io::IsKafka(options.source.path),
           "`--start` is for a Kafka source", "leave it out");
  RefuseIf(!options.kafka.schema_registry.empty() && !io::IsKafka(options.source.path),
           "`--schema-registry` is for a Kafka source", "leave it out");
  RefuseIf(LiesIn(options.output.path, options.source.path) ||
               (io::IsKafka(options.output.path) && options.output.path == options.source.path) ||
               (options.quarantine && LiesIn(options.quarantine->path, options.source.path)),
           "the stream would read what it writes",
           "put the output and the quarantine outside the source");
  RefuseIf(ShowsIn(options.checkpoint, options.source.path) ||
               ShowsIn(options.checkpoint, options.output.path),
           "the checkpoint's files would be taken for data",
           "put it outside the source and the output, or start its name with _");
  if (!options.quarantine) return;
  RefuseIf(io::FormatOf(options.output) == Format::kDelta &&
               LiesIn(options.quarantine->path, options.output.path),
           "the quarantine would be inside the output's table", "put it beside the table");
  const std::string& path = options.quarantine->path;
  RefuseIf(io::IsKafka(path) || io::IsPipe(path) ||
               io::FormatOf(*options.quarantine) == Format::kParquet ||
               io::CompressionOf(path) != format::Compression::kNone,
           "a stream adds to its quarantine batch by batch",
           "give `--quarantine` a table, or a .jsonl or .csv file");
  RefuseIf(storage::IsRemote(path) && io::FormatOf(*options.quarantine) != Format::kDelta,
           "a stream adds to its quarantine batch by batch, and an object cannot be added to",
           "give `--quarantine` a table, or a local file");
}

// Before the checkpoint is made, so that a refusal leaves nothing behind.
void ValidatePlaces(const StreamOptions& options) {
  const std::string& source = options.source.path;
  if (source != "-" && io::IsPipe(source)) {
    throw Error(
        ErrorKind::kUsage, Str("{} is a pipe, which a stream reads only as stdin", source),
        Msg("give - as the source, with `--input-format`, and add < {}", ShellWord(source)));
  }
  const bool is_stored = source != "-" && !io::IsKafka(source);
  const bool is_table = is_stored && catalog::IsTable(source);
  if (is_stored && !is_table) io::RequirePlainFiles(source);
  RefuseIf(options.skip_change_commits && !is_table,
           "`--skip-change-commits` is for a source that is a table", "leave it out");
  io::RequirePlaceForCheckpoint(options.checkpoint);
  for (const auto& output : {std::optional(options.output), options.quarantine}) {
    if (!output || io::IsKafka(output->path) || io::IsPipe(output->path)) continue;
    if (io::FormatOf(*output) == Format::kDelta) {
      if (!catalog::IsTable(output->path)) io::RequirePlaceForTable(output->path);
      continue;
    }
    if (!io::FormatOf(output->path) || io::HasReadOnlyEnding(output->path))
      io::RequireNoFileEnding(output->path);
    io::RequireOutsideTables(output->path);
  }
}

}  // namespace

void Validate(const StreamOptions& options) {
  ValidateFlags(options);
  ValidatePlaces(options);
}

}  // namespace lakekey::stream
