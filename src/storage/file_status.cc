#include "storage/file_status.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/clock.h"
#include "base/error.h"
#include "storage/descriptor.h"
#include "storage/names.h"

namespace lakekey::storage {
namespace {

std::int64_t Nanoseconds(const statx_timestamp& time) {
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

// The kernel dates files by a clock that ticks every 10 ms at worst. Some file systems keep only
// seconds, and FAT only even ones.
bool IsInPresentTick(const statx_timestamp& time) {
  return std::abs(NowMs() - (Nanoseconds(time) / 1'000'000)) <= (time.tv_nsec == 0 ? 2000 : 20);
}

}  // namespace

FileStatus StatusOf(const Entry& object) {
  return {.size = object.size, .modified_ms = object.modified_ms, .tag = object.tag};
}

std::optional<FileStatus> FindStatus(const std::string& path) {
  if (InObjectStore(path)) {
    const auto object = For(path).Stat(path);
    return object && !object->is_folder ? std::optional(StatusOf(*object)) : std::nullopt;
  }
  const std::string physical = PhysicalPath(path);
  struct statx status = {};
  const auto look = [&](int flags) {
    if (statx(AT_FDCWD, physical.c_str(), flags, STATX_BASIC_STATS | STATX_BTIME, &status) == 0)
      return true;
    if (errno != ENOENT && errno != ENOTDIR) ThrowErrno("look at", path);
    return false;
  };
  if (!look(AT_SYMLINK_NOFOLLOW)) return std::nullopt;
  const bool is_link = S_ISLNK(status.stx_mode);
  if ((is_link && !look(0)) || !S_ISREG(status.stx_mode)) return std::nullopt;
  return FileStatus{
      .size = static_cast<std::int64_t>(status.stx_size),
      .modified_ms = Nanoseconds(status.stx_mtime) / 1'000'000,
      .changed_ns = Nanoseconds(status.stx_ctime),
      .inode = status.stx_ino,
      .born_ns = (status.stx_mask & STATX_BTIME) != 0 ? Nanoseconds(status.stx_btime) : 0,
      .is_link = is_link,
      .is_racy = IsInPresentTick(status.stx_ctime)};
}

// The system grants a read lease only on a file that nobody has open for writing. It grants none
// on other users' files, or on network file systems.
Writers WritersOf(const std::string& path) {
  if (InObjectStore(path)) return Writers::kNone;
  const Descriptor file(PhysicalPath(path), O_RDONLY);
  // A writer that comes while the lease is held raises a signal, which must be a harmless one.
  fcntl(file.fd(), F_SETSIG, SIGURG);
  if (fcntl(file.fd(), F_SETLEASE, F_RDLCK) == 0) return Writers::kNone;
  return errno == EAGAIN ? Writers::kSome : Writers::kUnknown;
}

}  // namespace lakekey::storage
