#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <memory>
#include <thread>

#include "apps/server/pgwire/authenticator.h"
#include "apps/server/pgwire/protocol.h"
#include "apps/server/sandbox/child.h"
#include "apps/server/sandbox/confine.h"
#include "base/error.h"
#include "lakekey/serve.h"

namespace lakekey {
namespace serve {
namespace {

constexpr std::int64_t kMaxConnections = 10'000;
// For clients that are logging in, cancelling, or about to be told that the server is full.
constexpr std::int64_t kSpareSlots = 32;
constexpr unsigned kLoginSeconds = 10;

ServeOptions Completed(ServeOptions options) {
  RefuseIf(options.port < 0 || options.port > 65'535, "there is no such port",
           "give `--port` up to 65535");
  RefuseIf(options.max_connections <= 0 || options.max_connections > kMaxConnections,
           "the limit of connections is out of range", "give `--max-connections` from 1 to 10000");
  RefuseIf(options.idle_timeout.count() <= 0, "serve needs a limit for silent clients",
           "give `--idle-timeout`, such as 1h");
  RefuseIf(options.tls_certificate.empty() != options.tls_key.empty(),
           "TLS needs a certificate and its key", "give both `--tls-cert` and `--tls-key`");
  RefuseIf(options.query.dialect != Dialect::kDuckDb, "serve takes only the SQL of Postgres",
           "leave the dialect unset");
  sandbox::Confine("serve", options.lake, options.query, options.resources);
  return options;
}

// SIGALRM ends the process if the client does not read the error.
void SendFatal(Socket& socket, const PgError& failure) {
  alarm(1);
  try {
    socket.Send(ErrorMessage("FATAL", failure));
    socket.Flush();
  } catch (const Disconnected&) {  // NOLINT(bugprone-empty-catch)
  }
}

// Connection slots in memory that forked processes share.
std::shared_ptr<ConnectionSlot> MapSlots(std::size_t count) {
  const std::size_t bytes = count * sizeof(ConnectionSlot);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) ThrowErrno("map", "shared memory");
  auto* slots = static_cast<ConnectionSlot*>(memory);
  std::uninitialized_value_construct_n(slots, count);
  return {slots, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

// The server has one thread, which only accepts and forks. So no client can hold it up.
class Server {
 public:
  explicit Server(const ServeOptions& options)
      : options_(options),
        memory_(MapSlots(options.max_connections + kSpareSlots)),
        slots_(memory_.get(), options.max_connections + kSpareSlots),
        authenticator_(options, slots_),
        listener_(options) {}

  void Run() {
    constexpr int kIdleMilliseconds = 200;
    if (options_.on_listening) options_.on_listening(listener_.port());
    while (!options_.resources.cancelled || !options_.resources.cancelled()) {
      std::vector<pollfd> watched = {{.fd = listener_.fd(), .events = POLLIN}};
      for (const Client& client : clients_) watched.push_back({client.process->fd(), POLLIN});
      if (poll(watched.data(), watched.size(), kIdleMilliseconds) <= 0) continue;
      auto next = clients_.begin();
      for (const pollfd& polled : std::span(watched).subspan(1)) {
        const auto client = next++;
        if (polled.revents != 0) Disconnect(client);
      }
      if (watched[0].revents != 0) Accept();
    }
  }

 private:
  struct Client {
    std::size_t slot = 0;
    std::unique_ptr<sandbox::Child> process;
  };

  void Disconnect(std::list<Client>::iterator client) {
    ConnectionSlot& slot = slots_[client->slot];
    clients_.erase(client);
    slot.is_logged_in = false;
    slot.is_cancelled = false;
  }

  // If no slot is free, the client that has been logging in for longest loses its own.
  std::size_t FreeSlot() {
    if (clients_.size() == slots_.size()) {
      const auto slowest = std::ranges::find_if(
          clients_, [&](const Client& client) { return !slots_[client.slot].is_logged_in; });
      Disconnect(slowest != clients_.end() ? slowest : std::prev(slowest));
    }
    std::vector<bool> is_taken(slots_.size());
    for (const Client& client : clients_) is_taken[client.slot] = true;
    return std::find(is_taken.begin(), is_taken.end(), false) - is_taken.begin();
  }

  void Accept() {
    try {
      const int fd = accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC);
      if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)) return;
      if (fd < 0) ThrowErrno("accept", "a connection");
      const storage::Descriptor accepted(fd, "a connection");
      const std::size_t slot = FreeSlot();
      // The child is never stepped, since a QueryWatchdog keeps the limits from inside.
      auto process = std::make_unique<sandbox::Child>(
          sandbox::ChildLimits{.temp_dir = options_.resources.temp_dir},
          [&](const std::string& folder) {
            ServeClient(fd, slot, folder);
            return std::string();
          });
      clients_.push_back({slot, std::move(process)});
    } catch (const Error& error) {
      if (options_.resources.on_warning) options_.resources.on_warning(error.what());
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }

  // Runs in the connection's own process.
  void ServeClient(int fd, std::size_t slot, const std::string& folder) const {
    close(listener_.fd());
    signal(SIGPIPE, SIG_IGN);
    signal(SIGALRM, SIG_DFL);
    alarm(kLoginSeconds);
    Socket socket(fd, options_.idle_timeout);
    ConnectionSlot& own = slots_[slot];
    try {
      const auto parameters = authenticator_.Authenticate(socket, slot);
      if (!parameters) return;
      alarm(0);
      Settings settings(*parameters, options_.query.timeout);
      QueryWatchdog watchdog(
          {options_.resources.memory_limit_bytes,
           [&] { return own.is_cancelled.exchange(false) || socket.IsClosedByPeer(); },
           [&](const PgError& failure) {
             SendFatal(socket, failure);
             _exit(1);
           }});
      Queries queries(options_, sandbox::OfChild(options_.resources, folder), settings, watchdog);
      RunProtocol(socket, settings, watchdog, queries);
      own.is_logged_in = false;
    } catch (const Disconnected&) {  // NOLINT(bugprone-empty-catch)
    } catch (const std::exception& failure) {
      SendFatal(socket, PgError::Of(failure));
    }
  }

  const ServeOptions& options_;
  std::shared_ptr<ConnectionSlot> memory_;
  std::span<ConnectionSlot> slots_;
  Authenticator authenticator_;
  Listener listener_;
  std::list<Client> clients_;  // In the order of arrival.
};

}  // namespace
}  // namespace serve

void Serve(const ServeOptions& options) { serve::Server(serve::Completed(options)).Run(); }

}  // namespace lakekey
