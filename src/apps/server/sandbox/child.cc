#include "apps/server/sandbox/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "storage/storage.h"

namespace lakekey::sandbox {
namespace {

[[noreturn]] void RunForked(pid_t parent, int pipe, const std::string& folder,
                            const Child::Work& work) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  try {
    // The protocol's streams are not for whatever a library prints or reads.
    const storage::Descriptor nothing("/dev/null", O_RDWR);
    dup2(nothing.fd(), STDIN_FILENO);
    dup2(nothing.fd(), STDOUT_FILENO);
    WriteAll(pipe, work(folder), "the result");
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

std::int64_t MemoryOf(pid_t process) {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::int64_t of_files = 0;
  std::ifstream(Str("/proc/{}/statm", process)) >> mapped >> resident >> of_files;
  return (resident - of_files) * getpagesize();
}

Error OutOfMemory(const char* what, std::int64_t limit_bytes) {
  return {ErrorKind::kLimit,
          Str("the {} passed the memory limit of {}", what, ByteSize(limit_bytes)),
          "filter or aggregate earlier, and build no huge lists or strings"};
}

Error OutOfTime(const char* what, std::chrono::milliseconds limit) {
  return {ErrorKind::kLimit,
          Str("the {} passed the time limit of {:g} s", what,
              std::chrono::duration<double>(limit).count()),
          "read fewer rows or columns, and give every join a condition"};
}

void WriteAll(int fd, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room = {.fd = fd, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      ThrowErrno("write", name);
    }
  }
}

Child::Child(ChildLimits limits, const Work& work)
    : limits_(std::move(limits)),
      deadline_(std::chrono::steady_clock::now() + limits_.time),
      folder_(storage::JoinPath(limits_.temp_dir, "lakekey-XXXXXX")) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) ThrowErrno("open", "a pipe");
  pipe_.emplace(ends[0], "a pipe");
  const storage::Descriptor far_end(ends[1], "a pipe");
  if (mkdtemp(folder_.data()) == nullptr) {
    ThrowErrno(Msg("create a temporary folder (`--temp-dir`) in"), limits_.temp_dir);
  }
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ == 0) RunForked(parent, far_end.fd(), folder_, work);
  if (pid_ < 0) {
    rmdir(folder_.c_str());
    ThrowErrno("start", "a process");
  }
}

Child::~Child() {
  if (pid_ > 0) {
    kill(pid_, SIGKILL);
    Reap();
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void Child::Reap() {
  while (waitpid(pid_, &status_, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
}

std::optional<std::string> Child::Step() {
  std::array<char, 1 << 16> buffer;
  ssize_t count = 0;
  while ((count = read(fd(), buffer.data(), buffer.size())) > 0)
    result_.append(buffer.data(), count);
  if (count == 0) {
    Reap();
    if (status_ == 0) return std::move(result_);
    throw Error(ErrorKind::kInternal,
                WIFSIGNALED(status_) ? Str("the call was ended by signal {}", WTERMSIG(status_))
                                     : "the call ended without a result",
                "try a simpler one");
  }
  if (MemoryOf(pid_) > limits_.memory_bytes) throw OutOfMemory("call", limits_.memory_bytes);
  if (std::chrono::steady_clock::now() > deadline_) throw OutOfTime("call", limits_.time);
  return std::nullopt;
}

}  // namespace lakekey::sandbox
