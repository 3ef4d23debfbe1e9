#include "cli/reporter.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <functional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "lakekey/report.h"

namespace lakekey::cli {
namespace {

using std::chrono::steady_clock;
using namespace std::chrono_literals;

std::atomic<bool> interrupted = false;

}  // namespace

Reporter::Reporter() : next_progress_(steady_clock::now() + 300ms) {
  struct sigaction action = {};
  action.sa_handler = SIG_IGN;
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaction(signal, &action, nullptr);
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND;  // A second signal ends the process at once.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited = {};
    sigaction(signal, nullptr, &inherited);
    if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
}

Reporter::Reporter(Embedder embedder) : embedder_(std::move(embedder)) {}

void Reporter::Define(OptionSet& set) {
  set.Flag("--json", "Print one JSON object, also on failure", json).ShellOnly();
  set.Flag("-q,--quiet", "Print no summary, progress or warnings, except in JSON", quiet);
}

void Reporter::Attach(Resources& resources) {
  resources.cancelled = is_embedded() ? embedder_.cancelled : [] { return interrupted.load(); };
  resources.spell = embedder_.spell;
  resources.cache = embedder_.cache;
  resources.on_warning = std::bind_front(&Reporter::Warn, this);
  if (!quiet && !is_embedded() && isatty(STDERR_FILENO) != 0) {
    resources.on_progress = std::bind_front(&Reporter::ShowProgress, this);
  }
}

void Reporter::MakeWayFor(const Output& output) {
  stdout_has_rows_ |= output.path == "-" || output.path == "/dev/stdout";
}

void Reporter::ShowProgress(std::string_view step, std::int64_t done, std::int64_t total) {
  if (steady_clock::now() < next_progress_ || total <= 0) return;
  if (stdout_has_rows_ && isatty(STDOUT_FILENO) != 0) return;
  next_progress_ = steady_clock::now() + 100ms;
  constexpr std::int64_t kBarWidth = 30;
  done = std::min(done, total);
  const std::string bar(done * kBarWidth / total, '=');
  std::fputs(Str("\r\x1b[K[{:<{}}] {:>3}% {}", bar, kBarWidth, done * 100 / total, step).c_str(),
             stderr);
  progress_shown_ = true;
}

void Reporter::Print(std::FILE* stream, std::string_view text) {
  if (std::exchange(progress_shown_, false)) std::fputs("\r\x1b[K", stderr);
  const std::string safe = Printable(text);
  const bool written = std::fputs(safe.c_str(), stream) >= 0 && std::fflush(stream) == 0;
  if (!written && stream == stdout && errno != EPIPE) std::perror("warning: cannot write stdout");
}

std::string Reporter::WithWarnings(WarningList& warnings, std::string object) {
  const std::scoped_lock lock(warnings_mutex_);
  return warnings.MoveInto(std::move(object));
}

void Reporter::Report(const std::string& as_json, const Message& summary) {
  std::FILE* stream = stdout_has_rows_ ? stderr : stdout;
  if (is_embedded()) {
    embedder_.on_event("report", WithWarnings(report_warnings_, as_json),
                       Printable(embedder_.spell(summary)));
  } else if (json) {
    Print(stream, WithWarnings(report_warnings_, as_json) + "\n");
  } else {
    Print(stream, quiet ? "" : summary.text());
  }
}

bool Reporter::ReportBatch(const std::string& as_json, const Message& summary) {
  if (is_embedded())
    embedder_.on_event("batch", WithWarnings(batch_warnings_, as_json),
                       Printable(embedder_.spell(summary)));
  return is_embedded();
}

void Reporter::Status(const std::string& line) {
  if (quiet) return;
  const bool is_live =
      isatty(STDERR_FILENO) != 0 && (!stdout_has_rows_ || isatty(STDOUT_FILENO) == 0);
  Print(stderr, is_live ? line : line + "\n");
  progress_shown_ = is_live;
}

void Reporter::Warn(const Message& warning) {
  const std::string message = embedder_.spell(warning);
  {
    const std::scoped_lock lock(warnings_mutex_);
    report_warnings_.Add(message);
    batch_warnings_.Add(message);
  }
  if (quiet) return;
  is_embedded() ? embedder_.on_event("warning", "", Printable(message))
                : Print(stderr, Str("warning: {}\n", message));
}

void Reporter::MarkReported(const std::string& warning) {
  const std::scoped_lock lock(warnings_mutex_);
  report_warnings_.Remove(warning);
}

void Reporter::Explain(const Error& error) {
  if (is_embedded()) return;
  Print(stderr, Str("error: {}\n", error.what()));
  if (!error.hint().empty()) Print(stderr, Str("  hint: {}\n", error.hint()));
}

void Reporter::Fail(const Error& error) {
  Explain(error);
  if (json) Print(stdout, WithWarnings(report_warnings_, ToJson(error)) + "\n");
}

void Reporter::Finish() {
  if (json && !report_warnings_.empty()) Report("{}", "");
}

}  // namespace lakekey::cli
