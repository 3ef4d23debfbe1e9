#pragma once

#include "apps/server/pgwire/queries.h"

namespace lakekey::serve {

/// Answers an authenticated client until it sends Terminate. A statement's failure goes to the
/// client. Throws Disconnected, or a PgError if the bytes cannot be divided into known messages.
void RunProtocol(Channel& channel, Settings& settings, Transaction& transaction,
                 const QueryWatchdog& watchdog, Queries& queries);

}  // namespace lakekey::serve
