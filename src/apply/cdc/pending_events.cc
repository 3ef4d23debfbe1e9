#include "apply/cdc/pending_events.h"

#include <algorithm>
#include <charconv>

#include "apply/cdc/debezium.h"
#include "base/clock.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "io/kafka.h"
#include "io/pipes.h"
#include "keys/hash.h"
#include "table/change_feed.h"

namespace lakekey::apply {
namespace {

// While a folder is followed, a file this young may still be being written.
constexpr std::int64_t kMinFileAgeMs = 1000;
constexpr const char* kRebuildHint =
    "apply the source to a new table, which starts from all of its rows";

}  // namespace

PendingEvents::PendingEvents(const Context& context, const CdcOptions& options,
                             const CdcDeclaration& declaration, const table::SnapshotPtr& table,
                             std::optional<io::Input>& once)
    : context_(context),
      options_(options),
      declaration_(declaration),
      table_(table),
      files_(table, "cdc." + declaration.id) {
  const Source& source = options.source;
  if (options.snapshot_version) {
    const auto last = declaration.Recorded(table, "snapshot");
    if (last >= options.snapshot_version) {
      context.Warn(Str("{} already has snapshot {}, so snapshot {} is skipped", options.table.path,
                       *last, *options.snapshot_version));
      return;
    }
    progress_["snapshot"] = *options.snapshot_version;
    if (!once) once = io::OpenInput(context, source);
    input_ = *once;
  } else if (io::IsKafka(source.path)) {
    OpenTopic();
  } else if (source.stream == nullptr && source.path != "-" && catalog::IsTable(source.path)) {
    OpenTable();
  } else {
    OpenFiles(once);
  }
}

void PendingEvents::OpenFiles(std::optional<io::Input>& once) {
  Source source = options_.source;
  io::InputOptions how;
  if (options_.debezium) {
    source.format = Format::kJsonl;
    how.translate = std::bind_front(FlattenDebezium, std::cref(context_));
  }
  if (source.stream != nullptr || io::IsPipe(source.path)) {
    if (!once) once = io::OpenInput(context_, source, how);
    input_ = *once;
    return;
  }
  how.wanted = [&](const std::string& path, const storage::Entry& entry) {
    if (options_.follow && std::abs(NowMs() - entry.modified_ms) < kMinFileAgeMs) return false;
    return files_.AddIfNew(path, entry);
  };
  const io::Input input = io::OpenInput(context_, source, how);
  if (!files_.empty()) input_ = input;
}

void PendingEvents::ReadToEnd(std::map<std::int32_t, std::int64_t>& offsets,
                              storage::SpillFile& lines) {
  constexpr std::size_t kBlockBytes = 1 << 20;
  io::KafkaReader reader(
      context_, options_.source.path, options_.kafka,
      [&](std::int32_t partition) {
        return offsets.contains(partition) ? std::optional(offsets.at(partition)) : std::nullopt;
      },
      true);
  std::string block;
  std::int64_t line = 0;
  reader.Read({}, [&](std::int32_t partition, std::int64_t offset, std::string_view value) {
    ++line;
    if (ranges_.empty() || ranges_.back().partition != partition ||
        ranges_.back().offset + line - ranges_.back().line != offset) {
      ranges_.push_back({line, partition, offset});
    }
    io::AppendAsLine(value, block);
    if (block.size() >= kBlockBytes) lines.Append(std::exchange(block, {}));
    return true;
  });
  lines.Append(block);
  for (const auto& [number, partition] : reader.partitions()) offsets[number] = partition.next;
}

void PendingEvents::OpenTopic() {
  const std::string& url = options_.source.path;
  const auto name = [topic = io::TopicOf(url)](std::int32_t partition) {
    return Str("kafka:{}:{}", topic, partition);
  };
  std::map<std::int32_t, std::int64_t> recorded;
  for (std::int32_t partition = 0;
       const auto offset = declaration_.Recorded(table_, name(partition)); ++partition) {
    recorded[partition] = *offset;
  }
  auto offsets = recorded;
  auto lines = std::make_shared<storage::SpillFile>(context_);
  ReadToEnd(offsets, *lines);
  // Until its first event a table can record nothing, and the next look would start anew.
  const bool can_record = table_ && ReadCdcDeclaration(*table_->definition());
  while (!can_record && lines->size() == 0 && options_.follow) {
    Pause(context_, *options_.follow);
    ReadToEnd(offsets, *lines);
  }
  if (!can_record && lines->size() == 0 && !options_.kafka.start.empty()) {
    context_.Warn(Msg("{} has applied no event yet, so the next run looks for its `--start` anew",
                      options_.table.path));
  }
  if (offsets == recorded) return;
  for (const auto& [partition, offset] : offsets) progress_[name(partition)] = offset;
  std::vector<format::NamedInput> files = {
      {.name = url, .open = [lines] { return lines; }, .is_one_per_line = true}};
  TextOptions text = options_.source.text;
  try {
    if (options_.debezium) FlattenDebezium(context_, files, text);
    input_ = {format::OpenFiles(context_, url, std::move(files), Format::kJsonl, text),
              Format::kJsonl};
  } catch (const Error& error) {
    throw WithKafkaOffsets(error);
  }
}

Error PendingEvents::WithKafkaOffsets(const Error& error) const {
  std::string message = error.what();
  const std::string& url = options_.source.path;
  for (const std::string& lead : {url + ", line ", url + " line "}) {
    const std::size_t begin = message.find(lead);
    if (begin == std::string::npos) continue;
    std::int64_t line = 0;
    const char* end =
        std::from_chars(&message[begin + lead.size()], message.data() + message.size(), line).ptr;
    const auto after = std::ranges::upper_bound(ranges_, line, {}, &OffsetRange::line);
    if (after == ranges_.begin()) continue;
    const OffsetRange& range = *std::prev(after);
    message.replace(
        begin, end - &message[begin],
        Str("{}, partition {}, offset {}", url, range.partition, range.offset + line - range.line));
  }
  return {error.kind(), message, error.advice()};
}

void PendingEvents::OpenTable() {
  const std::string& path = options_.source.path;
  if (options_.debezium) {
    throw Error(ErrorKind::kUsage,
                Msg("`--debezium` reads lines of JSON, and {} is a Delta table", path),
                Msg("leave out `--debezium`"));
  }
  const table::SnapshotPtr source = catalog::OpenTable(context_, path, options_.source.version);
  // Recorded by path, so that another table in its place is not mistaken for a new source.
  const std::string name = storage::Canonical(path);
  const std::int64_t id =
      static_cast<std::int64_t>(keys::HashBytes(source->definition()->id()) >> 1);
  const auto last = declaration_.Recorded(table_, "version:" + name);
  if (last) {
    const table::SnapshotId applied(*last);
    const auto fingerprint = declaration_.Recorded(table_, "commit:" + name);
    if (declaration_.Recorded(table_, "id:" + name) != id ||
        (!source->Includes(applied) && !options_.source.version) ||
        (fingerprint && source->Fingerprint(applied).value_or(*fingerprint) != *fingerprint)) {
      throw Error(ErrorKind::kConflict,
                  Str("{} has been replaced since {} applied its version {}", path,
                      options_.table.path, *last),
                  kRebuildHint);
    }
    if (!source->Successor(applied)) return;
  }
  progress_ = {{"version:" + name, source->version().number()},
               {"id:" + name, id},
               {"commit:" + name, source->Fingerprint(source->version()).value_or(-1)}};
  if (!last) {
    input_ = options_.change_feed ? io::Input{table::OpenAsChanges(context_, *source)}
                                  : io::OpenInput(context_, source);
    input_ = io::WithTypes(context_, input_, options_.source.text);
    return;
  }
  try {
    const table::SnapshotId since(*last);
    input_ = options_.change_feed ? io::Input{table::OpenChanges(context_, *source, since)}
                                  : OpenAppends(context_, source, since);
    input_ = io::WithTypes(context_, input_, options_.source.text);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kUnsupported) throw;
    throw Error(error.kind(),
                Str("{} cannot catch up with its source: {}", options_.table.path, error.what()),
                kRebuildHint);
  }
}

io::Input OpenAppends(const Context& context, const table::SnapshotPtr& source,
                      table::SnapshotId since) {
  // Commits give the order of arrival, whatever the writers' clocks said.
  std::vector<table::FilePtr> files;
  for (const table::SnapshotId version : source->VersionsSince(since)) {
    auto added =
        table::ReadAppends(*source, version, Msg("add `--change-feed` to follow its changes"));
    std::ranges::sort(added, {}, &table::DataFile::path);
    for (const table::FilePtr& file : added) {
      const std::string path = file->Locate(source->path());
      if (!storage::For(path).Stat(path))
        throw Error(ErrorKind::kNotFound, Str("{} has been vacuumed", path));
      files.push_back(file);
    }
  }
  return io::OpenInput(context, source, std::move(files));
}

void PendingEvents::Record(table::Transaction& transaction) const {
  files_.Record(transaction);
  if (options_.step) transaction.SetAppVersion(options_.step->app, options_.step->version);
  for (const auto& [what, value] : progress_)
    transaction.SetAppVersion(declaration_.AppId(what), value);
}

}  // namespace lakekey::apply
