#include "apps/server/pgwire/backend.h"

#include <utility>

#include "base/error.h"

namespace lakekey::serve {

Backend::Backend(const ServeOptions& options, Resources resources)
    : options_(options), context_(WithHooks(std::move(resources))) {}

Resources Backend::WithHooks(Resources resources) {
  resources.cancelled = [this] { return hooks_.cancelled && hooks_.cancelled(); };
  resources.on_warning = [this](std::string_view warning) {
    if (hooks_.warn) hooks_.warn(warning);
  };
  return resources;
}

void Backend::Attach(const std::vector<std::string>& only, Hooks hooks) {
  LakeOptions options = options_.lake;
  if (!only.empty()) options.only = only;
  if (lake_ && lake_->options() != options) opened_.clear();
  try {
    lake_ = query::Lake(std::move(options));
  } catch (const Error& error) {
    // The hint may name a table that this user is not to see.
    throw Error(error.kind(), error.what(), "tell whoever runs the server");
  }
  hooks_ = std::move(hooks);
}

query::Engine& Backend::engine() {
  if (engine_) return *engine_;
  QueryOptions options = options_.query;
  options.timeout = {};  // The watchdog keeps the time limit.
  engine_ = std::make_unique<query::Engine>(context_, *lake_, options);
  return *engine_;
}

// DuckDB shares out work by row groups. Below one, more threads only add their own cost.
void Backend::Prepare(const std::string& sql, std::int64_t rows) {
  constexpr std::int64_t kRowsOfGroup = 122'880;
  sql::Connection& connection = engine().connection();
  runtime_.Provide(connection, sql);
  const int threads = rows > kRowsOfGroup ? context_.threads() : 1;
  if (threads != threads_) connection.Execute(Str("SET GLOBAL threads = {}", threads));
  threads_ = threads;
}

}  // namespace lakekey::serve
