#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <memory>

#include "apps/server/mcp/protocol.h"
#include "apps/server/mcp/tools.h"
#include "apps/server/sandbox/child.h"
#include "apps/server/sandbox/confine.h"
#include "apps/server/sandbox/query_log.h"
#include "base/error.h"
#include "base/json.h"
#include "lakekey/mcp.h"

namespace lakekey {
namespace mcp {
namespace {

using std::chrono::steady_clock;

constexpr std::size_t kMaxWaitingCalls = 64;
constexpr std::int64_t kLeastAnswerBytes = 1000;

McpOptions Completed(McpOptions options) {
  if (!(options.query.max_rows > 0)) {
    throw Error(ErrorKind::kUsage, "mcp needs a limit of rows", Msg("give `--max-rows 1` or more"));
  }
  if (options.max_bytes < kLeastAnswerBytes) {
    throw Error(ErrorKind::kUsage, "no answer would fit", Msg("give `--max-bytes 1KB` or more"));
  }
  sandbox::Confine("mcp", options.lake, options.query, options.resources);
  return options;
}

// One thread reads requests and watches the one call that runs, so that forking is safe.
class Server {
 public:
  explicit Server(McpOptions options) : options_(std::move(options)), log_(options_.log) {}

  void Run() {
    while (is_open_ || !calls_.empty()) {
      if (options_.resources.cancelled && options_.resources.cancelled()) {
        while (!calls_.empty()) Drop(calls_.begin());
        return;
      }
      if (!calls_.empty() && !child_) StartCall();
      if (Wait()) Read();
      if (const auto outcome = child_ ? Outcome() : std::nullopt) Finish(*outcome);
    }
  }

 private:
  struct Pending {
    Call call;
    steady_clock::time_point arrived = steady_clock::now();
  };

  void StartCall() {
    const Call& call = calls_.front().call;
    const Resources& resources = options_.resources;
    const sandbox::ChildLimits limits = {options_.query.timeout, resources.memory_limit_bytes,
                                         resources.temp_dir};
    try {
      child_ = std::make_unique<sandbox::Child>(limits, [&](const std::string& folder) {
        McpOptions own = options_;
        own.resources = sandbox::OfChild(resources, folder);
        return Dump(RunTool(own, call.tool, call.arguments));
      });
    } catch (const Error& error) {
      Finish(Failed(error));
    }
  }

  // The running call's outcome, if it has ended. Its child is then gone.
  std::optional<Json> Outcome() {
    std::optional<Json> outcome;
    try {
      if (const auto text = child_->Step()) outcome = Json::parse(*text);
    } catch (const Error& error) {
      outcome = Failed(error);
    }
    if (outcome) child_.reset();
    return outcome;
  }

  // Returns whether there is input.
  bool Wait() const {
    constexpr int kIdleMilliseconds = 500;
    std::array<pollfd, 2> watched = {{{.fd = is_open_ ? options_.input_fd : -1, .events = POLLIN},
                                      {.fd = child_ ? child_->fd() : -1, .events = POLLIN}}};
    const bool is_busy = child_ || !calls_.empty();
    poll(watched.data(), watched.size(),
         is_busy ? sandbox::Child::kStepMilliseconds : kIdleMilliseconds);
    return watched[0].revents != 0;
  }

  void Read() {
    std::array<char, 1 << 16> buffer;
    const ssize_t count = read(options_.input_fd, buffer.data(), buffer.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) return;
    if (count < 0) ThrowErrno("read", "standard input");
    is_open_ = count > 0;
    for (const char byte : is_open_ ? std::string_view(buffer.data(), count) : "\n") {
      if (byte == '\n') {
        Take(Interpret(options_, std::exchange(line_, {})));
      } else if (line_.size() <= kMaxMessageBytes) {
        line_ += byte;
      }
    }
  }

  void Take(Action action) {
    if (const auto* reply = std::get_if<Reply>(&action)) {
      Send(reply->message);
    } else if (const auto* cancel = std::get_if<Cancel>(&action)) {
      const auto found = std::ranges::find_if(
          calls_, [&](const Pending& pending) { return pending.call.id == cancel->id; });
      if (found != calls_.end()) Drop(found);
    } else if (auto* call = std::get_if<Call>(&action)) {
      if (calls_.size() < kMaxWaitingCalls) {
        calls_.push_back({std::move(*call)});
      } else {
        Answer({std::move(*call)},
               Failed(Error(ErrorKind::kLimit, Str("{} calls are waiting", kMaxWaitingCalls),
                            "call again when they have been answered")));
      }
    }
  }

  // A cancelled call gets no reply.
  void Drop(const std::deque<Pending>::iterator& pending) {
    if (pending == calls_.begin()) child_.reset();
    Log(*pending, Failed(Error(ErrorKind::kCancelled, "the call was cancelled")));
    calls_.erase(pending);
  }

  void Finish(const Json& outcome) {
    Answer(calls_.front(), outcome);
    calls_.pop_front();
  }

  // The log is written first, so that it shows every answer that was sent.
  void Answer(const Pending& pending, const Json& outcome) const {
    Log(pending, outcome);
    Send(ReplyTo(pending.call, outcome));
  }

  void Send(const Json& message) const {
    sandbox::WriteAll(options_.output_fd, Dump(message) + "\n", "standard output");
  }

  void Log(const Pending& pending, const Json& outcome) const {
    const auto rows = "/result/row_count"_json_pointer;
    log_.Write(
        {{"tool", pending.call.tool}, {"arguments", pending.call.arguments}},
        outcome.value("/error/kind"_json_pointer, "ok"), pending.arrived,
        outcome.contains(rows) ? std::optional(outcome[rows].get<std::int64_t>()) : std::nullopt);
  }

  McpOptions options_;
  sandbox::QueryLog log_;
  bool is_open_ = true;
  std::string line_;
  std::deque<Pending> calls_;  // The child, if there is one, runs the first.
  std::unique_ptr<sandbox::Child> child_;
};

}  // namespace
}  // namespace mcp

void ServeMcp(const McpOptions& options) { mcp::Server(mcp::Completed(options)).Run(); }

}  // namespace lakekey
