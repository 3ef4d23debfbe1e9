#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <future>
#include <utility>

#include "base/error.h"
#include "base/read_meter.h"
#include "base/text.h"
#include "storage/descriptor.h"
#include "storage/names.h"
#include "storage/storage.h"
#include "storage/sync_group.h"

namespace lakekey::storage {
namespace {

std::string FolderOf(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

void SyncFolder(const std::string& folder) { Descriptor(folder, O_RDONLY).Sync(); }

// Without a thread to spare, a sync runs when it is waited for.
constexpr auto kAtOnce = std::launch::async | std::launch::deferred;

void MakeFolders(const std::string& folder, Durability durability) {
  if (access(folder.c_str(), F_OK) == 0) return;
  MakeFolders(FolderOf(folder), durability);
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) ThrowErrno("create", folder);
  if (durability == Durability::kDurable) SyncFolder(FolderOf(folder));
}

Entry MakeEntry(std::string name, const struct stat& status) {
  return {.name = std::move(name),
          .is_folder = S_ISDIR(status.st_mode),
          .size = status.st_size,
          .modified_ms = (status.st_mtim.tv_sec * 1000) + (status.st_mtim.tv_nsec / 1'000'000),
          .changed_ns = (status.st_ctim.tv_sec * 1'000'000'000) + status.st_ctim.tv_nsec};
}

class LocalInput final : public InputFile {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit LocalInput(const std::string& path) : file_(path, O_RDONLY | O_NONBLOCK) {
    struct stat status = {};
    if (fstat(file_.fd(), &status) != 0) ThrowErrno("open", path);
    if (S_ISFIFO(status.st_mode)) {
      throw Error(ErrorKind::kUsage, Str("{} is a pipe, where a file is needed", path),
                  "save its content in a file, and give that");
    }
    size_ = status.st_size;
  }

  std::int64_t size() const override { return size_; }
  void ReadAt(std::int64_t offset, std::size_t bytes, char* out) const override {
    file_.ReadAt(offset, bytes, out);
    ReadMeter::Count(bytes);
  }

 private:
  Descriptor file_;
  std::int64_t size_ = 0;
};

class LocalOutput : public OutputFile {
 public:
  LocalOutput(const std::string& path, Durability durability)
      : file_(std::make_shared<Descriptor>(path, O_WRONLY | O_CREAT | O_EXCL)),
        durability_(durability) {}
  ~LocalOutput() override {
    if (!closed_) unlink(path().c_str());
  }

  void Write(std::string_view bytes) override {
    file_->WriteAt(size_, bytes);
    size_ += std::ssize(bytes);
    constexpr std::int64_t kWriteBackBytes = 8 << 20;
    if (durability_ == Durability::kDurable && size_ - handed_over_ >= kWriteBackBytes)
      StartWriteBack();
  }

  void Close() override {
    if (durability_ == Durability::kDurable) {
      auto folder = std::async(kAtOnce, SyncFolder, FolderOf(path()));
      SyncBytes();
      folder.get();
    }
    closed_ = true;
  }

  std::int64_t size() const override { return size_; }
  const std::string& path() const { return file_->name(); }

  void SyncBytes() const {
    if (durability_ == Durability::kDurable) file_->Sync();
  }

 protected:
  // Keeps the file, and leaves its sync to the caller.
  std::shared_ptr<Descriptor> Release() {
    StartWriteBack();
    closed_ = true;
    return file_;
  }

 private:
  // The disk works while we compute, which leaves little for the final sync to wait for.
  void StartWriteBack() {
#ifdef SYNC_FILE_RANGE_WRITE
    sync_file_range(file_->fd(), handed_over_, size_ - handed_over_, SYNC_FILE_RANGE_WRITE);
#endif
    handed_over_ = size_;
  }

  std::shared_ptr<Descriptor> file_;
  Durability durability_;
  std::int64_t size_ = 0;
  std::int64_t handed_over_ = 0;
  bool closed_ = false;
};

class LocalStorage final : public Storage {
 public:
  std::optional<Entry> Stat(const std::string& path) override {
    struct stat status = {};
    if (stat(path.c_str(), &status) == 0) {
      return MakeEntry(std::filesystem::path(path).filename(), status);
    }
    if (errno != ENOENT && errno != ENOTDIR) ThrowErrno("look at", path);
    return std::nullopt;
  }

  std::vector<Entry> List(const std::string& folder, std::string_view from) override {
    std::vector<Entry> entries;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    if (!listing) {
      if (errno != ENOENT && errno != ENOTDIR) ThrowErrno("list", folder);
      return entries;
    }
    while (true) {
      errno = 0;
      const dirent* item = readdir(listing.get());
      if (item == nullptr) break;
      const std::string_view name = item->d_name;
      if (name == "." || name == ".." || name < from) continue;
      struct stat status = {};
      if (fstatat(dirfd(listing.get()), item->d_name, &status, 0) == 0) {
        entries.push_back(MakeEntry(std::string(name), status));
      } else if (errno != ENOENT) {
        ThrowErrno("look at", JoinPath(folder, name));
      }
    }
    if (errno != 0) ThrowErrno("list", folder);
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  std::shared_ptr<InputFile> Open(const std::string& path) override {
    return std::make_shared<LocalInput>(path);
  }

  std::unique_ptr<OutputFile> Create(const std::string& path, Durability durability) override {
    MakeFolders(FolderOf(path), durability);
    return std::make_unique<LocalOutput>(path, durability);
  }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    const auto staged = Stage(path, bytes, Durability::kDurable);
    if (link(staged->path().c_str(), path.c_str()) != 0) {
      if (errno == EEXIST) return false;
      ThrowErrno("create", path);
    }
    SyncFolder(FolderOf(path));
    return true;
  }

  void Put(const std::string& path, std::string_view bytes, Durability durability) override {
    const auto staged = Stage(path, bytes, durability);
    if (std::rename(staged->path().c_str(), path.c_str()) != 0) ThrowErrno("create", path);
    if (durability == Durability::kDurable) SyncFolder(FolderOf(path));
  }

  void Delete(const std::string& path) override {
    if (std::remove(path.c_str()) != 0 && errno != ENOENT) ThrowErrno("delete", path);
  }

 private:
  // A hidden file beside `path`. It is never closed, so its name goes away with the object.
  static std::unique_ptr<LocalOutput> Stage(const std::string& path, std::string_view bytes,
                                            Durability durability) {
    MakeFolders(FolderOf(path), durability);
    auto staged = std::make_unique<LocalOutput>(JoinPath(FolderOf(path), Str(".{}.tmp", NewUuid())),
                                                durability);
    staged->Write(bytes);
    staged->SyncBytes();
    return staged;
  }
};

}  // namespace

class SyncGroup::File final : public LocalOutput {
 public:
  File(SyncGroup& group, const std::string& path)
      : LocalOutput(path, Durability::kDurable), group_(group) {}

  void Close() override { group_.Add(Release()); }

 private:
  SyncGroup& group_;
};

std::unique_ptr<OutputFile> SyncGroup::Create(const std::string& path) {
  if (&For(path) == &Named() && !ResolverOf(path)->Authorize(path, Access::kWrite))
    return Create(PhysicalPath(path));
  if (&For(path) != &Local()) return For(path).Create(path, Durability::kDurable);
  // A new folder cannot wait, since any other writer that finds it takes it for durable.
  MakeFolders(FolderOf(path), Durability::kDurable);
  return std::make_unique<File>(*this, path);
}

void SyncGroup::Add(std::shared_ptr<Descriptor> file) {
  constexpr std::size_t kMaxOpenFiles = 16;
  const std::scoped_lock lock(mutex_);
  folders_.insert(FolderOf(file->name()));
  files_.push_back(std::move(file));
  if (files_.size() >= kMaxOpenFiles) SyncHeld();
}

void SyncGroup::Sync() {
  const std::scoped_lock lock(mutex_);
  SyncHeld();
}

void SyncGroup::SyncHeld() {
  if (failure_) std::rethrow_exception(failure_);
  try {
    std::vector<std::future<void>> tasks;
    for (const auto& file : std::exchange(files_, {}))
      tasks.push_back(std::async(kAtOnce, [file] { file->Sync(); }));
    for (const std::string& folder : std::exchange(folders_, {}))
      tasks.push_back(std::async(kAtOnce, SyncFolder, folder));
    for (std::future<void>& task : tasks) task.get();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

Storage& Local() {
  static LocalStorage storage;
  return storage;
}

}  // namespace lakekey::storage
