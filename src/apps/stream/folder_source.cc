#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <sstream>
#include <unordered_map>

#include "apps/stream/source.h"
#include "base/clock.h"
#include "base/error.h"
#include "format/text/decompress.h"
#include "format/text/header_checks.h"
#include "io/file_names.h"
#include "io/hive_source.h"
#include "keys/hash.h"
#include "storage/remote.h"

namespace lakekey::stream {
namespace {

// An unreadable file counts as half written for this long, and as damaged after that.
constexpr std::int64_t kWritingMs = 3'600'000;
constexpr std::int64_t kSettlingMs = 1000;
constexpr std::int64_t kHeadBytes = 1 << 18;

enum class Writers : std::uint8_t { kNone, kSome, kUnknown };

// The system grants a read lease only on a file that nobody has open for writing. It grants none
// on other users' files, or on network file systems.
Writers WritersOf(const std::string& path) {
  const storage::Descriptor file(path, O_RDONLY);
  // A writer that comes while the lease is held raises a signal, which must be a harmless one.
  fcntl(file.fd(), F_SETSIG, SIGURG);
  if (fcntl(file.fd(), F_SETLEASE, F_RDLCK) == 0) return Writers::kNone;
  return errno == EAGAIN ? Writers::kSome : Writers::kUnknown;
}

// What is known of whether a file is complete.
struct Activity {
  bool is_growing = false;
  bool may_be_open = false;  // A writer may have it open, though it is not growing.
  bool is_old = false;
};

std::string ReadBytes(const storage::InputFile& file, std::int64_t offset, std::int64_t most) {
  std::string bytes(std::clamp<std::int64_t>(file.size() - offset, 0, most), '\0');
  file.ReadAt(offset, bytes.size(), bytes.data());
  return bytes;
}

// How far a file has been read.
struct FileOffset {
  std::int64_t done_size = -1;  // Its size when it was last read to its end.
  std::int64_t next = 0;        // A row of Parquet, or a byte of text.
  std::int64_t line = 1;
  std::int64_t preamble = 0;
  std::uint64_t tail = 0;  // A hash of the text before `next`, which shows that the file only grew.
};

std::uint64_t TailHash(const storage::InputFile& file, std::int64_t end) {
  const std::int64_t size = std::min<std::int64_t>(end, 4096);
  return keys::HashBytes(ReadBytes(file, end - size, size));
}

class FolderStreamSource final : public StreamSource {
 public:
  FolderStreamSource(const Context& context, const StreamOptions& options, Offsets& offsets)
      : context_(context), options_(options), offsets_(offsets) {}

  Status Read(BatchBuilder& builder) override {
    // --once reads only the files that exist when it starts.
    if (next_ == listing_.paths.size() && !(options_.once && has_listed_)) List();
    for (; next_ < listing_.paths.size() && !builder.IsFull(); ++next_) {
      if (!ReadFile(listing_.paths[next_], builder)) break;
      lag_ -= sizes_[next_];
      unpacked_ = nullptr;
      feed_.reset();
    }
    return {.has_more = next_ < listing_.paths.size(), .lag = lag_};
  }

 private:
  static std::string NameOf(const std::string& path) { return "file:" + storage::Canonical(path); }

  FileOffset OffsetOf(const std::string& path) const {
    FileOffset offset;
    if (const auto stored = offsets_.Get(NameOf(path))) {
      std::istringstream(*stored) >> offset.done_size >> offset.next >> offset.line >>
          offset.preamble >> offset.tail;
    }
    return offset;
  }

  void List() {
    const bool is_glob = io::HasWildcard(options_.source.path);
    try {
      listing_ = io::ListFiles(has_listed_ ? silent_ : context_, options_.source.path,
                               options_.source.format);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kNotFound || !is_glob) throw;
      listing_ = {};
    }
    has_listed_ = true;
    next_ = 0;
    lag_ = 0;
    sizes_.clear();
    std::erase_if(listing_.paths, [&](const std::string& path) {
      const auto entry = listing_.Stat(path);
      const auto [done, is_new] = done_sizes_.try_emplace(path);
      if (is_new) done->second = OffsetOf(path).done_size;
      if (!entry || entry->size == done->second) return true;
      sizes_.push_back(entry->size);
      lag_ += entry->size;
      return false;
    });
  }

  void WarnOnce(const std::string& message) {
    if (warned_.insert(message).second) context_.Warn(message);
  }

