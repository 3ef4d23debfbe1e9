#include "apps/server/pgwire/worker.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <vector>

#include "apps/server/pgwire/protocol.h"
#include "apps/server/pgwire/scram.h"
#include "apps/server/sandbox/child.h"
#include "apps/server/sandbox/confine.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "io/file_names.h"
#include "storage/storage.h"

namespace lakekey::serve {
namespace {

constexpr unsigned kLoginSeconds = 10;
// A worker that has grown past this ends with its client, which gives the memory back.
constexpr std::int64_t kMaxIdleBytes = 256'000'000;

// Brings in the code and the tables that most queries use.
constexpr std::string_view kWarmUp = R"(
  SELECT b.name, count(*), sum(a.n), max(a.n) FROM (VALUES (1, 2::bigint), (2, 3)) a (k, n)
  JOIN (VALUES (1, 'a'), (2, 'b')) b (k, name) ON a.k = b.k WHERE a.n > 0 GROUP BY 1 ORDER BY 1)";

// SIGALRM ends the process if the client does not read the error.
void SendFatal(Socket& socket, const PgError& failure) {
  alarm(1);
  try {
    socket.Send(ErrorMessage("FATAL", failure));
    socket.Flush();
  } catch (const Disconnected&) {  // NOLINT(bugprone-empty-catch)
  }
}

// The first few tables that cost little to open. Nothing for a lake that is not on this machine.
std::vector<std::string> SmallTables(const std::string& lake) {
  constexpr std::size_t kMaxTables = 8;
  constexpr std::size_t kMaxFiles = 16;
  constexpr std::int64_t kMaxFileBytes = 1'000'000;
  std::vector<std::string> names;
  if (storage::IsRemote(lake)) return names;
  const auto is_small = [](const storage::Entry& file) {
    return file.is_folder ? io::IsHidden(file.name) : file.size <= kMaxFileBytes;
  };
  std::size_t tried = 0;
  for (const storage::Entry& entry : storage::Local().List(lake, "")) {
    const std::string path = storage::JoinPath(lake, entry.name);
    if (!entry.is_folder || !catalog::IsTable(path)) continue;
    const std::vector<storage::Entry> files = storage::Local().List(path, "");
    if (files.size() <= kMaxFiles && std::ranges::all_of(files, is_small))
      names.push_back(entry.name);
    if (++tried == 2 * kMaxTables || names.size() == kMaxTables) break;
  }
  return names;
}

// Its results go nowhere. A client with other rights than the server's starts without its tables.
void WarmUp(Backend& backend, const Link& server) {
  const ServeOptions& options = backend.options();
  try {
    Settings settings({}, options.query.timeout);
    Transaction transaction(settings);
    QueryWatchdog watchdog({options.resources.memory_limit_bytes, [] { return false; },
                            [](const PgError&) { _exit(1); }});
    Queries queries(backend, {}, settings, transaction, watchdog);
    queries.Run({kWarmUp, kWarmUp});
    Hmac(RandomBytes(1), "");
    for (const std::string& name : SmallTables(options.lake.path)) {
      if (pollfd client = {.fd = server.fd(), .events = POLLIN}; poll(&client, 1, 0) > 0) return;
      const std::string sql = Str("SELECT * FROM {} LIMIT 1", sql::QuoteName(name));
      if (backend.lake().Find({name})) queries.Run({sql, sql});
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a client that meets it will be told.
  }
}

void ServeClient(const Shared& shared, const Link& server, std::size_t slot, int fd,
                 Backend& backend) {
  const ServeOptions& options = shared.options;
  const Log* log = shared.log ? &*shared.log : nullptr;
  ConnectionSlot& own = shared.slots[slot];
  alarm(kLoginSeconds);
  Socket socket(fd, options.idle_timeout);
  try {
    const std::optional<Login> login = shared.authenticator.Authenticate(socket, slot, server, log);
    if (!login) return;
    alarm(0);
    Settings settings(login->parameters, options.query.timeout);
    Transaction transaction(settings);
    QueryWatchdog watchdog(
        {options.resources.memory_limit_bytes,
         [&] { return own.is_cancelled.exchange(false) || socket.IsClosedByPeer(); },
         [&](const PgError& failure) {
           SendFatal(socket, failure);
           _exit(1);
         }});
    Queries queries(backend,
                    {login->address, login->only, log, shared.cache ? &*shared.cache : nullptr,
                     shared.admission ? &*shared.admission : nullptr},
                    settings, transaction, watchdog);
    RunProtocol(socket, settings, transaction, watchdog, queries);
    own.is_logged_in = false;
  } catch (const Disconnected&) {  // NOLINT(bugprone-empty-catch)
  } catch (const std::exception& failure) {
    SendFatal(socket, PgError::Of(failure));
  }
}

}  // namespace

void RunWorker(const Shared& shared, const Link& server, std::size_t slot,
               const std::string& folder, bool is_spare) {
  signal(SIGPIPE, SIG_IGN);
  signal(SIGALRM, SIG_DFL);
  const Resources& limits = shared.options.resources;
  Backend backend(shared.options, sandbox::OfChild(limits, folder));
  if (is_spare) {
    WarmUp(backend, server);
    server.Send(Link::kWarm);
  }
  while (std::optional<Link::Packet> packet = server.Receive()) {
    if (!packet->client) break;
    ServeClient(shared, server, slot, packet->client->fd(), backend);
    alarm(0);
    shared.slots[slot].is_logged_in = false;
    shared.slots[slot].is_cancelled = false;
    packet.reset();
    if (!backend.is_reusable() ||
        sandbox::MemoryOf(getpid()) > std::min(kMaxIdleBytes, limits.memory_limit_bytes / 2) ||
        !server.Send(Link::kIdle)) {
      break;
    }
  }
  // Taking DuckDB apart would only cost time.
  _exit(0);
}

}  // namespace lakekey::serve
