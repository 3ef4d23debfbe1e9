#include "apply/ingested_files.h"

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "apply/kept_segments.h"
#include "base/clock.h"
#include "base/error.h"
#include "format/text/plain_text.h"
#include "io/file_names.h"
#include "table/cursor/segments.h"
#include "table/cursor/version1_files.h"

namespace lakekey::apply {

struct IngestedFiles::State {
  State(const Context& context, IngestOptions how) : options(std::move(how)), spool(context) {}

  void OpenRecord(const std::string& folder, std::optional<std::int64_t> number) {
    if (number) RecoverSegments(spool.context(), folder, *number);
    try {
      segments.emplace(folder, number, options.way_on);
      if (options.adopt) segments->Scan("", SIZE_MAX);
    } catch (const Error& error) {
      if (!options.adopt || error.kind() != ErrorKind::kConflict) throw;
      spool.context().Warn(Str("{}; every file counts as new", error.what()));
      segments.emplace(folder, std::nullopt, options.way_on);
      has_restarted = true;
    }
    cursor.emplace(spool.context(), options.rules, *segments);
  }

  void Migrate(const table::Positions& positions) {
    std::vector<table::FileEntry> entries;
    const std::string& folder = options.version1_folder;
    const std::string base = folder.empty() ? "" : storage::Canonical(folder);
    for (const auto& [name, fingerprint] : positions.List(options.version1_prefix)) {
      std::string place = name.substr(options.version1_prefix.size());
      if (!storage::IsRemote(place) && !place.starts_with('/'))
        place = (std::filesystem::path(base) / place).lexically_normal();
      entries.push_back(table::EntryOfTransaction(std::move(place), fingerprint));
    }
    has_migrated = !entries.empty();
    cursor->Migrate(std::move(entries));
  }

  std::optional<std::vector<format::NamedInput>> OpenFiles(io::Listing& listing,
                                                           TextOptions& text) {
    table::FileListing files = ForCursor(listing);
    pending = cursor->Plan(files);
    std::erase_if(pending, [&](const table::PendingFile& item) {
      return options.reading == IngestOptions::Reading::kNothing ||
             std::abs(NowMs() - item.file->status().modified_ms) < options.min_age_ms;
    });
    std::vector<format::NamedInput> inputs = cursor->TakeAll(pending, spool);
    if (options.reading == IngestOptions::Reading::kAll) return std::nullopt;
    listing.format = files.format;
    text.encoding.clear();
    return inputs;
  }

  IngestOptions options;
  format::Spool spool;
  std::optional<table::Segments> segments;
  std::optional<table::FileCursor> cursor;
  std::vector<table::PendingFile> pending;
  bool has_restarted = false;
  bool has_migrated = false;
};

table::FileListing ForCursor(io::Listing listing) {
  const bool is_one_file = listing.paths.size() == 1 && listing.paths.front() == listing.root;
  return {std::move(listing.root), is_one_file, std::move(listing.paths), listing.format,
          std::move(listing.objects)};
}

io::Input IngestedFiles::Open(const Context& context, const Source& source, IngestOptions options,
                              io::InputOptions how) {
  options.rules.source = source.path;
  options.rules.text = source.text;
  options.rules.anchors = {options.table};
  state_ = std::make_shared<State>(context, std::move(options));
  state_->OpenRecord(progress_->folder(), progress_->Get(scope_ + table::kSegmentPosition));
  state_->Migrate(*progress_);
  how.open_files = std::bind_front(&State::OpenFiles, state_.get());
  io::Input input = io::OpenInput(context, source, how);
  // The rows keep the state, whose spool has the text that was decompressed.
  const auto both = std::make_shared<std::pair<std::shared_ptr<State>, io::Input>>(state_, input);
  input.rows = {both, input.rows.get()};
  return input;
}

bool IngestedFiles::empty() const {
  return !state_ || !(state_->has_restarted || state_->cursor->should_commit());
}

table::MissingFiles IngestedFiles::Missing() const { return state_->cursor->Missing(); }

void IngestedFiles::RecordIn(table::Positions& positions) const {
  if (!state_ || (empty() && !state_->has_migrated)) return;
  state_->cursor->RequireUnchanged(state_->pending);
  positions.Set(scope_ + table::kSegmentPosition,
                WriteSegment(state_->spool.context(), *state_->segments, state_->options.table,
                             state_->cursor->Changes()));
  positions.EraseAll(state_->options.version1_prefix);
}

}  // namespace lakekey::apply
