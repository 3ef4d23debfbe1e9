#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "lakekey/options.h"
#include "lakekey/sql.h"

namespace lakekey {

struct McpOptions {
  LakeOptions lake;  ///< It is always confined.
  /// The timeout is for each call of any tool. It and the limit of rows cannot be turned off.
  QueryOptions query = {.strict = true, .max_rows = 200, .timeout = std::chrono::seconds(30)};
  std::int64_t max_bytes = 64'000;  ///< Of the JSON in one answer.
  std::string log;
  int input_fd = 0;
  int output_fd = 1;
  /// A call spills at half of the memory limit, and is ended at all of it. Default: at most 2 GB.
  Resources resources;

  void Define(auto& set) {
    lake.DefineServed(set);
    DefineDialect(set, query.dialect);
    set.Flag("--no-strict", "Run with a warning what cannot be shown to be safe",
             [this] { query.strict = false; });
    set.Path("--log", "FILE", "Append a line for each call. Default: stderr", log);
    set.Section("Input");
    lake.text.Define(set);
    set.Section("Limits of each call");
    set.Count("--max-rows", "Default: 200", query.max_rows);
    set.Size("--max-bytes", "Of an answer. Default: 64KB", max_bytes);
    set.Duration("--timeout", "Default: 30s", query.timeout);
  }
};

/// Serves the Model Context Protocol, until the input ends and every call is answered, or until it
/// is cancelled. Nothing is written to the lake. Each call runs in a forked process, so the caller
/// must have no other threads at work.
void ServeMcp(const McpOptions& options);

}  // namespace lakekey
