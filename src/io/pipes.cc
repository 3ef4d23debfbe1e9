#include "io/pipes.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "storage/descriptor.h"
#include "storage/spill_file.h"

namespace lakekey::io {
namespace {

constexpr int kPollMs = 100;
constexpr std::chrono::seconds kMaxWaitForPeer{10};

void RequireWithinWait(std::chrono::steady_clock::time_point start, const std::string& path,
                       bool is_source) {
  if (std::chrono::steady_clock::now() - start < kMaxWaitForPeer) return;
  throw Error(ErrorKind::kIo,
              Str("no program has opened the named pipe {} for {} in {} seconds", path,
                  is_source ? "writing" : "reading", kMaxWaitForPeer.count()),
              Str("start that program first; or to wait for it, give - and add {} {}",
                  is_source ? '<' : '>', ShellWord(path)));
}

// A blocking open could be neither cancelled nor timed.
int OpenForWriting(const Context& context, const std::string& path) {
  if (path == "-") return dup(STDOUT_FILENO);
  for (const auto start = std::chrono::steady_clock::now();; poll(nullptr, 0, kPollMs)) {
    const int fd = open(path.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0) {
      fcntl(fd, F_SETFL, O_APPEND);
      return fd;
    }
    if (errno != ENXIO || !std::filesystem::is_fifo(path)) ThrowErrno("open", path);
    context.CheckCancelled();
    RequireWithinWait(start, path, false);
  }
}

class Pipe final : public storage::OutputFile {
 public:
  Pipe(const Context& context, const std::string& path)
      : context_(context),
        pipe_(OpenForWriting(context, path), path == "-" ? "stdout" : path),
        is_terminal_(isatty(pipe_.fd()) != 0) {}

  void Write(std::string_view bytes) override {
    const std::string shown = is_terminal_ ? Printable(bytes, "\n\t") : "";
    if (is_terminal_) bytes = shown;
    size_ += std::ssize(bytes);
    while (!bytes.empty()) {
      context_.CheckCancelled();
      const ssize_t written = write(pipe_.fd(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) ThrowErrno("write", pipe_.name());
      bytes.remove_prefix(std::max<ssize_t>(written, 0));
    }
  }
  void Close() override {}
  std::int64_t size() const override { return size_; }

 private:
  const Context& context_;
  storage::Descriptor pipe_;
  bool is_terminal_;
  std::int64_t size_ = 0;
};

}  // namespace

bool IsPipe(const std::string& path) {
  std::error_code ignored;
  return path == "-" || path == "/dev/stdout" || std::filesystem::is_other(path, ignored);
}

format::NamedInput SpoolPipe(const Context& context, const std::string& path) {
  const bool is_stdin = path == "-";
  const storage::Descriptor pipe = is_stdin ? storage::Descriptor(dup(STDIN_FILENO), "stdin")
                                            : storage::Descriptor(path, O_RDONLY | O_NONBLOCK);
  auto spool = std::make_shared<storage::SpillFile>(context);
  std::string buffer(1 << 20, '\0');
  bool had_writer = false;
  for (const auto start = std::chrono::steady_clock::now();;) {
    context.CheckCancelled();
    pollfd waiting = {.fd = pipe.fd(), .events = POLLIN};
    const bool is_ready = poll(&waiting, 1, kPollMs) > 0;
    if (!is_ready && is_stdin) continue;
    // A named pipe that has yet to get a writer reads as empty, but does not poll as ended.
    const ssize_t got = read(pipe.fd(), buffer.data(), buffer.size());
    if (got < 0 && errno != EINTR && errno != EAGAIN) ThrowErrno("read", pipe.name());
    had_writer |= is_ready || got != 0;
    if (got > 0) spool->Append({buffer.data(), static_cast<std::size_t>(got)});
    if (got == 0 && had_writer) return {pipe.name(), [spool] { return spool; }};
    if (!had_writer) RequireWithinWait(start, path, true);
  }
}

std::unique_ptr<storage::OutputFile> OpenPipe(const Context& context, const std::string& path) {
  return std::make_unique<Pipe>(context, path);
}

}  // namespace lakekey::io
