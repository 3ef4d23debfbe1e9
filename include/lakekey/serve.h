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
  std::string password;  ///< For every user name. Empty: only this process's user gets in.
  std::string tls_certificate;
  std::string tls_key;
  std::int64_t max_connections = 100;
  /// Ends a connection that neither sends nor takes anything for this long.
  std::chrono::milliseconds idle_timeout = std::chrono::hours(1);
  std::function<void(int port)> on_listening;
  /// Of each connection. A query spills at half of the memory limit, and is ended at all of it.
  /// Default: at most 2 GB.
  Resources resources;

  void Define(auto& set) {
    lake.DefineServed(set);
    DefineOnFanout(set, query.on_fanout);
    set.Flag("--no-strict", "Run with a notice what cannot be shown to be safe",
             [this] { query.strict = false; });
    set.Section("Input");
    lake.text.Define(set);
    set.Section("Access");
    set.Text("--host", "ADDRESS", "Default: 127.0.0.1. Others need a password and TLS", host);
    set.Count("--port", "Default: 5433. With 0, any that is free", port);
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

}  // namespace lakekey
