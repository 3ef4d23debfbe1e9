// A person's login stays with the databricks command, which gives out its current token.

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <nlohmann/json.hpp>
#include <optional>
#include <system_error>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "catalog/unity/grants.h"
#include "storage/descriptor.h"

namespace lakekey::catalog::unity {
namespace {

[[noreturn]] void ThrowNoLogin(std::string_view reason) {
  throw Error(ErrorKind::kIo, Str("the databricks command gave no token: {}", reason),
              "sign in with: databricks auth login");
}

struct CommandResult {
  bool succeeded = false;
  std::array<std::string, 2> streams;  // Its stdout and stderr.
};

// Until both pipes are closed. False if that takes too long or too much.
bool Drain(std::array<pollfd, 2> pipes, CommandResult& result) {
  constexpr std::int64_t kLongestMs = 60'000;
  constexpr std::size_t kMostBytes = 1 << 20;
  for (const std::int64_t end_ms = NowMs() + kLongestMs; pipes[0].fd >= 0 || pipes[1].fd >= 0;) {
    if (NowMs() > end_ms) return false;
    if (poll(pipes.data(), pipes.size(), 1000) <= 0) continue;
    for (std::size_t i = 0; i < pipes.size(); ++i) {
      if (pipes[i].revents == 0) continue;
      std::array<char, 4096> bytes{};
      const ssize_t count = read(pipes[i].fd, bytes.data(), bytes.size());
      if (count > 0) result.streams[i].append(bytes.data(), count);
      if (count == 0) pipes[i].fd = -1;
      if (result.streams[i].size() > kMostBytes) return false;
    }
  }
  return true;
}

// Without a shell, and without lakekey's stdin, which may hold the rows.
CommandResult RunCommand(std::vector<std::string> words) {
  std::array<std::optional<storage::Descriptor>, 2> readers;
  std::array<std::optional<storage::Descriptor>, 2> writers;
  std::array<pollfd, 2> pipes{};
  std::array<int, 2> targets{};
  for (std::size_t i = 0; i < pipes.size(); ++i) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) ThrowErrno("run", words[0]);
    pipes[i] = {.fd = readers[i].emplace(ends[0], "a pipe").fd(), .events = POLLIN};
    targets[i] = writers[i].emplace(ends[1], "a pipe").fd();
  }
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, targets[0], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, targets[1], STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int failure =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    ThrowNoLogin(failure == ENOENT ? "it is not installed"
                                   : std::generic_category().message(failure));
  }
  for (auto& writer : writers) writer.reset();
  CommandResult result;
  const bool has_ended = Drain(pipes, result);
  if (!has_ended) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (!has_ended) ThrowNoLogin("it did not finish");
  result.succeeded = status == 0;
  return result;
}

// Zeros if it does not tell.
std::array<int, 3> VersionOfCommand(const std::string& program) {
  const CommandResult result = RunCommand({program, "version", "--output", "json"});
  try {
    const auto version = nlohmann::json::parse(result.streams[0]);
    return {version.at("Major"), version.at("Minor"), version.at("Patch")};
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

// RFC 3339. Without a zone, the time is local.
std::optional<std::time_t> ParseExpiry(std::string text) {
  std::ranges::replace(text, ' ', 'T');
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr) return std::nullopt;
  while (*rest == '.' || IsDigit(*rest)) ++rest;
  std::tm zone{};
  if (strptime(rest, "%z", &zone) != nullptr) return timegm(&time) - zone.tm_gmtoff;
  time.tm_isdst = -1;
  return std::mktime(&time);
}

}  // namespace

Grant GrantToPerson(const Settings& settings) {
  constexpr std::array kKnowsProfiles = {0, 207, 1};
  constexpr std::array kKnowsRefresh = {0, 296, 0};
  const std::string program = settings.cli_path.empty() ? "databricks" : settings.cli_path;
  const std::array<int, 3> version = VersionOfCommand(program);
  const bool by_profile = !settings.profile.empty() && version >= kKnowsProfiles;
  std::vector<std::string> words = {program, "auth", "token", by_profile ? "--profile" : "--host",
                                    by_profile ? settings.profile : settings.url};
  if (version >= kKnowsRefresh) words.emplace_back("--force-refresh");
  const CommandResult result = RunCommand(std::move(words));
  if (!result.succeeded) {
    const std::string_view said = Trim(result.streams[1]);
    ThrowNoLogin(said.empty() ? "it failed" : said.substr(0, said.find('\n')));
  }
  try {
    const auto reply = nlohmann::json::parse(result.streams[0]);
    const std::string token = reply.at("access_token");
    const auto expiry = ParseExpiry(reply.at("expiry"));
    if (expiry && !token.empty() && IsHeaderWord(token))
      return {token, std::chrono::seconds(*expiry - std::time(nullptr))};
  } catch (const nlohmann::json::exception&) {
    // Its message would quote the token.
    ThrowNoLogin("its output is not the JSON of one");
  }
  ThrowNoLogin("its output is malformed");
}

}  // namespace lakekey::catalog::unity
