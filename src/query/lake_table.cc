#include "query/lake_table.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <numeric>
#include <set>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "format/parquet/reader.h"
#include "format/registry.h"
#include "index/prove.h"
#include "io/file_names.h"
#include "keys/hash.h"
#include "query/table_subset.h"
#include "sql/lexer.h"
#include "storage/storage.h"
#include "table/file_bounds.h"
#include "types/batch.h"

namespace lakekey::query {
namespace {

constexpr std::int64_t kTickMs = 12;

void RequireInside(const Lake& lake, const LakeEntry& entry, const std::string& file) {
  if (!lake.options().confined || lake.Holds(file)) return;
  throw Error(ErrorKind::kUsage,
              Str("{} has a file outside the lake, which is out of bounds", Describe(entry.name)),
              "query another table");
}

// A file's times move in ticks, so a second write within the same tick leaves no trace in them.
bool MayChangeUnseen(const storage::Entry& file) {
  constexpr std::int64_t kNanosPerMs = 1'000'000;
  const bool has_whole_seconds = file.changed_ns % (1000 * kNanosPerMs) == 0;
  return std::abs(NowMs() - (file.changed_ns / kNanosPerMs)) < (has_whole_seconds ? 2000 : kTickMs);
}

// Like a listing, for a Delta table, whose log does not show that a file was lost or overwritten,
// nor what its catalog declares.
std::string DescribeStamps(const Context& context, const table::Snapshot& snapshot) {
  std::string listing;
  for (const table::FileStamp& stamp : snapshot.stamps().Find(context, snapshot.files()))
    Pack(listing, stamp.rows);
  for (const catalog::Constraint& each : catalog::ConstraintsOf(snapshot.path()))
    listing +=
        Str("{} {} {} {}\n", Join(each.columns), each.parent, Join(each.parent_columns), each.rely);
  return listing;
}

// Rows with the context that they borrow.
struct RecordedInput {
  RecordedInput(const Context& context, const Source& source, bool is_text)
      : recorder(context), input(OpenLakeFiles(recorder.context(), source, is_text)) {}

