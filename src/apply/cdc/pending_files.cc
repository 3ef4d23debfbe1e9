#include "apply/cdc/pending_events.h"
#include "apply/debezium/event_reader.h"
#include "base/error.h"
#include "io/endings.h"
#include "io/pipes.h"

// The events of files and pipes.
namespace lakekey::apply {
namespace {

// While a folder is followed, a file this young may still be being written.
constexpr std::int64_t kMinFileAgeMs = 1000;

}  // namespace

void PendingEvents::PrepareText(std::vector<format::NamedInput>& files,
                                TextOptions& /*text*/) const {
  for (format::NamedInput& file : files) file.skips_malformed = options_.quarantine.has_value();
}

void PendingEvents::OpenFiles(std::optional<io::Input>& once) {
  Source source = options_.source;
  io::InputOptions how;
  if (options_.debezium) {
    const auto named = source.format ? source.format : io::FormatOf(source.path);
    RefuseIf(named == Format::kParquet || named == Format::kOrc, "`--debezium` reads JSON and Avro",
             "pipe the events through `lakekey cat SOURCE --format jsonl`");
    if (source.format != Format::kAvro) source.format = Format::kJsonl;
    how.read = [this](const std::string& name, const auto& files, Format format,
                      const TextOptions& text) {
      debezium::EventReader reader(context_, options_,
                                   table_ ? table_->definition().get() : nullptr, name);
      for (const format::NamedInput& file : files)
        format == Format::kAvro ? reader.AddAvroFile(file) : reader.AddFile(file, text.encoding);
      return reader.Finish(text);
    };
  }
  how.translate = std::bind_front(&PendingEvents::PrepareText, this);
  if (source.stream != nullptr || io::IsPipe(source.path)) {
    if (!once) once = io::OpenInput(context_, source, how);
    input_ = *once;
    return;
  }
  IngestOptions ingest{.table = options_.table.path,
                       .adopt = options_.adopt,
                       .way_on = Msg("apply all the files again with `--adopt`")};
  if (options_.follow) {
    ingest.rules.comparison = table::Comparison::kSamplesIfBusy;
    ingest.min_age_ms = kMinFileAgeMs;
  }
  const io::Input input = files_.Open(context_, source, std::move(ingest), how);
  if (!files_.empty()) input_ = input;
}

}  // namespace lakekey::apply
