#include <cstdlib>
#include <fstream>

#include "base/error.h"
#include "cli/commands.h"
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

// The password is never a flag, which other users of the machine could read.
std::string ReadPassword(const std::string& path) {
  if (path.empty()) {
    const char* password = std::getenv("LAKEKEY_SERVE_PASSWORD");
    return password != nullptr ? password : "";
  }
  std::ifstream file(path);
  if (!file) ThrowErrno("read", path);
  std::string password;
  std::getline(file, password);
  if (password.ends_with('\r')) password.pop_back();
  if (password.empty()) {
    throw Error(ErrorKind::kBadInput, Str("{} holds no password", path),
                "put it on the first line");
  }
  return password;
}

int RunServe(ServeArguments& options, Reporter& reporter) {
  options.password = ReadPassword(options.password_file);
  options.on_listening = [&](int port) {
    reporter.Report(Str(R"({{"host":"{}","port":{}}})", options.host, port),
                    Str("serving {} on {} port {}\n", options.lake.path, options.host, port));
  };
  Serve(options);
  return kExitOk;
}

}  // namespace

void AddServers(Commands& commands) {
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
  lakekey serve --lake /data/lake --host 0.0.0.0 --password-file pw --tls-cert c.pem --tls-key k.pem)",
                      .prepare = Prepare<ServeArguments>(RunServe)});
}

}  // namespace lakekey::cli