  WarningRecorder recorder;
  io::Input input;
};

}  // namespace

std::string DescribeListing(const Workspace& workspace, const LakeEntry& entry) {
  const Context silent(
      {.threads = 1, .memory_limit_bytes = workspace.context.memory_limit_bytes()});
  const bool is_compared = workspace.lake.options().confined || workspace.is_long_lived;
  bool has_waited = false;
  std::string listing;
  for (const std::string& path : io::ListFiles(silent, entry.path, {}).paths) {
    RequireInside(workspace.lake, entry, path);
    const auto stat = [&] { return storage::For(path).Stat(path).value_or(storage::Entry()); };
    storage::Entry file = stat();
    if (is_compared && MayChangeUnseen(file) && !std::exchange(has_waited, true)) {
      Pause(workspace.context, std::chrono::milliseconds(kTickMs + 1));
      file = stat();
    }
    // No other listing will equal this one.
    if (is_compared && MayChangeUnseen(file)) file.tag = NewUuid();
    listing +=
        Str("{} {} {} {} {}\n", path, file.size, file.modified_ms, file.changed_ns, file.tag);
  }
  return listing;
}

TextOptions ForColumns(TextOptions text, const std::vector<std::string>& columns) {
  std::erase_if(text.types, [&](const auto& typed) { return !FindName(columns, typed.first); });
  return text;
}

io::Input OpenLakeFiles(const Context& context, Source source, bool is_text) {
  if (!is_text) source.text = {.types = source.text.types};
  if (!source.text.types.empty()) {
    Source untyped = source;
    untyped.text.types.clear();
    source.text = ForColumns(source.text, io::OpenInput(context, untyped).rows->column_names());
  }
  return io::OpenInput(context, source);
}

io::Input WithLakeTypes(const Context& context, io::Input input, const TextOptions& text) {
  const TextOptions own = ForColumns(text, input.rows->column_names());
  input = io::WithTypes(context, std::move(input), own);
  if (input.untyped) input.snapshot = nullptr;
  return input;
}

std::shared_ptr<LakeTable> LakeTable::OpenFiles(Workspace& workspace, const LakeEntry& entry,
                                                std::optional<std::int64_t> version,
                                                std::shared_ptr<LakeTable> previous) {
  std::string listing = DescribeListing(workspace, entry);
  if (previous && previous->recorder_ && !version && previous->listing_ == listing) {
    for (const std::string& warning : previous->recorder_->warnings())
      workspace.context.Warn(warning);
    return previous;
  }
  const Source source{
      .path = entry.path, .version = version, .text = workspace.lake.options().text};
  const bool is_text =
      format::IsText(io::ListFiles(Context(), entry.path, {}).format.value_or(Format::kParquet));
  const auto opened = std::make_shared<RecordedInput>(workspace.context, source, is_text);
  io::Input input = opened->input;
  input.rows = {opened, opened->input.rows.get()};
  auto table = std::make_shared<LakeTable>(workspace, entry, std::move(input));
  table->listing_ = std::move(listing);
  table->recorder_ = {opened, &opened->recorder};
  return table;
}

std::shared_ptr<LakeTable> LakeTable::Open(Workspace& workspace, const LakeEntry& entry,
                                           std::optional<std::int64_t> version,
                                           std::shared_ptr<LakeTable> previous) {
  const LakeOptions& lake = workspace.lake.options();
  if (version && lake.confined && !lake.allow_time_travel) {
    throw Error(
        ErrorKind::kUsage, "this server does not allow time travel",
        Msg("query the latest version, or have the server started with `--allow-time-travel`"));
  }
  if (previous &&
      (previous->entry_.name != entry.name || previous->entry_.columns != entry.columns))
    previous = nullptr;
  if (!catalog::IsTable(entry.path))
    return OpenFiles(workspace, entry, version, std::move(previous));
  return OpenAt(workspace, entry, catalog::OpenTable(workspace.context, entry.path, version),
                std::move(previous));
}

std::shared_ptr<LakeTable> LakeTable::OpenAt(Workspace& workspace, const LakeEntry& entry,
                                             const table::SnapshotPtr& snapshot,
                                             std::shared_ptr<LakeTable> previous) {
  const Context& context = workspace.context;
  const LakeOptions& lake = workspace.lake.options();
  const table::SnapshotPtr before = previous ? previous->snapshot_ : nullptr;
  const bool is_same = before && before->definition() == snapshot->definition() &&
                       before->version() == snapshot->version() &&
                       before->files() == snapshot->files();
  if (!is_same) {
    std::set<std::string> delete_files;
    for (const table::FilePtr& file : snapshot->files()) {
      RequireInside(workspace.lake, entry, file->Locate(entry.path));
      if (!lake.confined) continue;
      for (const std::string& path : file->DeleteFiles(entry.path)) {
        if (delete_files.insert(path).second) RequireInside(workspace.lake, entry, path);
      }
    }
  }
  // A server keeps what it has proven for as long as a client stays, and so does a Session.
  std::string listing =
      lake.confined || workspace.is_long_lived ? DescribeStamps(context, *snapshot) : "";
  if (is_same && previous->listing_ == listing) return previous;
  auto table = std::make_shared<LakeTable>(
      workspace, entry,
      WithLakeTypes(context, io::OpenInput(context, snapshot, table::Parts::kFiles), lake.text));
  table->listing_ = std::move(listing);
  table->snapshot_ = snapshot;
  return table;
}

std::uint64_t LakeTable::ContentHash() {
  if (content_hash_) return *content_hash_;
  std::string content = listing_;
  if (snapshot_) {
    Pack(content, snapshot_->version().number());
    content += snapshot_->Export(snapshot_->files());
  }
  return content_hash_.emplace(keys::HashBytes(content));
}

LakeTable::LakeTable(Workspace& workspace, LakeEntry entry, io::Input input,
                     std::optional<RowSet> rows)
    : workspace_(workspace),
      entry_(std::move(entry)),
      name_(Describe(entry_.name)),
      input_(std::move(input)),
      rows_(std::move(rows)) {
  if (input_.IsBlank()) {
    throw Error(ErrorKind::kBadInput, Str("{} is empty, and so has no columns", name_),
                "leave it out of the query");
  }
  const std::vector<std::string>& all = input_.rows->column_names();
  for (const std::string& name : entry_.columns) {
    // The error suggests other columns, and the path marks it for redaction.
    columns_.push_back(all[RequireName(all, name, entry_.path)]);
  }
  if (columns_.empty()) columns_ = all;
  std::vector<types::Column> wanted;
  for (const std::string& name : columns_) wanted.push_back({name});
  schema_ = input_.rows->Prepare(wanted)->schema();
  if (input_.snapshot && !rows_ && input_.table().data_files() == input_.snapshot->files()) {
    declared_ = index::ReadDeclarations(*input_.snapshot->definition(), true);
  }
}

std::optional<std::vector<int>> LakeTable::Positions(const std::vector<std::string>& names) const {
  std::vector<int> positions;
  for (const std::string& name : names) {
    const auto found = FindName(columns_, name);
    if (!found) return std::nullopt;
    positions.push_back(static_cast<int>(*found));
  }
  return positions;
}

void LakeTable::ProveKey() {
  if (key_holds_ || !declared_.key) return;
  index::KeyIndex index(workspace_.context, input_.snapshot, declared_.key->columns);
  const index::KeyFindings found = index::ProveKey(
      workspace_.context, index, {.remember = !workspace_.lake.options().confined, .examples = 0});
  key_holds_ = found.repeated_keys == 0;
  key_has_nulls_ = found.null_key_rows > 0;
}

bool LakeTable::KeyHolds() {
  ProveKey();
  return key_holds_.value_or(false);
}

bool LakeTable::KeyHasNulls() {
  ProveKey();
  return key_has_nulls_;
}

bool LakeTable::ReferenceHolds(const std::vector<std::pair<int, int>>& pairs,
                               const LakeTable& parent) {
  std::vector<std::pair<std::string, std::string>> wanted;
  for (const auto& [ours, theirs] : pairs) {
    if (!schema_->field(ours)->type()->Equals(parent.schema_->field(theirs)->type())) return false;
    wanted.emplace_back(Lower(columns_[ours]), Lower(parent.columns_[theirs]));
  }
  const auto is_wanted = [&](const Reference& reference) {
    std::vector<std::pair<std::string, std::string>> declared;
    for (std::size_t i = 0; i < reference.parent_columns.size(); ++i) {
      declared.emplace_back(Lower(reference.columns[i]), Lower(reference.parent_columns[i]));
    }
    return std::ranges::is_permutation(declared, wanted) && !parent.path().empty() &&
           storage::IsSamePlace(reference.parent, parent.path());
  };
  if (!parent.input_.snapshot || std::ranges::none_of(declared_.references, is_wanted))
    return false;

  const auto theirs = parent.NamesAt(Map(pairs, &std::pair<int, int>::second));
  index::KeyIndex index(workspace_.context, parent.input_.snapshot, theirs);
  std::vector<std::string> ours;
  for (const std::string& column : index.columns()) {
    ours.push_back(columns_[pairs[std::ranges::find(theirs, column) - theirs.begin()].first]);
  }
  const keys::Projection key(workspace_.context, *input_.rows,
                             keys::Terms(ours, types::View::kStored));
  return index::ProveReference(workspace_.context, *input_.snapshot, ours, key, index,
                               {.remember = !workspace_.lake.options().confined, .examples = 0})
             .rows == 0;
}

ArrayPtr LakeTable::HiveValues(const std::string& column) const {
  if (path().empty() || input_.untyped || input_.format != Format::kParquet) return nullptr;
  std::vector<RowId> firsts;
  for (const types::SourceFile& file : input_.rows->files()) {
    if (file.rows == 0 || file.name.find(column + "=") == std::string::npos ||
        FindName(format::ParquetReader(file.name).schema()->field_names(), column)) {
      return nullptr;
    }
    firsts.push_back(file.first);
  }
  const keys::Projection values(workspace_.context, *input_.rows, {{sql::QuoteName(column)}});
  return types::Decode(values.Take(firsts)->column(0));
}

ArrayPtr LakeTable::PartitionValues(int column) {
  const auto [known, is_new] = partition_values_.try_emplace(column);
  if (!is_new) return known->second;
  if (!input_.snapshot) return known->second = HiveValues(columns_[column]);
  return known->second = table::PartitionValues(input_.table(), columns_[column]);
}

std::shared_ptr<TableSubset> LakeTable::Whole() {
  if (!whole_) {
    std::vector<std::size_t> files(input_.rows->files().size());
    std::iota(files.begin(), files.end(), 0);
    whole_ = MakeSubset(std::move(files));
  }
  return whole_;
}

std::shared_ptr<TableSubset> LakeTable::Narrow(std::vector<std::size_t> files) {
  constexpr std::size_t kMaxKept = 8;
  if (files.size() == input_.rows->files().size()) return Whole();
  for (const std::shared_ptr<TableSubset>& known : narrowed_) {
    if (known->files() == files) return known;
  }
  if (narrowed_.size() == kMaxKept) narrowed_.pop_front();
  return narrowed_.emplace_back(MakeSubset(std::move(files)));
}

std::shared_ptr<TableSubset> LakeTable::Pick(RowIds rows) {
  const table::TableSource& all = input_.table();
  std::vector<std::size_t> files;
  std::vector<RowId> renumbered;
  RowId size = 0;
  for (const RowId row : rows) {
    const std::size_t index = all.parts()[all.PartOf(row)].file;
    const types::SourceFile& file = all.files()[index];
    if (files.empty() || files.back() != index) {
      files.push_back(index);
      size += file.rows;
    }
    renumbered.push_back(size - file.rows + (row - file.first));
  }
  const auto source = std::make_shared<table::TableSource>(
      workspace_.context, all.definition(),
      Map(files, [&](std::size_t file) { return all.data_files()[file]; }), table::Parts::kFiles);
  RowSet picked = RowSet::Sparse(size);
  for (const RowId row : renumbered) picked.Add(row);
  auto subset = std::make_shared<TableSubset>(workspace_, *this,
                                              io::Input{source, Format::kDelta, input_.snapshot},
                                              std::move(files), std::move(picked));
  subset->MarkAsPicked();
  return subset;
}

std::shared_ptr<TableSubset> LakeTable::MakeSubset(std::vector<std::size_t> files) {
  if (input_.snapshot && !rows_) {
    std::vector<table::FilePtr> records;
    for (const std::size_t file : files) records.push_back(input_.table().data_files()[file]);
    io::Input input = io::OpenInput(workspace_.context, input_.snapshot, std::move(records));
    RowSet live = input.rows->LiveRows();
    return std::make_shared<TableSubset>(workspace_, *this, std::move(input), std::move(files),
                                         std::move(live));
  }
  RowSet rows(input_.rows->size());
  for (const std::size_t index : files) {
    const types::SourceFile& file = input_.rows->files()[index];
    rows.AddRange(file.first, file.first + file.rows);
  }
  rows.KeepOnly(rows_ ? rows_->Copy() : input_.rows->LiveRows());
  return std::make_shared<TableSubset>(workspace_, *this, input_, std::move(files),
                                       std::move(rows));
}

}  // namespace lakekey::query
