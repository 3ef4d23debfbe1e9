#include <algorithm>
#include <set>

#include "apply/ingested_files.h"
#include "apps/stream/source.h"
#include "base/clock.h"
#include "base/error.h"
#include "format/text/header_checks.h"
#include "io/file_names.h"
#include "io/hive_source.h"
#include "io/kafka.h"
#include "table/cursor/file_cursor.h"
#include "table/cursor/version1_files.h"

namespace lakekey::stream {
namespace {

// An unreadable file counts as half written for this long, and as damaged after that.
constexpr std::int64_t kWritingMs = 3'600'000;
constexpr std::int64_t kSettlingMs = 1000;
constexpr std::int64_t kHeadBytes = 1 << 18;

// What the names of the offsets start with: of the file cursor's record, and of an earlier release.
constexpr std::string_view kRecordPrefix = "files/";
constexpr std::string_view kVersion1Prefix = "file:";

// What is known of whether a file is complete.
struct Activity {
  bool is_growing = false;
  bool may_be_open = false;  // A writer may have it open, though it is not growing.
  bool is_old = false;
};

// Where the next record of a text file starts.
struct FileOffset {
  std::int64_t next = 0;
  std::int64_t line = 1;
};

class RecordInCheckpoint final : public table::FileStore {
 public:
  explicit RecordInCheckpoint(Offsets& offsets) : offsets_(offsets) {}

  std::string Get(const std::string& key) const override {
    return offsets_.Get(NameOf(key)).value_or("");
  }

  table::KeyValues Scan(const std::string& prefix, std::size_t /*most*/) const override {
    table::KeyValues found;
    for (auto& [name, value] : offsets_.List(NameOf(prefix)))
      found.emplace_hint(found.end(), name.substr(kRecordPrefix.size()), std::move(value));
    return found;
  }

  void Apply(const table::KeyValues& changes) {
    for (const auto& [key, value] : changes) offsets_.Set(NameOf(key), value);
  }

 private:
  static std::string NameOf(const std::string& key) { return std::string(kRecordPrefix) + key; }

  Offsets& offsets_;
};

table::FileRules RulesOf(const StreamOptions& options) {
  table::FileRules rules;
  rules.source = options.source.path;
  rules.anchors = {options.checkpoint};
  if (options.output.path != "-" && !io::IsKafka(options.output.path))
    rules.anchors.push_back(options.output.path);
  rules.text = options.source.text;
  rules.appends = true;
  rules.comparison = table::Comparison::kSamples;
  rules.follows = !options.once;
  rules.allow_overwrites = options.allow_overwrites;
  if (options.copied_files) rules.copies_are_new = options.copied_files == CopiedFiles::kNew;
  rules.overwrite_hint =
      Msg("put it back as it was; or add `--allow-overwrites on` to read it from its start, or "
          "`--allow-overwrites off` to skip what it holds now");
  rules.copy_hint =
      Msg("add `--copied-files same` to go on in the copy, or `--copied-files new` to read it from "
          "its start");
  return rules;
}

class FolderStreamSource final : public StreamSource {
 public:
  FolderStreamSource(const Context& context, const StreamOptions& options, Offsets& offsets)
      : context_(context),
        options_(options),
        offsets_(offsets),
        record_(offsets),
        cursor_(context, RulesOf(options), record_) {
    std::vector<table::FileEntry> entries;
    for (const auto& [name, offset] : offsets.List(std::string(kVersion1Prefix))) {
      entries.push_back(table::EntryOfOffset(name.substr(kVersion1Prefix.size()), offset));
      version1_names_.push_back(name);
    }
    cursor_.Migrate(std::move(entries));
  }

  Status Read(BatchBuilder& builder) override {
    // --once reads only the files that exist when it starts.
    if (next_ == pending_.size() && !(options_.once && has_listed_)) List();
    for (; next_ < pending_.size() && !builder.IsFull(); ++next_) {
      if (!ReadFile(pending_[next_], builder)) break;
      lag_ -= sizes_[next_];
      feed_.reset();
      feed_text_ = nullptr;
      pending_[next_] = {};
    }
    if (cursor_.should_commit() || cursor_.has_moves()) {
      record_.Apply(cursor_.Changes());
      cursor_.ForgetChanges();
      for (const std::string& name : std::exchange(version1_names_, {})) offsets_.Set(name, "");
    }
    const bool has_more = next_ < pending_.size();
    return {.has_more = has_more, .may_read_ahead = has_more, .lag = lag_};
  }

