#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "lakekey/options.h"
#include "lakekey/sql.h"

namespace lakekey {

struct ServeOptions {
  LakeOptions lake;  ///< It is always confined.
  /// A result beyond `max_rows` is an error. The timeout cannot be turned off.
  QueryOptions query = {.strict = true, .timeout = std::chrono::seconds(30)};
  std::string host = "127.0.0.1";
  std::int64_t port = 5433;
  /// For every user name. Without this and `users`, only this process's user gets in.
  std::string password;
  /// A file with a line for each user: a name, a verifier, and * or the tables as in `lake.only`.
  std::string users;
  /// Asked at least five times a second. If it returns true, `users` is read again.
  std::function<bool()> should_reload;
  std::string log;  ///< A file that gets a line of JSON for each query and each failed login.
  bool caches_results = true;
  std::string tls_certificate;
  std::string tls_key;
  std::int64_t max_connections = 100;
  /// Ends a connection that neither sends nor takes anything for this long.
  std::chrono::milliseconds idle_timeout = std::chrono::hours(1);
  std::function<void(int port)> on_listening;
  /// Of each connection. A query spills at half of the memory limit, and is ended at all of it.
  /// Default: at most 2 GB.
  Resources resources;

  bool asks_for_passwords() const { return !password.empty() || !users.empty(); }

  void Define(auto& set) {
    lake.DefineServed(set);
    DefineOnFanout(set, query.on_fanout);
    set.Flag("--no-strict", "Run with a notice what cannot be shown to be safe",
             [this] { query.strict = false; });
    set.Path("--log", "FILE", "Append a line for each query and each failed login", log);
    set.Flag("--no-cache", "Compute every answer anew", [this] { caches_results = false; });
    set.Section("Input");
    lake.text.Define(set);
    set.Section("Access");
    set.Text("--host", "ADDRESS", "Default: 127.0.0.1. Others need a password and TLS", host);
    set.Count("--port", "Default: 5433. With 0, any that is free", port);
    set.Path("--users", "FILE", "Names, verifiers and tables. Read again on SIGHUP", users);
    set.Path("--tls-cert", "FILE", "A certificate in PEM. Clients must then use TLS",
             tls_certificate);
    set.Path("--tls-key", "FILE", "Its private key", tls_key);
    set.Section("Limits");
    set.Count("--max-connections", "Default: 100", max_connections);
    set.Count("--max-rows", "A longer result is an error. Default: no limit", query.max_rows);
    set.Duration("--timeout", "Of each query. Default: 30s", query.timeout);
    set.Duration("--idle-timeout", "Of a silent client. Default: 1h", idle_timeout);
  }
};

/// Serves guarded SQL over the Postgres protocol until it is cancelled. Nothing is written to the
/// lake. Each connection gets a forked process, so the caller must have no other threads at work.
void Serve(const ServeOptions& options);

/// The SCRAM-SHA-256 verifier of a password of printable ASCII, with a new salt, as Postgres stores
/// one. It is for ServeOptions::users.
std::string MakeVerifier(const std::string& password);

}  // namespace lakekey
