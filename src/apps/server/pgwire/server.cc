#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <memory>
#include <thread>
#include <tuple>

#include "apps/server/pgwire/login_throttle.h"
#include "apps/server/pgwire/shared_memory.h"
#include "apps/server/pgwire/users.h"
#include "apps/server/pgwire/worker.h"
#include "apps/server/sandbox/child.h"
#include "apps/server/sandbox/confine.h"
#include "base/context.h"
#include "base/error.h"
#include "lakekey/serve.h"
#include "sql/postgres/time/zone.h"
#include "storage/storage.h"

namespace lakekey {
namespace serve {
namespace {

constexpr std::int64_t kMaxConnections = 10'000;
// For clients that are logging in, cancelling, or about to be told that the server is full.
constexpr std::int64_t kSpareSlots = 32;
constexpr std::int64_t kMinIdleWorkers = 2;
constexpr std::int64_t kMaxIdleWorkers = 8;

Users FirstUsers(const ServeOptions& options) {
  if (options.users.empty()) {
    return options.password.empty() ? Users() : Users::Sharing(options.password);
  }
  RefuseIf(!options.password.empty(), "users cannot have their own passwords and a shared one",
           "leave out `--users` or `--password-file`");
  RefuseIf(!options.lake.only.empty(), "the file of users says which tables each may see",
           "put the list of `--only` on their lines");
  Users users = Users::Read(options.users);
  if (users.listed().empty()) {
    throw Error(ErrorKind::kBadInput, Str("{} lists no user", options.users),
                Msg("add a line with a name, the output of `lakekey verifier`, and *"));
  }
  return users;
}

ServeOptions Completed(ServeOptions options, const Users& users) {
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
  sandbox::TableLists lists;
  for (const auto& [name, user] : users.listed()) lists[name] = user.only;
  sandbox::Confine("serve", options.lake, options.query, options.resources, lists);
  return options;
}

// The server holds two descriptors for each worker.
void AllowMoreFiles() {
  rlimit files = {};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// The server has one thread, which accepts, forks, and knows the users. It reads nothing from a
// client, so none can hold it up.
class Server {
 public:
  explicit Server(const ServeOptions& options)
      : users_(FirstUsers(options)),
        options_(Completed(options, users_)),
        memory_(MapShared<ConnectionSlot>(options_.max_connections + kSpareSlots)),
        shared_{options_, std::span(memory_.get(), options_.max_connections + kSpareSlots)},
        listener_(options_) {
    if (!options_.log.empty()) shared_.log.emplace(options_.log);
    if (options_.caches_results) shared_.cache.emplace();
    // A query of an object store mostly waits.
    if (!storage::IsRemote(options_.lake.path))
      shared_.admission.emplace(Context(options_.resources).threads());
    AllowMoreFiles();
    sql::postgres::times::LoadZones();
  }

  void Run() {
    constexpr int kStartMilliseconds = 1000;
    pollfd first = {.fd = Fork(true)->link.fd(), .events = POLLIN};
    poll(&first, 1, kStartMilliseconds);
    if (options_.on_listening) options_.on_listening(listener_.port());
    while (!options_.resources.cancelled || !options_.resources.cancelled()) {
      try {
        Step();
      } catch (const Error& error) {
        Warn(error.what());
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
      }
    }
  }

 private:
  using Clock = LoginThrottle::Clock;

  struct Client {
    std::string network;
    std::string name;
    std::optional<User> user;                 // Once it has given a name.
    std::optional<Clock::time_point> due_at;  // While its verdict is held back.
    Link::Kind verdict = Link::kFailed;
  };

  struct Worker {
    std::size_t slot = 0;
    Link link;
    std::unique_ptr<sandbox::Child> process;
    Clock::time_point since = Clock::now();  // When it got its client, or lost it.
    bool is_warm = false;
    bool has_served = false;
    std::optional<Client> client;
  };
  using Workers = std::list<Worker>;

  void Warn(const std::string& text) const {
    if (options_.resources.on_warning) options_.resources.on_warning(text);
  }

  void Step() {
    constexpr int kPauseMilliseconds = 50;
    std::vector<pollfd> watched = {{.fd = listener_.fd(), .events = POLLIN}};
    for (const Worker& worker : workers_) watched.push_back({worker.link.fd(), POLLIN});
    const bool is_quiet = poll(watched.data(), watched.size(), kPauseMilliseconds) == 0;
    auto next = workers_.begin();
    for (const pollfd& polled : std::span(watched).subspan(1)) {
      const auto worker = next++;
      if ((polled.revents != 0 && !Hear(*worker)) || !ReleaseVerdict(*worker)) End(worker);
    }
    if (options_.should_reload && options_.should_reload()) Reload();
    if (watched[0].revents != 0) Accept();
    KeepSpares(is_quiet);
  }

  // False if the worker is to end.
  bool Hear(Worker& worker) {
    const std::optional<Link::Packet> packet = worker.link.Receive();
    if (!packet) return false;
    if (packet->kind == Link::kWarm) return worker.is_warm = true;
    if (packet->kind == Link::kIdle) {
      worker.client.reset();
      worker.since = Clock::now();
      return worker.has_served = true;
    }
    if (!worker.client) return false;
    Client& client = *worker.client;
    if (packet->kind == Link::kUser) {
      client.name = packet->bytes;
      client.user = users_.Find(client.name);
      return worker.link.Send(Link::kUser, client.user->Packed());
    }
    const Clock::time_point now = Clock::now();
    client.verdict = packet->kind;
    client.due_at =
        now + throttle_.Delay(client.network, client.name, client.verdict == Link::kPassed, now);
    return true;
  }

  bool ReleaseVerdict(Worker& worker) {
    if (!worker.client) return true;
    Client& client = *worker.client;
    if (!client.due_at || *client.due_at > Clock::now()) return true;
    client.due_at.reset();
    if (client.verdict == Link::kPassed) throttle_.Forgive(client.network, client.name);
    return worker.link.Send(client.verdict);
  }

  // A connection lasts only as long as its user's line stays the same.
  void Reload() {
    if (options_.users.empty()) return;
    try {
      users_ = Users::Read(options_.users);
    } catch (const Error& error) {
      return Warn(Str("the users stay as they were, since {}; {}", error.what(), error.hint()));
    }
    for (auto next = workers_.begin(); next != workers_.end();) {
      const auto worker = next++;
      const std::optional<Client>& client = worker->client;
      if (client && client->user && client->user != users_.Find(client->name)) End(worker);
    }
  }

  void End(Workers::iterator worker) {
    ConnectionSlot& slot = shared_.slots[worker->slot];
    workers_.erase(worker);
    slot.is_logged_in = false;
    slot.is_cancelled = false;
  }

  // If no slot is free, a client loses its own: one whose verdict is held back, or else the one
  // that has been logging in for longest.
  std::size_t FreeSlot() {
    if (workers_.size() == shared_.slots.size()) {
      End(std::ranges::min_element(workers_, {}, [&](const Worker& worker) {
        return std::tuple(shared_.slots[worker.slot].is_logged_in.load(),
                          !(worker.client && worker.client->due_at), worker.since);
      }));
    }
    std::vector<bool> is_taken(shared_.slots.size());
    for (const Worker& worker : workers_) is_taken[worker.slot] = true;
    return std::find(is_taken.begin(), is_taken.end(), false) - is_taken.begin();
  }

  Workers::iterator Fork(bool is_spare) {
    const std::size_t slot = FreeSlot();
    std::pair<Link, Link> ends = Link::MakePair();
    // The child is never stepped, since a QueryWatchdog keeps the limits from inside.
    auto process = std::make_unique<sandbox::Child>(
        sandbox::ChildLimits{.temp_dir = options_.resources.temp_dir},
        [&](const std::string& folder) {
          close(listener_.fd());
          ends.first.Close();
          for (Worker& other : workers_) other.link.Close();
          if (options_.should_reload) signal(SIGHUP, SIG_IGN);
          RunWorker(shared_, ends.second, slot, folder, is_spare);
          return std::string();
        });
    return workers_.insert(workers_.end(), {slot, std::move(ends.first), std::move(process)});
  }

  // Idle workers, from the best choice for the next client to the worst. The latest has the most
  // tables open.
  std::vector<Workers::iterator> Idle() {
    std::vector<Workers::iterator> idle;
    for (auto worker = workers_.begin(); worker != workers_.end(); ++worker) {
      if (!worker->client) idle.push_back(worker);
    }
    std::ranges::sort(idle, std::greater(), [](Workers::iterator worker) {
      return std::tuple(worker->has_served, worker->has_served || worker->is_warm, worker->since);
    });
    return idle;
  }

  // Starting a spare costs more than most queries do, so it waits for a pause in arrivals.
  void KeepSpares(bool is_quiet) {
    constexpr std::chrono::minutes kLongestIdle(1);
    const std::vector<Workers::iterator> idle = Idle();
    if (std::ssize(idle) > kMaxIdleWorkers ||
        (std::ssize(idle) > kMinIdleWorkers && Clock::now() - idle.back()->since > kLongestIdle)) {
      End(idle.back());
    } else if (is_quiet && std::ssize(idle) < kMinIdleWorkers &&
               workers_.size() < shared_.slots.size()) {
      Fork(true);
    }
  }

  // The worker is forked first, so that it inherits no client.
  void Accept() {
    const std::vector<Workers::iterator> idle = Idle();
    const auto worker = idle.empty() ? Fork(false) : idle.front();
    const int fd = accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC);
    if (fd < 0 && (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)) return;
    if (fd < 0) ThrowErrno("accept", "a connection");
    const storage::Descriptor accepted(fd, "a connection");
    worker->client = Client{PeerAddress(fd, true)};
    worker->since = Clock::now();
    if (!worker->link.Send(Link::kClient, "", fd)) End(worker);
  }

  Users users_;
  LoginThrottle throttle_;
  const ServeOptions options_;
  std::shared_ptr<ConnectionSlot> memory_;
  Shared shared_;
  Listener listener_;
  Workers workers_;
};

}  // namespace
}  // namespace serve

void Serve(const ServeOptions& options) { serve::Server(options).Run(); }

}  // namespace lakekey
