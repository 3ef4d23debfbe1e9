#include "io/file_sink.h"

#include <arrow/record_batch.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/tasks.h"
#include "format/registry.h"
#include "io/endings.h"
#include "io/folder_replacement.h"
#include "io/table_folders.h"
#include "storage/descriptor.h"
#include "storage/names.h"
#include "storage/staged_objects.h"
#include "storage/staged_path.h"
#include "storage/storage.h"
#include "storage/sync_group.h"

namespace lakekey::io {
namespace {

namespace fs = std::filesystem;

class FileSink final : public Sink {
 public:
  FileSink(const Context& context, Output output, Format format)
      : context_(context),
        output_(std::move(output)),
        format_(format),
        is_folder_(!IsPipe(output_.path) && !FormatOf(output_.path) &&
                   !(format::IsText(format) && HasPlainTextEnding(output_.path))) {
    if (is_folder_ || HasReadOnlyEnding(output_.path)) RequireNoFileEnding(output_.path);
    if (output_.append || !output_.partition_by.empty() || !output_.properties.empty() ||
        output_.deletion_vectors) {
      throw Error(ErrorKind::kUsage, Str("{} is not a Delta table", output_.path),
                  Msg("`--append`, `--partition-by`, `--property` and `--deletion-vectors` are for "
                      "tables; give an output without a file ending"));
    }
    if (!format::IsText(format) && CompressionOf(output_.path) != format::Compression::kNone) {
      throw Error(
          ErrorKind::kUsage, Str("{} would be compressed twice", output_.path),
          Str("end the name in .{}; its pages are compressed already", format::NameOf(format)));
    }
    const Format named = FormatOf(output_.path).value_or(format);
    if (named != format && !(format::IsDelimited(named) && format::IsDelimited(format))) {
      throw Error(ErrorKind::kUsage,
                  Msg("{} is named as {}, but `--format` says {}", output_.path,
                      format::NameOf(named), format::NameOf(format)),
                  Msg("change the ending, or leave out `--format`"));
    }
    if (!format::IsText(format) && output_.path == "-" && isatty(STDOUT_FILENO) != 0) {
      throw Error(ErrorKind::kUsage,
                  Str("{} cannot be shown on a terminal", format::Describe(format).title),
                  Msg("write it to a file with `-o`, or pipe it to a program"));
    }
    if (storage::IsName(output_.path)) {
      throw Error(
          ErrorKind::kUsage,
          Str("{} is in a catalog, where lakekey writes only tables", output_.path),
          Msg("give the table's name alone, without `--format`, or write the files to a path"));
    }
    if (IsPipe(output_.path)) return;
    RequireOutsideTables(output_.path);
    CheckTarget();
    if (storage::IsRemote(output_.path)) {
      objects_.emplace(output_.overwrite && !is_folder_);
    } else {
      staged_.emplace(output_.path);
      if (is_folder_ && output_.overwrite) replacement_.emplace(output_.path, format_);
    }
  }

  Format format() const override { return format_; }

  void Offer(format::StoredRowGroups groups) {
    if (format_ == Format::kParquet) stored_ = std::move(groups);
  }

  void Stage(const Feed& feed) override {
    Progress progress(context_, "writing", feed.rows());
    try {
      is_folder_ ? WriteFolder(feed, progress) : WriteFile(feed, progress);
      unsynced_.Sync();
    } catch (const Error& error) {
      // The user knows the output by its own name.
      std::string message = error.what();
      const std::size_t at = staged_ ? message.find(staged_->path()) : std::string::npos;
      if (at == std::string::npos) throw;
      throw Error(error.kind(), message.replace(at, staged_->path().size(), output_.path),
                  error.advice());
    }
  }

  Written Publish() override {
    if (replacement_ && staged_) replacement_->Finish(staged_->path());
    if (staged_) staged_->Publish(output_.overwrite);
    if (objects_) objects_->Publish(context_);
    return {.bytes = bytes_};
  }

 private:
  // The output itself, or the file of that name in it.
  std::unique_ptr<storage::OutputFile> Create(const std::string& name = "") {
    if (!staged_ && !objects_) return OpenPipe(context_, output_.path);
    std::string path = staged_ ? staged_->path() : output_.path;
    if (!name.empty()) path = storage::JoinPath(path, name);
    return objects_ ? objects_->Create(path) : unsynced_.Create(path);
  }

  // Frees a finished file's pages in the system's cache, as far as they are on disk. Later files
  // then reuse them, which is faster than fresh memory and does not evict the input.
  void Uncache([[maybe_unused]] const std::string& name) const {
#ifdef POSIX_FADV_DONTNEED
    if (!staged_) return;
    const storage::Descriptor file(storage::JoinPath(staged_->path(), name), O_RDONLY);
    posix_fadvise(file.fd(), 0, 0, POSIX_FADV_DONTNEED);
#endif
  }

