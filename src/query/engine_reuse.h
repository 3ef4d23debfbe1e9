#pragma once

#include <functional>

#include "query/engine.h"

namespace lakekey::query {

/// Runs one call's work on an engine over the lake. If the caller has a handle, this is the engine
/// that an earlier call left in its cache, with DuckDB, the tables and their proofs. A call that
/// finds it in use, or made for other options, starts its own.
void WithEngine(const Context& call, const SqlOptions& options,
                const std::function<void(Engine& engine, const Lake& lake)>& work);

}  // namespace lakekey::query