  // Returns false if the batch filled up before the file ended.
  bool ReadFile(const std::string& path, BatchBuilder& builder) {
    const auto entry = storage::For(path).Stat(path);
    if (!entry || entry->size == 0) return true;
    const std::int64_t age_ms = NowMs() - entry->modified_ms;
    auto file = storage::OpenKnown(path, *entry);
    // An object in a store appears atomically, so it never has a writer.
    const Writers writers = file->is_remote() ? Writers::kNone : WritersOf(path);
    const bool is_growing =
        !file->is_remote() && (writers == Writers::kSome || file->size() != entry->size ||
                               (!options_.once && age_ms >= 0 && age_ms < kSettlingMs));
    const Format format = listing_.format.value_or(Format::kParquet);
    io::Input rows;
    try {
      if (!format::IsText(format)) {
        rows = {io::WithHivePartitions(
            format::OpenFiles(context_, path, {{path, [file] { return file; }}}, format),
            listing_.root)};
      } else if (!unpacked_) {
        spool_.emplace(context_);
        packed_size_ = file->size();
        unpacked_ =
            format::DecompressAndTranscode(*file, path, options_.source.text.encoding, *spool_);
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadInput || age_ms > kWritingMs) throw;
      if (!is_growing) WarnOnce(Str("{} is left until it is complete", path));
      return true;
    }

    if (rows.rows) rows = io::WithTypes(context_, rows, options_.source.text);
    FileOffset offset = OffsetOf(path);
    const storage::InputFile& bytes = unpacked_ ? *unpacked_ : *file;
    const bool was_rewritten =
        offset.next > 0 &&
        (rows.rows ? TailHash(bytes, bytes.size()) : TailHash(bytes, offset.next)) != offset.tail;
    Outcome outcome = Outcome::kDone;
    if (was_rewritten) {
      context_.Warn(Str("{} has been rewritten since it was read, and is not read again", path));
    } else if (rows.rows) {
      offset.next = builder.AddRows(rows, offset.next);
      offset.tail = TailHash(bytes, bytes.size());
      if (offset.next < rows.rows->size()) outcome = Outcome::kFull;
    } else {
      const Activity activity{is_growing, writers == Writers::kUnknown, age_ms > kWritingMs};
      outcome = OpenFeed(path, unpacked_ ? unpacked_ : file, format, activity, offset)
                    ? ReadText(bytes, activity, offset, builder)
                    : Outcome::kHalfWritten;
    }
    if (outcome == Outcome::kDone)
      done_sizes_[path] = offset.done_size = unpacked_ ? packed_size_ : file->size();
    offsets_.Set(NameOf(path), Str("{} {} {} {} {}", offset.done_size, offset.next, offset.line,
                                   offset.preamble, offset.tail));
    return outcome != Outcome::kFull;
  }

  enum class Outcome : std::uint8_t { kDone, kFull, kHalfWritten };

  // Returns false if the file has too few lines yet to tell its layout.
  bool OpenFeed(const std::string& path, const std::shared_ptr<storage::InputFile>& file,
                Format format, const Activity& activity, FileOffset& offset) {
    if (feed_ && feed_size_ == file->size()) return true;
    const TextOptions& text = options_.source.text;
    if (offset.next == 0 && format != Format::kJsonl && !activity.is_old &&
        file->size() < kHeadBytes) {
      // A header must be whole, and while the file grows, so must a row that shows it to be one.
      const std::int64_t lines =
          text.skip_lines.value_or(0) + (text.no_header ? 0 : 1) + (activity.is_growing ? 1 : 0);
      if (format::CountLineBreaks(ReadBytes(*file, 0, kHeadBytes)) < lines) return false;
    }
    feed_.emplace(context_, path, file, format, text);
    feed_size_ = file->size();
    if (!feed_->splitter().has_layout()) return false;
    if (!text.skip_lines) part_headers_.Add(path, feed_->splitter().header().written);
    if (offset.next == 0) {
      offset.next = offset.preamble = feed_->splitter().rows_begin();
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
      const std::string block =
          ReadBytes(file, offset.next, most = std::max({most, builder.room_bytes(), kHeadBytes}));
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
    offset.tail = TailHash(file, offset.next);
    return outcome;
  }

  const Context& context_;
  const Context silent_{{.threads = 1}};
  const StreamOptions& options_;
  Offsets& offsets_;
  bool has_listed_ = false;
  io::Listing listing_;  // The files that have new data.
  std::vector<std::int64_t> sizes_;
  std::size_t next_ = 0;
  std::int64_t lag_ = 0;
  std::unordered_map<std::string, std::int64_t> done_sizes_;
  std::set<std::string> warned_;
  format::PartHeaders part_headers_;
  std::optional<TextFeed> feed_;  // The text file being read.
  std::int64_t feed_size_ = 0;
  // The file being read, if it is compressed or not in UTF-8.
  std::optional<format::Spool> spool_;
  std::shared_ptr<storage::InputFile> unpacked_;
  std::int64_t packed_size_ = 0;  // The file's size when it was unpacked.
};

}  // namespace

std::unique_ptr<StreamSource> OpenFolderStreamSource(const Context& context,
                                                     const StreamOptions& options,
                                                     Offsets& offsets) {
  return std::make_unique<FolderStreamSource>(context, options, offsets);
}

}  // namespace lakekey::stream