  void CheckTarget() const {
    const std::string& path = output_.path;
    const auto entry = storage::For(path).Stat(path);
    if (!entry) return;
    if (entry->is_folder != is_folder_) {
      throw Error(ErrorKind::kExists,
                  Str("{} is a {}", path, entry->is_folder ? "folder" : "file, not a folder"),
                  "choose another output");
    }
    if (is_folder_ && storage::IsRemote(path)) {
      if (storage::For(path).List(path, "").empty()) return;
      throw Error(
          ErrorKind::kExists,
          Str("{} already exists, and a store cannot replace a folder in one step", path),
          Msg("choose a new folder, or write a Delta table, which `--overwrite` can replace"));
    }
    if (!output_.overwrite && !(is_folder_ && fs::is_empty(path))) {
      throw Error(ErrorKind::kExists, Str("{} already exists", path),
                  Msg("add `--overwrite` to replace it, or choose another output"));
    }
  }

  void WritePart(const Feed& feed, std::size_t part, format::FileWriter& writer, const Emit& emit,
                 Progress& progress) const {
    if (auto group = stored_ ? stored_(part) : nullptr)
      format::AnnounceStoredRowGroup(writer, std::move(group), emit);
    feed.read(part, [&](const BatchPtr& batch) {
      writer.Write(batch, emit);
      progress.Add(batch->num_rows());
    });
  }

  // All threads read for one writer.
  void WriteInOrder(const Feed& feed, std::size_t first_part, std::size_t end_part,
                    format::FileWriter& writer, Progress& progress) const {
    constexpr std::int64_t kMaxQueuedBytes = 128 << 20;
    OrderedFor(context_, end_part - first_part,
               std::min(kMaxQueuedBytes, context_.memory_limit_bytes() / 8),
               [&](std::size_t i, const Emit& emit) {
                 WritePart(feed, first_part + i, writer, emit, progress);
               });
  }

  void WriteFile(const Feed& feed, Progress& progress) {
    const auto writer = format::Describe(format_).create(
        context_, {Create(), feed.schema, format_, CompressionOf(output_.path), true});
    WriteInOrder(feed, 0, feed.part_rows.size(), *writer, progress);
    bytes_ = writer->Close();
  }

  void WriteFolder(const Feed& feed, Progress& progress) {
    const std::vector<std::size_t> boundaries = feed.FileBoundaries();
    const std::size_t files = boundaries.size() - 1;
    const std::size_t digits = std::max<std::size_t>(5, std::to_string(files).size());
    // A thread for each file leaves some idle where files are few. That matters most if each takes
    // a few rows from many parts, since reading is then nearly all of the work.
    constexpr std::size_t kManyPartsPerFile = 8;
    const auto threads = static_cast<std::size_t>(context_.threads());
    const bool is_in_turn =
        files == 1 || (files < 4 * threads && boundaries.back() > kManyPartsPerFile * files);
    std::vector<std::string> last_of_worker(threads);
    const auto write = [&](std::size_t file, std::size_t worker) {
      const std::string name = Str("part-{:0{}}.{}", file, digits, format::NameOf(format_));
      const auto writer = format::Describe(format_).create(
          context_, {Create(name), feed.schema, format_, format::Compression::kNone, is_in_turn});
      if (is_in_turn) {
        WriteInOrder(feed, boundaries[file], boundaries[file + 1], *writer, progress);
      } else {
        const Emit at_once = [](std::size_t, const std::function<void()>& step) { step(); };
        for (std::size_t part = boundaries[file]; part < boundaries[file + 1]; ++part)
          WritePart(feed, part, *writer, at_once, progress);
      }
      bytes_ += writer->Close();
      const std::string before = std::exchange(last_of_worker[worker], name);
      if (!before.empty() && file + threads < files) Uncache(before);
    };
    if (!is_in_turn) return ParallelFor(context_, files, write);
    for (std::size_t file = 0; file < files; ++file) write(file, 0);
  }

  const Context& context_;
  Output output_;
  Format format_;
  bool is_folder_;
  format::StoredRowGroups stored_;
  std::optional<storage::StagedPath> staged_;
  std::optional<FolderReplacement> replacement_;
  std::optional<storage::StagedObjects> objects_;
  storage::SyncGroup unsynced_;
  std::atomic<std::int64_t> bytes_ = 0;
};

}  // namespace

std::unique_ptr<Sink> OpenFileSink(const Context& context, const Output& output, Format format) {
  return std::make_unique<FileSink>(context, output, format);
}

void OfferStoredRowGroups(Sink& sink, format::StoredRowGroups groups) {
  if (auto* files = dynamic_cast<FileSink*>(&sink)) files->Offer(std::move(groups));
}

}  // namespace lakekey::io
