#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakekey/serve.h"
#include "query/engine.h"
#include "sql/postgres/runtime/registry.h"

namespace lakekey::serve {

/// What a worker keeps from one client to the next: DuckDB, and the tables that it has opened, with
/// their proofs. No query can change DuckDB's state. It borrows the options.
class Backend {
 public:
  /// Of the client that is being served.
  struct Hooks {
    std::function<bool()> cancelled;
    std::function<void(std::string_view)> warn;
  };

  Backend(const ServeOptions& options, Resources resources);

  /// Finds the lake anew, with just these tables. Under other rights than the last client had, it
  /// forgets what it knew of the tables.
  void Attach(const std::vector<std::string>& only, Hooks hooks);
  void Detach() { hooks_ = {}; }

  const ServeOptions& options() const { return options_; }
  const Context& context() const { return context_; }
  const query::Lake& lake() const { return *lake_; }
  /// Starts DuckDB at the first call.
  query::Engine& engine();
  /// Readies DuckDB for this SQL, over tables of so many rows.
  void Prepare(const std::string& sql, std::int64_t rows);
  /// The version of the table at this path that was last opened, which may be null or out of date.
  std::shared_ptr<query::LakeTable>& LastOpened(const std::string& path) { return opened_[path]; }

  /// After a failure that may have left DuckDB or a table in disorder.
  void Retire() { is_retired_ = true; }
  bool is_reusable() const { return engine_ && !is_retired_; }

 private:
  Resources WithHooks(Resources resources);

  const ServeOptions& options_;
  Hooks hooks_;
  Context context_;
  std::optional<query::Lake> lake_;
  std::unique_ptr<query::Engine> engine_;
  sql::postgres::RuntimeRegistry runtime_;
  std::map<std::string, std::shared_ptr<query::LakeTable>> opened_;
  int threads_ = context_.threads();
  bool is_retired_ = false;
};

}  // namespace lakekey::serve
