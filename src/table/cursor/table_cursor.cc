#include "table/cursor/table_cursor.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "storage/names.h"
#include "storage/storage.h"
#include "table/cursor/file_set.h"
#include "table/dropped_columns.h"
#include "table/file_stamps.h"
#include "table/history.h"

namespace lakekey::table {
namespace {

constexpr const char* kReplaced = "has been replaced by another table";

using Columns = std::map<std::string, std::int64_t>;

std::string PrefixOf(const std::string& scope, std::int64_t id) {
  return Str("{}table:{:x}:", scope, id);
}

std::string PlaceName(const std::string& scope, const std::string& place) {
  return Str("{}place:{}", scope, place);
}

// What each column and field is stored under, by `prefix` and its name.
void AddColumns(std::span<const Field> fields, const std::string& prefix, Columns& columns) {
  for (const Field& field : fields) {
    const std::string name = prefix + Lower(field.name);
    if (!field.physical_name.empty()) columns[name] = Digest(field.physical_name);
    AddColumns(field.children, name + ".", columns);
  }
}

Columns ColumnsOf(const Snapshot& table, const std::string& prefix) {
  Columns columns;
  AddColumns(table.definition()->columns(), prefix, columns);
  return columns;
}

// The latest drop of each name that has had one: of all, or of those that a column has again.
Columns DropsOf(const Snapshot& table, bool includes_unused) {
  Columns drops;
  for (const auto& [property, version] : table.definition()->properties()) {
    if (!property.starts_with(kDroppedColumnPrefix)) continue;
    const std::string name = property.substr(kDroppedColumnPrefix.size());
    if (includes_unused || FindName(table.definition()->column_names(), name))
      drops[name] = Digest(version);
  }
  return drops;
}

bool MapsColumns(const Snapshot& table) {
  return table.definition()->column_mapping() != ColumnMapping::kNone;
}

}  // namespace

std::string RelativePlace(const std::string& path, const std::string& anchor) {
  if (storage::IsRemote(path) || storage::IsRemote(anchor)) return storage::Canonical(path);
  const auto place = (std::filesystem::path(storage::Canonical(path)) / "").parent_path();
  return place.lexically_relative(storage::Canonical(anchor));
}

TableCursor::TableCursor(const Context& context, Positions& positions, SnapshotPtr source,
                         TableCursorOptions options)
    : context_(context),
      positions_(positions),
      source_(std::move(source)),
      options_(std::move(options)) {
  Load();
}

void TableCursor::Load() {
  id_ = Digest(source_->definition()->id());
  prefix_ = PrefixOf(options_.scope, id_);
  last_.reset();
  if (const auto version = positions_.Get(NameOf("version"))) last_.emplace(*version);
  if (last_ && !options_.may_be_behind && !source_->Includes(*last_)) {
    if (SnapshotPtr rolled_back = source_->ReachedFrom(*last_)) source_ = std::move(rolled_back);
  }
  discontinuity_ = FindDiscontinuity();
}

std::vector<std::string> TableCursor::PlaceNames() const {
  if (options_.reader.empty()) return {};
  // A catalog may give a name another location.
  const std::string& path = source_->path();
  return {PlaceName(options_.scope, storage::Canonical(path)),
          PlaceName(options_.scope,
                    storage::IsName(path) ? path : RelativePlace(path, options_.reader))};
}

std::string TableCursor::FindDiscontinuity() const {
  if (!last_) {
    // A table that is new here is a new source, unless it stands where another one was read.
    for (const std::string& place : PlaceNames()) {
      if (positions_.Get(place).value_or(id_) != id_) return kReplaced;
    }
    return options_.follows_changes && SucceedsVanishedNamesake()
               ? "is not the table of that name that was read, which is gone"
               : "";
  }
  if (options_.may_be_behind && !source_->Includes(*last_)) return {};
  if (IsErasedAfter(*source_, *last_)) {
    return Str("has had keys erased, and with them what followed the version {} that was read",
               last_->number());
  }
  // Where history has been cut off, it cannot show whether it led through that version.
  if (!source_->Includes(*last_) && !source_->CountCommitsSince(std::nullopt)) {
    return Str("no longer shows what followed the version {} that was read: it has expired",
               last_->number());
  }
  if (!HasSameHistory()) {
    return Str("has been replaced by a copy that lacks the version {} that was read",
               last_->number());
  }
  return FindReplacedColumn();
}

bool TableCursor::HasMoved() const {
  return last_ && std::ranges::none_of(PlaceNames(), [&](const std::string& place) {
           return positions_.Get(place) == id_;
         });
}

bool TableCursor::SucceedsVanishedNamesake() const {
  const std::string prefix = PlaceName(options_.scope, "");
  const std::string ending = "/" + storage::BaseName(source_->path());
  return std::ranges::any_of(positions_.List(prefix), [&](const auto& position) {
    const std::string place = position.first.substr(prefix.size());
    return (place.starts_with('/') || storage::IsRemote(place)) && place.ends_with(ending) &&
           storage::For(place).List(place, "").empty();
  });
}

bool TableCursor::HasSameHistory() const {
  if (!source_->Includes(*last_) || IsErasedAfter(*source_, *last_)) return false;
  const auto files = positions_.Get(NameOf("files"));
  if (source_->version() == last_ && files && files != HashFiles(*source_)) return false;
  const auto then = positions_.Get(NameOf("commit"));
  if (const auto now = then ? source_->Fingerprint(*last_) : std::nullopt) return now == then;
  if (!files) return true;
  // That commit has been cleaned out of the log, but the later ones lead back to its files.
  FileSetHash hash(source_->files());
  for (const SnapshotId version : source_->VersionsSince(last_)) {
    context_.CheckCancelled();
    const auto commit = source_->FindCommit(version);
    if (!commit) return true;  // Whoever reads the commits since then will find the gap.
    hash.Undo(*commit);
  }
  return files == hash.value();
}

std::string TableCursor::FindReplacedColumn() const {
  const auto replaced = [](const std::string& column) {
    return Str(
        "has a column {} that is not the one that was read: it was dropped and added again, "
        "or another was renamed",
        column);
  };
  for (const auto& [name, drop] : DropsOf(*source_, false)) {
    if (positions_.Get(NameOf("dropped:" + name)) != drop) return replaced(name);
  }
  // Without column mapping, any other replacement rewrites all rows, which readers see.
  if (!MapsColumns(*source_)) return {};
  const std::string prefix = NameOf("column:");
  Columns known = positions_.List(prefix);
  if (known.empty() && source_->version() != last_) {
    if (const SnapshotPtr then = source_->FindVersion(*last_)) known = ColumnsOf(*then, prefix);
  }
  std::map<std::int64_t, std::string> names;
  for (const auto& [name, stored] : known) names[stored] = name;
  for (const auto& [name, stored] : ColumnsOf(*source_, prefix)) {
    const auto then = known.find(name);
    if (then != known.end() && then->second != stored) return replaced(name.substr(prefix.size()));
    if (then == known.end() && options_.is_replica && names.contains(stored)) {
      return Str("has had its column {} renamed to {}", names[stored].substr(prefix.size()),
                 name.substr(prefix.size()));
    }
  }
  for (const Field& column : source_->definition()->columns()) {
    const auto fills_old_rows = [&](const Field& field) {
      return field.initial_default && !names.contains(Digest(field.physical_name));
    };
    if (options_.is_replica && !known.empty() && column.Any(fills_old_rows))
      return Str("has given the rows that were read a default in its column {}", column.name);
  }
  return {};
}

void TableCursor::RequireContinuity(const Message& way_on) const {
  if (discontinuity_.empty()) return;
  throw Error(ErrorKind::kConflict, Str("{} {}", source_->path(), discontinuity_), way_on);
}

void TableCursor::Refresh() {
  source_->stamps().Clear();
  const auto [latest, commits] = source_->ReadNewCommits();
  const bool has_same_columns = latest->definition() == source_->definition();
  source_ = latest;
  if (last_ && Digest(source_->definition()->id()) != id_) {
    discontinuity_ = kReplaced;
    return;
  }
  if (!commits || (last_ && (!source_->Includes(*last_) || IsErasedAfter(*source_, *last_))))
    return Load();
  if (!has_same_columns && last_ && discontinuity_.empty()) discontinuity_ = FindReplacedColumn();
}

void TableCursor::Adopt() {
  if (discontinuity_.empty()) return;
  const bool goes_on = last_ && !options_.is_replica && HasSameHistory();
  context_.Warn(Str("{} {}; {}", source_->path(), discontinuity_,
                    goes_on ? "its new rows are read as they are" : "it is read from its start"));
  if (!goes_on) return Restart();
  discontinuity_.clear();
  Advance(*last_);
}

void TableCursor::Restart() {
  positions_.EraseAll(prefix_);
  for (const std::string& place : PlaceNames()) positions_.Erase(place);
  last_.reset();
  discontinuity_.clear();
}

void TableCursor::Advance(SnapshotId version) {
  if (version.number() < 0) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} has the negative snapshot id {}, which lakekey cannot record",
                    source_->path(), version.number()),
                "commit to it with an engine that gives positive ids");
  }
  // Where the table was before it moved, another may be a source of its own.
  for (const auto& [place, id] : positions_.List(PlaceName(options_.scope, ""))) {
    if (id == id_) positions_.Erase(place);
  }
  for (const std::string& place : PlaceNames()) positions_.Set(place, id_);
  for (const auto& [name, drop] : DropsOf(*source_, !last_))
    positions_.Set(NameOf("dropped:" + name), drop);
  if (MapsColumns(*source_)) {
    for (const auto& [name, stored] : ColumnsOf(*source_, NameOf("column:")))
      positions_.Set(name, stored);
  }
  if (std::exchange(last_, version) == version) return;
  positions_.Set(NameOf("version"), version.number());
  positions_.Set(NameOf("commit"), source_->Fingerprint(version));
  positions_.Set(NameOf("files"),
                 version == source_->version() ? std::optional(HashFiles(*source_)) : std::nullopt);
}

std::optional<std::string> TableCursor::Import(Positions& positions, const std::string& scope,
                                               const Imported& old) {
  if (!old.place.empty()) positions.Set(PlaceName(scope, old.place), old.id);
  std::string prefix = PrefixOf(scope, old.id);
  // Version 1 took a table that had moved for a second source.
  if (positions.Get(prefix + "version") > old.version) return std::nullopt;
  positions.Set(prefix + "version", old.version);
  positions.Set(prefix + "commit", old.fingerprint);
  return prefix;
}

std::vector<FilePtr> ReadAppends(const Snapshot& table, SnapshotId version,
                                 const OnChangeCommit& on_change) {
  const Commit commit = table.ReadCommit(version);
  // The rows that a restore brings back have been read before.
  const bool revives_rows = commit.is_restore && commit.files.AddsRows();
  if (!commit.files.RemovesRows() && !revives_rows) return WithChangedRows(commit.files.added);
  if (on_change.skip) return {};
  throw Error(
      ErrorKind::kBadInput,
      Str("version {} of {} {}, so it is no append-only source", version.number(), table.path(),
          commit.is_restore ? "restored an earlier one" : "updated or deleted rows"),
      on_change.hint);
}

}  // namespace lakekey::table
