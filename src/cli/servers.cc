#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>

#include "base/error.h"
#include "cli/commands.h"
#include "lakekey/gate.h"
#include "lakekey/mcp.h"
#include "lakekey/serve.h"

namespace lakekey::cli {
namespace {

int RunMcp(McpOptions& options, Reporter& /*reporter*/) {
  ServeMcp(options);
  return kExitOk;
}

struct ServeArguments : ServeOptions {
  std::string password_file;

  void Define(OptionSet& set) {
    ServeOptions::Define(set);
    set.Section("Access");
    set.Path("--password-file", "FILE", "Its first line. Default: $LAKEKEY_SERVE_PASSWORD",
             password_file);
  }
};

std::string FirstLine(std::istream& input, const std::string& name) {
  std::string password;
  std::getline(input, password);
  if (password.ends_with('\r')) password.pop_back();
  if (password.empty()) {
    throw Error(ErrorKind::kBadInput, Str("{} holds no password", name),
                "put it on the first line");
  }
  return password;
}

// The password is never a flag, which other users of the machine could read.
std::string ReadPassword(const ServeArguments& options) {
  const std::string& path = options.password_file;
  if (path.empty()) {
    const char* password = std::getenv("LAKEKEY_SERVE_PASSWORD");
    return password != nullptr && options.users.empty() ? password : "";
  }
  std::ifstream file(path);
  if (!file) ThrowErrno("read", path);
  return FirstLine(file, path);
}

// On a terminal, what is typed is not shown.
std::string AskForPassword() {
  termios usual = {};
  if (tcgetattr(STDIN_FILENO, &usual) != 0) return FirstLine(std::cin, "standard input");
  termios hidden = usual;
  hidden.c_lflag = (hidden.c_lflag & ~ECHO) | ECHONL;
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden);
  const std::shared_ptr<termios> restore(
      &usual, [](const termios* state) { tcsetattr(STDIN_FILENO, TCSAFLUSH, state); });
  std::cerr << "Password: ";
  return FirstLine(std::cin, "standard input");
}

struct VerifierArguments {
  Resources resources;

  void Define(OptionSet& /*set*/) {}
};

int RunVerifier(VerifierArguments& /*options*/, Reporter& reporter) {
  const std::string verifier = MakeVerifier(AskForPassword());
  reporter.Report(Str(R"({{"verifier":"{}"}})", verifier), verifier + "\n");
  return kExitOk;
}

std::atomic<bool> has_hung_up = false;

int RunServe(ServeArguments& options, Reporter& reporter) {
  options.password = ReadPassword(options);
  if (!options.users.empty()) {
    std::signal(SIGHUP, [](int) { has_hung_up = true; });
    options.should_reload = [] { return has_hung_up.exchange(false); };
  }
  options.on_listening = [&](int port) {
    reporter.Report(Str(R"({{"host":"{}","port":{}}})", options.host, port),
                    Str("serving {} on {} port {}\n", options.lake.path, options.host, port));
  };
  Serve(options);
  return kExitOk;
}

int RunGate(GateOptions& options, Reporter& reporter) {
  options.on_listening = [&](int port) {
    reporter.Report(Str(R"({{"host":"{}","port":{}}})", options.host, port),
                    Str("the gate is on {} port {}\n", options.host, port));
  };
  Gate(options);
  return kExitOk;
}

}  // namespace

void AddServers(Commands& commands) {
  commands.push_back(
      {.name = "gate",
       .summary = "Refuse any engine's commits that break a key, before a catalog",
       .examples = R"(  lakekey gate --upstream https://catalog.example.com/api/catalog
  lakekey gate --upstream http://127.0.0.1:8080 --port 8081 --mode warn --log commits.jsonl)",
       .prepare = Prepare<GateOptions>(RunGate)});
  commands.push_back({.name = "mcp",
                      .summary = "Serve guarded, read-only SQL to an AI assistant, on stdio",
                      .examples = R"(  lakekey mcp --lake /data/lake
  lakekey mcp --lake /data/lake --only 'orders,customers(customer_id,country)'
  lakekey mcp --lake /data/lake --max-rows 50 --timeout 10s --log calls.jsonl)",
                      .prepare = Prepare<McpOptions>(RunMcp)});
  commands.push_back({.name = "serve",
                      .summary = "Serve guarded, read-only SQL over the Postgres protocol",
                      .examples = R"(  lakekey serve --lake /data/lake
  lakekey serve --lake /data/lake --on-fanout fix --only 'orders,customers(customer_id,country)'
  lakekey serve --lake /data/lake --host 0.0.0.0 --users users --tls-cert c.pem --tls-key k.pem)",
                      .prepare = Prepare<ServeArguments>(RunServe)});
  commands.push_back({.name = "verifier",
                      .summary = "Turn a password on stdin into a verifier, for serve's users",
                      .examples = R"sh(  echo "ada $(lakekey verifier) *" >> users
  lakekey verifier < password.txt)sh",
                      .prepare = Prepare<VerifierArguments>(RunVerifier),
                      .is_in_python = false});
}

}  // namespace lakekey::cli
