#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "apps/server/pgwire/admission.h"
#include "apps/server/pgwire/authenticator.h"
#include "apps/server/pgwire/link.h"
#include "apps/server/pgwire/log.h"
#include "apps/server/pgwire/result_cache.h"
#include "lakekey/serve.h"

namespace lakekey::serve {

/// What the server makes for all of its workers, before it forks them.
struct Shared {
  const ServeOptions& options;
  std::span<ConnectionSlot> slots;
  Authenticator authenticator{options, slots};
  std::optional<Log> log;
  std::optional<ResultCache> cache;
  std::optional<Admission> admission;
};

/// The life of a forked process: it serves the clients that `server` hands it, one after another.
/// A spare starts DuckDB before the first. The process ends when it is not fit for another.
[[noreturn]] void RunWorker(const Shared& shared, const Link& server, std::size_t slot,
                            const std::string& folder, bool is_spare);

}  // namespace lakekey::serve
