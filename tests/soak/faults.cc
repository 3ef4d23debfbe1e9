// Preloaded into the program, this makes it a fork server, so that its libraries are loaded once.
// For each request a fresh child enters `main`. The child's calls on files in its working folder
// and its sends to servers are counted, and one of them is spoiled.
//
// A request is a line on stdin with these fields, each followed by a tab: the folder, a file for
// the child's stdout, a word of kFaults, the call's number from 1, and the program's arguments. The
// reply is the line "STATUS CALLS". Before it may come the line "paused", which any line answers.
// The server's own arguments name the libraries that the program would load on first use.

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <new>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace {

enum class Fault { kKill, kPause, kFail, kLoseReply, kFullDisk, kNone };
constexpr std::array<std::string_view, 5> kFaults = {"kill", "pause", "fail", "lose-reply",
                                                     "full-disk"};

enum class Effect { kOther, kSends, kTakesRoom, kWritesBytes };

// Integers and pointers are passed alike, so one signature serves for all of these calls.
using Word = long;
using Call = Word (*)(Word, Word, Word, Word, Word, Word);

using Main = int (*)(int, char**, char**);

struct Plan {
  Fault fault = Fault::kNone;
  long at = 0;
  const char* folder = nullptr;        // Null in the server, whose calls are left alone.
  std::atomic<long>* calls = nullptr;  // In memory that the server shares.
};

Plan plan;
Main program_main = nullptr;

bool IsOurPath(Word argument) {
  const std::string_view path = reinterpret_cast<const char*>(argument);  // NOLINT(*-int-to-ptr)
  return !path.starts_with('/') || path.starts_with(plan.folder);
}

bool IsOurFile(Word fd) {
  std::array<char, 4096> path = {};
  const std::string link = "/proc/self/fd/" + std::to_string(static_cast<int>(fd));
  return readlink(link.c_str(), path.data(), path.size() - 1) > 0 &&
         std::string_view(path.data()).starts_with(plan.folder);
}

Word Failure(int code) {
  errno = code;
  return -1;
}

Word Intercept(Call call, Effect effect, bool can_lose_reply, std::array<Word, 6> with) {
  const long number = ++*plan.calls;
  const auto go_on = [&] { return call(with[0], with[1], with[2], with[3], with[4], with[5]); };
  if (plan.fault == Fault::kFullDisk && number > plan.at && effect >= Effect::kTakesRoom) {
    return Failure(ENOSPC);
  }
  if (number != plan.at) return go_on();
  if (plan.fault == Fault::kPause) raise(SIGSTOP);
  if (plan.fault == Fault::kLoseReply && can_lose_reply) go_on();
  if (plan.fault == Fault::kFail || plan.fault == Fault::kLoseReply) {
    if (effect != Effect::kSends) return Failure(EIO);
    shutdown(static_cast<int>(with[0]), SHUT_RDWR);
    return Failure(ECONNRESET);
  }
  // The last write before a kill or a full disk is torn.
  if (plan.fault != Fault::kPause && effect == Effect::kWritesBytes) with[2] = (with[2] + 1) / 2;
  if (plan.fault != Fault::kKill) return go_on();
  if (effect == Effect::kWritesBytes) go_on();
  return raise(SIGKILL);
}

[[noreturn]] void RunChild(char* program, const std::string& request) {
  std::vector<std::string> fields;
  std::istringstream in(request);
  for (std::string field; std::getline(in, field, '\t');) fields.push_back(field);
  std::vector arguments = {program};
  for (std::string& word : std::span(fields).subspan(4)) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  if (chdir(fields[0].c_str()) != 0 || std::freopen("/dev/null", "r", stdin) == nullptr ||
      std::freopen(fields[1].c_str(), "w", stdout) == nullptr) {
    std::abort();
  }
  setenv("XDG_CACHE_HOME", (fields[0] + "/cache").c_str(), 1);
  plan.fault = static_cast<Fault>(std::ranges::find(kFaults, fields[2]) - kFaults.begin());
  plan.at = std::stol(fields[3]);
  plan.folder = fields[0].c_str();
  alarm(120);  // A program that hangs must fail the test.
  std::exit(program_main(static_cast<int>(arguments.size() - 1), arguments.data(), environ));
}

int Serve(int count, char** arguments, char** /*environment*/) {
  for (const char* library : std::span(arguments, count).subspan(1)) {
    if (dlopen(library, RTLD_NOW) == nullptr) std::abort();
  }
  plan.calls = new (mmap(nullptr, sizeof(*plan.calls), PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0)) std::atomic<long>;
  for (std::string line; std::getline(std::cin, line);) {
    *plan.calls = 0;
    const pid_t child = fork();
    if (child < 0) std::abort();
    if (child == 0) RunChild(arguments[0], line);
    int status = 0;
    while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) {
      std::cout << "paused\n" << std::flush;
      kill(child, std::getline(std::cin, line) ? SIGCONT : SIGKILL);
    }
    std::cout << (WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status)) << ' ' << *plan.calls
              << '\n'
              << std::flush;
  }
  return 0;
}

}  // namespace

// The C library calls `main` from here, once all static initializers have run.
int StartMain(Main main, Word b, Word c, Word d, Word e, Word f, Word g) asm("__libc_start_main");
int StartMain(Main main, Word b, Word c, Word d, Word e, Word f, Word g) {
  program_main = main;
  const auto real = reinterpret_cast<decltype(&StartMain)>(dlsym(RTLD_NEXT, "__libc_start_main"));
  return real(Serve, b, c, d, e, f, g);
}

#define INTERCEPT(name, is_ours, effect, can_lose_reply)                              \
  Word Spoiled_##name(Word a, Word b, Word c, Word d, Word e, Word f) asm(#name);     \
  Word Spoiled_##name(Word a, Word b, Word c, Word d, Word e, Word f) {               \
    static const auto kReal = reinterpret_cast<Call>(dlsym(RTLD_NEXT, #name));        \
    return plan.folder != nullptr && (is_ours)                                        \
               ? Intercept(kReal, Effect::effect, can_lose_reply, {a, b, c, d, e, f}) \
               : kReal(a, b, c, d, e, f);                                             \
  }

INTERCEPT(open, IsOurPath(a), kOther, false)
INTERCEPT(open64, IsOurPath(a), kOther, false)
INTERCEPT(stat, IsOurPath(a), kOther, false)
INTERCEPT(mkostemp, IsOurPath(a), kTakesRoom, false)
INTERCEPT(mkdir, IsOurPath(a), kTakesRoom, true)
INTERCEPT(link, IsOurPath(a), kTakesRoom, true)
INTERCEPT(rename, IsOurPath(a), kTakesRoom, true)
INTERCEPT(renameat2, IsOurPath(b), kTakesRoom, true)
INTERCEPT(unlink, IsOurPath(a), kOther, true)
INTERCEPT(read, IsOurFile(a), kOther, false)
INTERCEPT(pread, IsOurFile(a), kOther, false)
INTERCEPT(pread64, IsOurFile(a), kOther, false)
INTERCEPT(write, IsOurFile(a), kWritesBytes, true)
INTERCEPT(pwrite, IsOurFile(a), kWritesBytes, true)
INTERCEPT(pwrite64, IsOurFile(a), kWritesBytes, true)
INTERCEPT(fsync, IsOurFile(a), kOther, true)
INTERCEPT(fdatasync, IsOurFile(a), kOther, true)
INTERCEPT(send, true, kSends, true)
