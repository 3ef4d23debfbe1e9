#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "base/arrow_status.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/packing.h"
#include "base/text.h"
#include "delta/checkpoint.h"
#include "delta/checkpoint_columns.h"
#include "delta/log_cleanup.h"
#include "format/parquet/writer.h"
#include "keys/hash.h"
#include "storage/remote.h"

namespace lakekey::delta {
namespace {

constexpr std::int64_t kDefaultCheckpointInterval = 10;
constexpr std::size_t kBatchRows = 8192;
// Up to so many file actions are quicker to write again than to find in sidecars.
constexpr std::size_t kMaxInlineActions = 2000;

// A checkpoint must appear whole, so it is gathered before it is put.
class MemoryFile final : public storage::OutputFile {
 public:
  explicit MemoryFile(std::string& bytes) : bytes_(bytes) {}
  void Write(std::string_view bytes) override { bytes_ += bytes; }
  void Close() override {}
  std::int64_t size() const override { return std::ssize(bytes_); }

 private:
  std::string& bytes_;
};

// What one Parquet file of a checkpoint holds.
struct CheckpointContent {
  std::vector<std::pair<std::string, ArrayPtr>> state;
  std::span<const table::FilePtr> adds;
  std::span<const RemoveFile> removes;
};

std::string EncodeContent(const Context& context, const Definition& table,
                          CheckpointContent content) {
  auto& columns = content.state;
  columns.emplace_back("add", AddColumn({}, table));
  columns.emplace_back("remove", RemoveColumn({}));
  arrow::FieldVector fields;
  for (const auto& [name, array] : columns) fields.push_back(arrow::field(name, array->type()));
  const SchemaPtr schema = arrow::schema(fields);

  std::string bytes;
  format::ParquetWriter writer(context, std::make_unique<MemoryFile>(bytes), schema,
                               {.for_delta = true, .compression = table.Compression()});
  const auto write = [&](const std::string& kind, const ArrayPtr& actions) {
    context.CheckCancelled();
    std::vector<ArrayPtr> arrays;
    for (const FieldPtr& field : fields) {
      arrays.push_back(field->name() == kind
                           ? actions
                           : Ok(arrow::MakeArrayOfNull(field->type(), actions->length())));
    }
    writer.Write(arrow::RecordBatch::Make(schema, actions->length(), std::move(arrays)));
  };
  for (const auto& [name, array] : columns) write(name, array);
  const auto block = [](const auto& items, std::size_t first) {
    return items.subspan(first, std::min(kBatchRows, items.size() - first));
  };
  for (std::size_t i = 0; i < content.adds.size(); i += kBatchRows)
    write("add", AddColumn(block(content.adds, i), table));
  for (std::size_t i = 0; i < content.removes.size(); i += kBatchRows)
    write("remove", RemoveColumn(block(content.removes, i)));
  writer.Close();
  return bytes;
}

void DescribeAction(std::string& out, const AddFile& file) {
  for (const std::string& text :
       {file.path, file.DeletesId(), file.stats, file.clustering_provider.value_or("")})
    PackText(out, text);
  for (const NullableMap* map : {&file.partition_values, &file.tags}) {
    for (const auto& [name, value] : *map) PackText(out, value ? name + '=' + *value : name);
  }
  for (const std::int64_t number : {file.size, file.modified_ms, file.base_row_id.value_or(-1),
                                    file.default_row_commit_version.value_or(-1)})
    Pack(out, number);
}

// The start of a sidecar's name, which says what it holds.
std::string NameOfContent(const std::string& layout, const CheckpointContent& content) {
  std::string text = layout;
  for (const table::FilePtr& file : content.adds) DescribeAction(text, AsDelta(*file));
  for (const RemoveFile& remove : content.removes) {
    DescribeAction(text, *remove.file);
    Pack(text, remove.deleted_ms);
  }
  return Str("{}{:016x}-", content.adds.empty() ? "removes-" : kAddsSidecarPrefix,
             keys::HashBytes(text));
}

// Cuts after the paths with certain hashes, so an action that comes or goes changes one part.
template <typename Action, typename FileOf>
std::vector<std::span<const Action>> CutByContent(std::span<const Action> actions,
                                                  const FileOf& file_of) {
  // Few enough for a reader to open, and small enough to write again.
  const auto mean_size = std::bit_ceil(
      std::max<std::size_t>(256, static_cast<std::size_t>(4 * std::sqrt(actions.size()))));
  std::vector<std::span<const Action>> parts;
  for (std::size_t first = 0, i = 0; i < actions.size(); ++i) {
    if (i + 1 < actions.size() && keys::HashBytes(file_of(actions[i])->path) % mean_size != 0)
      continue;
    parts.push_back(actions.subspan(first, i + 1 - first));
    first = i + 1;
  }
  return parts;
}

// Writes the sidecars that differ from those of the last checkpoint, and returns all.
std::vector<Sidecar> WriteSidecars(const Context& context, const Snapshot& snapshot,
                                   const CheckpointContent& all) {
  const Definition& table = AsDelta(*snapshot.definition());
  std::vector<CheckpointContent> parts;
  for (const auto adds : CutByContent(all.adds, std::identity())) parts.push_back({.adds = adds});
  for (const auto removes : CutByContent(all.removes, std::mem_fn(&RemoveFile::file)))
    parts.push_back({.removes = removes});
  std::map<std::string, Sidecar> earlier;
  for (const Sidecar& sidecar : snapshot.ReadSidecars()) earlier[sidecar.path] = sidecar;

  const std::string layout = table.Signature() + AddColumn({}, table)->type()->ToString();
  std::vector<Sidecar> sidecars(parts.size());
  storage::ParallelRequests(context, table.path(), parts.size(), [&](std::size_t i) {
    const std::string start = NameOfContent(layout, parts[i]);
    if (const auto same = earlier.lower_bound(start);
        same != earlier.end() && same->first.starts_with(start)) {
      sidecars[i] = same->second;
      return;
    }
    const std::string bytes = EncodeContent(context, table, parts[i]);
    sidecars[i] = {start + NewUuid() + ".parquet", std::ssize(bytes), NowMs()};
    storage::For(table.path())
        .Put(storage::JoinPath(LogPath(table.path(), kSidecarFolder), sidecars[i].path), bytes,
             storage::Durability::kDurable);
  });
  return sidecars;
}

std::string CheckpointPath(const Snapshot& snapshot) {
  return LogPath(snapshot.path(), Str("{:020}.checkpoint.parquet", snapshot.number()));
}

// Returns whether _last_checkpoint names it.
bool PutCheckpoint(const Context& context, const Snapshot& snapshot,
                   std::vector<RemoveFile> tombstones, bool replaces) {
  const Definition& table = AsDelta(*snapshot.definition());
  table.RequireWritable();
  CheckpointContent content{StateColumns(snapshot), snapshot.files(), tombstones};
  std::size_t actions = content.adds.size() + content.removes.size();
  if (table.WritesV2Checkpoints() && actions > kMaxInlineActions) {
    std::ranges::sort(tombstones, {}, [](const RemoveFile& remove) {
      return std::tie(remove.deleted_ms, remove.file->path);
    });
    content.state.emplace_back("sidecar", SidecarColumn(WriteSidecars(context, snapshot, content)));
    content.adds = {};
    content.removes = {};
  }
  for (const auto& [name, array] : content.state) actions += array->length();
  const std::string bytes = EncodeContent(context, table, std::move(content));

  storage::Storage& storage = storage::For(table.path());
  if (!storage.PutIfAbsent(CheckpointPath(snapshot), bytes)) {
    if (!replaces) return false;
    storage.Put(CheckpointPath(snapshot), bytes, storage::Durability::kDurable);
  }
  if (table.log()->CheckpointHint() > snapshot.number()) return false;
  storage.Put(LogPath(table.path(), "_last_checkpoint"),
              Str(R"({{"version":{},"size":{},"sizeInBytes":{},"numOfAddFiles":{}}})",
                  snapshot.number(), actions, bytes.size(), snapshot.files().size()),
              storage::Durability::kDurable);
  return true;
}

}  // namespace

bool WriteCheckpoint(const Context& context, const Snapshot& snapshot) {
  std::vector<RemoveFile> tombstones = snapshot.ReadRemoves();
  const std::int64_t cutoff_ms = NowMs() - snapshot.definition()->RetentionMs();
  std::erase_if(tombstones,
                [&](const RemoveFile& remove) { return remove.deleted_ms < cutoff_ms; });
  return PutCheckpoint(context, snapshot, std::move(tombstones), /*replaces=*/false);
}

std::string ReplaceCheckpoint(const Context& context, const Snapshot& snapshot) {
  PutCheckpoint(context, snapshot, {}, /*replaces=*/true);
  return CheckpointPath(snapshot);
}

void CheckpointIfDue(const Context& context, const Snapshot& snapshot) noexcept {
  try {
    const char* failure = "its checkpoint was not written";
    try {
      const std::int64_t interval = std::max<std::int64_t>(
          AsDelta(*snapshot.definition())
              .Number("delta.checkpointInterval", kDefaultCheckpointInterval),
          1);
      if (snapshot.number() == 0 || snapshot.number() % interval != 0 ||
          !WriteCheckpoint(context, snapshot))
        return;
      failure = "its log was not cleaned up";
      CleanLog(context, snapshot, snapshot.number() / interval);
    } catch (const std::exception& error) {
      context.Warn(
          Str("version {} is committed, but {}: {}", snapshot.number(), failure, error.what()));
    }
  } catch (...) {
    // Not even the caller's handler of warnings may turn a commit into a failure.
    return;
  }
}

}  // namespace lakekey::delta