 private:
  enum class Outcome : std::uint8_t { kDone, kFull, kHalfWritten };

  void List() {
    const std::string& path = options_.source.path;
    try {
      listing_ = apply::ForCursor(
          io::ListFiles(has_listed_ ? silent_ : context_, path, options_.source.format));
    } catch (const Error& error) {
      // A log that is being rotated is missing for a moment.
      if (error.kind() != ErrorKind::kNotFound || !(io::HasWildcard(path) || listing_.is_one_file))
        throw;
      if (!listing_.is_one_file)
        listing_.root = path.substr(0, path.rfind('/', path.find_first_of("*?[")) + 1);
      listing_.paths.clear();
    }
    has_listed_ = true;
    pending_ = cursor_.Plan(listing_);
    next_ = 0;
    lag_ = 0;
    sizes_.clear();
    for (const table::PendingFile& pending : pending_)
      lag_ += sizes_.emplace_back(pending.file->status().size);
  }

  void WarnOnce(const std::string& message) {
    if (warned_.insert(message).second) context_.Warn(message);
  }

  Activity ActivityOf(table::SourceFile& file) const {
    const std::int64_t age_ms = NowMs() - file.status().modified_ms;
    const storage::Writers writers = storage::WritersOf(file.path());
    const storage::InputFile& bytes = *file.Bytes();
    return {
        .is_growing = !bytes.is_remote() &&
                      (writers == storage::Writers::kSome || bytes.size() != file.status().size ||
                       (!options_.once && age_ms >= 0 && age_ms < kSettlingMs)),
        .may_be_open = writers == storage::Writers::kUnknown,
        .is_old = age_ms > kWritingMs};
  }

  // Returns false if the batch filled up before the file ended.
  bool ReadFile(table::PendingFile& pending, BatchBuilder& builder) {
    table::SourceFile& file = *pending.file;
    table::FileEntry& entry = pending.entry;
    const Format format = listing_.format.value_or(Format::kParquet);
    Activity activity;
    io::Input rows;
    try {
      // The next listing will show what became of a file that has changed since this one.
      if (!file.Refresh(entry, table::Comparison::kSamples)) return true;
      activity = ActivityOf(file);
      if (pending.failure) std::rethrow_exception(pending.failure);
      if (file.is_text()) {
        file.Text();
      } else if (file.status().size > 0) {
        rows = {io::WithHivePartitions(
            format::OpenFiles(context_, file.path(),
                              {{file.path(), [bytes = file.Bytes()] { return bytes; }}}, format),
            listing_.root)};
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kNotFound) return true;
      if (error.kind() != ErrorKind::kBadInput || activity.is_old) throw;
      if (!activity.is_growing) WarnOnce(Str("{} is left until it is complete", file.path()));
      return true;
    }

    const table::FileEntry before = entry;
    Outcome outcome = Outcome::kDone;
    if (rows.rows) {
      file.Cover(entry, 0);
      rows = io::WithTypes(context_, rows, options_.source.text);
      entry.row = builder.AddRows(rows, entry.row);
      if (entry.row < rows.rows->size()) outcome = Outcome::kFull;
    } else if (file.status().size > 0) {
      FileOffset offset{entry.content.size, entry.line};
      outcome = Outcome::kHalfWritten;
      if (OpenFeed(file.path(), file.Text(), format, activity, offset)) {
        outcome = ReadText(*file.Text(), activity, offset, builder);
        entry.line = offset.line;
        file.Cover(entry, offset.next);
        file.NoteRecords(entry, &feed_->splitter());
      }
    }
    entry.is_finished = outcome == Outcome::kDone;
    cursor_.Advance(pending, before);
    return outcome != Outcome::kFull;
  }

