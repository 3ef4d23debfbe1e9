#include "apply/cdc/debezium.h"
#include "apply/cdc/pending_events.h"
#include "base/error.h"
#include "io/pipes.h"

// The events of files and pipes.
namespace lakekey::apply {
namespace {

// While a folder is followed, a file this young may still be being written.
constexpr std::int64_t kMinFileAgeMs = 1000;

}  // namespace

void PendingEvents::PrepareText(std::vector<format::NamedInput>& files, TextOptions& text) const {
  for (format::NamedInput& file : files) file.skips_malformed = options_.quarantine.has_value();
  if (!options_.debezium) return;
  const auto declared = table_ ? ReadCdcDeclaration(*table_->definition()) : std::nullopt;
  FlattenDebezium(context_, declared ? declared->key : options_.key, files, text);
}

void PendingEvents::OpenFiles(std::optional<io::Input>& once) {
  Source source = options_.source;
  io::InputOptions how;
  if (options_.debezium) source.format = Format::kJsonl;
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
