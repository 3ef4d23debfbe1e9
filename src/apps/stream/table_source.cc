#include <sstream>

#include "apps/stream/source.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "table/cursor/table_cursor.h"

namespace lakekey::stream {
namespace {

// While the cursor's last version has been read only in part: the rows of it that have.
constexpr const char* kRow = "row";
// That version is the first one met, so all of its rows are read, and not only the new ones.
constexpr const char* kWhole = "whole";

// Format version 1 knew a table by its path, and had all that it recorded of it in one text.
CheckpointPositions MigratedPositions(Offsets& offsets) {
  const std::string old_prefix = "table:";
  CheckpointPositions positions(offsets);
  for (const auto& [name, text] : offsets.List(old_prefix)) {
    std::int64_t first = 0;
    std::int64_t next = 0;
    std::int64_t row = 0;
    std::string id;
    std::istringstream in(text);
    if (!std::getline(in >> first >> next >> row >> std::ws, id)) continue;
    offsets.Set(name, "");
    const bool is_begun = next == first || row > 0;
    const auto prefix = table::TableCursor::Import(
        positions, "",
        {name.substr(old_prefix.size()), table::Digest(id), is_begun ? next : next - 1});
    if (!prefix) continue;
    positions.Set(*prefix + kRow, is_begun ? std::optional(row) : std::nullopt);
    positions.Set(*prefix + kWhole, next == first ? std::optional<std::int64_t>(1) : std::nullopt);
  }
  return positions;
}

// Reads the version that it first meets whole, and then each commit's new files.
class TableStreamSource final : public StreamSource {
 public:
  TableStreamSource(const Context& context, const StreamOptions& options, Offsets& offsets)
      : context_(context),
        options_(options),
        positions_(MigratedPositions(offsets)),
        cursor_(context, positions_, catalog::OpenTable(context, options.source.path),
                {.reader = options.checkpoint}) {
    if (options.adopt) cursor_.Adopt();
  }

  Status Read(BatchBuilder& builder) override {
    if (!options_.once) cursor_.Refresh();
    cursor_.RequireContinuity(
        Msg("start a new checkpoint with a new output; or run with `--adopt`, which can write rows "
            "again whose TTL has passed"));
    const table::Snapshot& source = *cursor_.source();
    table::SnapshotId version = cursor_.last().value_or(source.version());
    auto row = cursor_.last() ? positions_.Get(cursor_.NameOf(kRow)) : 0;
    bool is_whole = !cursor_.last() || positions_.Get(cursor_.NameOf(kWhole));
    std::int64_t lag = *source.CountCommitsSince(version) + (row ? 1 : 0);
    for (; lag > 0 && !builder.IsFull(); --lag) {
      version = *source.Ancestor(lag - 1);
      if (!input_.rows) input_ = Open(version, is_whole);
      row = builder.AddRows(input_, row.value_or(0));
      if (row < input_.rows->size()) break;
      input_ = {};
      row.reset();
      is_whole = false;
    }
    cursor_.Advance(version);
    positions_.Set(cursor_.NameOf(kRow), row);
    positions_.Set(cursor_.NameOf(kWhole),
                   is_whole ? std::optional<std::int64_t>(1) : std::nullopt);
    return {.has_more = lag > 0, .lag = lag};
  }

 private:
  io::Input Open(table::SnapshotId version, bool is_whole) const {
    const table::SnapshotPtr& source = cursor_.source();
    std::vector<table::FilePtr> files;
    if (!is_whole) {
      files = table::Sorted(table::ReadAppends(
          *source, version,
          {.skip = options_.skip_change_commits,
           .hint = Msg("follow such a table with `lakekey cdc --change-feed`, or leave those "
                       "commits out with `--skip-change-commits`")}));
    } else if (version == source->version()) {
      files = source->files();
    } else {
      files = catalog::OpenTable(context_, source->path(), version.number())->files();
    }
    return io::WithTypes(context_, io::OpenInput(context_, source, std::move(files)),
                         options_.source.text);
  }

  const Context& context_;
  const StreamOptions& options_;
  CheckpointPositions positions_;
  table::TableCursor cursor_;
  io::Input input_;  // The version that has been read in part.
};

}  // namespace

std::unique_ptr<StreamSource> OpenTableStreamSource(const Context& context,
                                                    const StreamOptions& options,
                                                    Offsets& offsets) {
  return std::make_unique<TableStreamSource>(context, options, offsets);
}

}  // namespace lakekey::stream