  // Returns false if the file has too few lines yet to tell its layout.
  bool OpenFeed(const std::string& path, const std::shared_ptr<storage::InputFile>& file,
                Format format, const Activity& activity, FileOffset& offset) {
    if (feed_ && feed_text_ == file) return true;
    const TextOptions& text = options_.source.text;
    if (offset.next == 0 && format != Format::kJsonl && !activity.is_old &&
        file->size() < kHeadBytes) {
      // A header must be whole, and while the file grows, so must a row that shows it to be one.
      const std::int64_t lines =
          text.skip_lines.value_or(0) + (text.no_header ? 0 : 1) + (activity.is_growing ? 1 : 0);
      if (format::CountLineBreaks(table::ReadRange(*file, 0, kHeadBytes)) < lines) return false;
    }
    feed_.emplace(context_, path, file, format, text);
    feed_text_ = file;
    if (!feed_->splitter().has_layout()) return false;
    if (!text.skip_lines) part_headers_.Add(path, feed_->splitter().header().written);
    if (offset.next == 0) {
      offset.next = feed_->splitter().rows_begin();
      offset.line = feed_->FirstLine();
      feed_->WarnOfLayout();
    }
    feed_->FindTotals(offset.next);
    return true;
  }

  // Whether the last record, which may lack its line break, is complete.
  bool IsWhole(std::string_view rest, const Activity& activity, FileOffset offset,
               const BatchBuilder& builder) {
    if (activity.is_growing) return rest.empty();
    Records last{.name = feed_->name(), .feed = &*feed_};
    std::string_view after = rest;
    last.AddLines(after, offset.next, offset.line, SIZE_MAX, true);
    if (last.items.empty() || activity.is_old || rest.ends_with('\n') || rest.ends_with('\r'))
      return true;
    // A CSV line that is cut off in its last field can be read too.
    if (activity.may_be_open && format::IsDelimited(feed_->splitter().format())) return false;
    return builder.LastRecordParses(last);
  }

  Outcome ReadText(const storage::InputFile& file, const Activity& activity, FileOffset& offset,
                   BatchBuilder& builder) {
    Outcome outcome = Outcome::kFull;
    for (std::int64_t most = 0; outcome == Outcome::kFull && !builder.IsFull();) {
      Records records{.name = feed_->name(), .root = listing_.root, .feed = &*feed_};
      const std::string block = table::ReadRange(
          file, offset.next, most = std::max({most, builder.room_bytes(), kHeadBytes}));
      const bool reaches_end = offset.next + std::ssize(block) == file.size();
      std::string_view rest = block;
      records.AddLines(rest, offset.next, offset.line, builder.room_rows(), false);
      if (reaches_end && std::ssize(records.items) < builder.room_rows()) {
        const bool is_whole = IsWhole(rest, activity, offset, builder);
        if (is_whole) records.AddLines(rest, offset.next, offset.line, SIZE_MAX, true);
        if (!is_whole && !activity.is_growing)
          WarnOnce(Str("the last line of {} is left until it is complete", records.name));
        outcome = is_whole ? Outcome::kDone : Outcome::kHalfWritten;
      }
      // One record is longer than the block.
      if (rest.size() == block.size()) most *= 2;
      builder.AddRecords(records);
    }
    // If the file grows, its total is checked again, since it may turn out to be a row.
    if (const auto& total = feed_->open_total(); total && outcome != Outcome::kFull) {
      offset.next = total->offset;
      offset.line = total->line;
    }
    return outcome;
  }

  const Context& context_;
  const Context silent_{{.threads = 1}};
  const StreamOptions& options_;
  Offsets& offsets_;
  RecordInCheckpoint record_;
  table::FileCursor cursor_;
  std::vector<std::string> version1_names_;
  bool has_listed_ = false;
  table::FileListing listing_;
  std::vector<table::PendingFile> pending_;
  std::vector<std::int64_t> sizes_;  // Of those files, when they were listed.
  std::size_t next_ = 0;
  std::int64_t lag_ = 0;
  std::set<std::string> warned_;
  format::PartHeaders part_headers_;
  std::optional<TextFeed> feed_;  // The text file being read.
  table::InputPtr feed_text_;
};

}  // namespace

std::unique_ptr<StreamSource> OpenFolderStreamSource(const Context& context,
                                                     const StreamOptions& options,
                                                     Offsets& offsets) {
  return std::make_unique<FolderStreamSource>(context, options, offsets);
}

}  // namespace lakekey::stream
