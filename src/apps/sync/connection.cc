#include "apps/sync/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "base/lazy_library.h"
#include "base/ranges.h"
#include "base/text.h"

#define PQ(function) LAKEKEY_LAZY("libpq.so.5", PQ##function)

namespace lakekey::sync {
namespace {

using Reply = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr const char* kRunAgain = "run the sync again: it carries on from the last whole version";

std::string OneLine(const char* message) {
  std::string text;
  for (const char c : Trim(message == nullptr ? "" : message)) {
    if (c != '\t') text += c == '\n' ? ' ' : c;
  }
  return text;
}

// libpq's messages repeat what it could not parse, and the rest of a password with a bare / or @
// in it is parsed as the host or the database.
void RequireWellFormed(const std::string& address) {
  bool has_stray_at = false;
  if (address.starts_with("postgresql://") || address.starts_with("postgres://")) {
    std::string_view rest = std::string_view(address).substr(address.find("//") + 2);
    const std::size_t end = rest.find_first_of("@/");
    if (end != std::string_view::npos) rest.remove_prefix(end + 1);
    has_stray_at = rest.substr(0, rest.find('?')).find('@') != std::string_view::npos;
  }
  PQconninfoOption* parsed = PQ(conninfoParse)(address.c_str(), nullptr);
  const bool is_parsed = parsed != nullptr;
  PQ(conninfoFree)(parsed);
  if (is_parsed && !has_stray_at) return;
  throw Error(ErrorKind::kUsage, Msg("`--to` is not a connection string that libpq can read"),
              "write postgresql://user@host:5432/database, and give the password in PGPASSWORD or "
              "~/.pgpass; in a URL, write @ as %40, / as %2F and % as %25");
}

[[noreturn]] void ThrowServerError(const PGresult* reply) {
  const auto field = [&](int code) { return OneLine(PQ(resultErrorField)(reply, code)); };
  const std::string state = field(PG_DIAG_SQLSTATE);
  if (state.empty() || state.starts_with("08") || state.starts_with("57P")) {
    const std::string why =
        state.empty() ? OneLine(PQ(resultErrorMessage)(reply)) : field(PG_DIAG_MESSAGE_PRIMARY);
    throw TransientError(ErrorKind::kIo, "lost the connection to Postgres: " + why, kRunAgain);
  }
  std::string message = "Postgres refused: " + field(PG_DIAG_MESSAGE_PRIMARY);
  for (const unsigned char code : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_CONTEXT}) {
    if (const std::string more = field(code); !more.empty()) message += "\n  " + more;
  }
  if (state == "55P03") throw LockTimeout(ErrorKind::kConflict, message, kRunAgain);
  if (state.starts_with("40")) throw TransientError(ErrorKind::kConflict, message, kRunAgain);
  if (state.starts_with("22") || state.starts_with("23") || state == "54000") {
    throw Error(ErrorKind::kViolation, message,
                "fix that row in the source, or drop the constraint or index that it breaks");
  }
  if (state == "2BP01" || state == "0A000") {
    throw Error(ErrorKind::kConflict, message,
                "drop what depends on the table, sync, and create it again");
  }
  if (state == "57014") {
    throw Error(ErrorKind::kIo, message,
                "if the role has a time limit, lift it with PGOPTIONS='-c statement_timeout=0'");
  }
  if (state == "54011") {
    throw Error(ErrorKind::kLimit, message, Msg("leave some columns out with `--except`"));
  }
  throw Error(ErrorKind::kIo, message,
              state == "42501"
                  ? "sync as the table's owner, with CREATE on its schema, TEMPORARY on the "
                    "database, and all rights to the schema's _lakekey_sync"
                  : "see the server's log; the table is as it was");
}

}  // namespace

Connection::Connection(const Context& context, const std::string& address)
    : context_(context), handle_(nullptr, PQ(finish)) {
  RequireWellFormed(address);
  // The address overrides what comes before it, and is overridden by what follows.
  const char* timeout = std::getenv("PGCONNECT_TIMEOUT") == nullptr ? "10" : "";
  const std::vector<const char*> names = {"fallback_application_name",
                                          "connect_timeout",
                                          "keepalives_idle",
                                          "keepalives_interval",
                                          "dbname",
                                          "client_encoding",
                                          nullptr};
  const std::vector<const char*> values = {"lakekey",       timeout, "30",   "5",
                                           address.c_str(), "UTF8",  nullptr};
  handle_.reset(PQ(connectdbParams)(names.data(), values.data(), 1));
  if (PQ(status)(handle_.get()) != CONNECTION_OK) {
    throw TransientError(ErrorKind::kIo,
                         "cannot connect to Postgres: " + OneLine(PQ(errorMessage)(handle_.get())),
                         Msg("check `--to`, and that the server is up; the password may be in "
                             "PGPASSWORD or ~/.pgpass"));
  }
  PQ(setNoticeProcessor)(handle_.get(), [](void*, const char*) {}, nullptr);
  if (PQ(setnonblocking)(handle_.get(), 1) != 0) ThrowConnectionLost();
  // Row-level security that hid rows would make the sync wrong, so it is made an error. The other
  // settings let the server notice a client that has died, and free its locks.
  std::string settings =
      "SET row_security = off; SET jit = off; SET tcp_keepalives_idle = 30;"
      "SET tcp_keepalives_interval = 5;";
  constexpr int kPostgres14 = 140'000;
  if (PQ(serverVersion)(handle_.get()) >= kPostgres14) {
    settings += "SET client_connection_check_interval = 250";
  }
  Run(settings);
}

void Connection::ThrowConnectionLost() const {
  throw TransientError(
      ErrorKind::kIo,
      "lost the connection to Postgres: " + OneLine(PQ(errorMessage)(handle_.get())), kRunAgain);
}

void Connection::Wait(bool to_write) {
  constexpr int kPollMs = 100;
  if (!is_committing_) context_.CheckCancelled();
  pollfd socket = {.fd = PQ(socket)(handle_.get()),
                   .events = static_cast<short>(POLLIN | (to_write ? POLLOUT : 0))};
  if (socket.fd < 0) ThrowConnectionLost();
  // After a timeout there may be input too: what TLS has read already does not wake poll.
  if (poll(&socket, 1, kPollMs) > 0 && socket.revents == POLLOUT) return;
  if (PQ(consumeInput)(handle_.get()) == 0) ThrowConnectionLost();
}

void Connection::Flush() {
  for (int left = 0; (left = PQ(flush)(handle_.get())) != 0; Wait(true)) {
    if (left < 0) ThrowConnectionLost();
  }
}

// Reads replies until the server is ready for a statement, or for the data of a COPY.
Result Connection::Collect() {
  Flush();
  Result result;
  Reply failure(nullptr, PQ(clear));
  while (true) {
    while (PQ(isBusy)(handle_.get()) != 0) Wait(false);
    Reply reply(PQ(getResult)(handle_.get()), PQ(clear));
    if (!reply) break;
    const ExecStatusType status = PQ(resultStatus)(reply.get());
    if (status == PGRES_COPY_IN) return result;
    if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) {
      if (!failure) failure = std::move(reply);
      continue;
    }
    result = {.affected = std::strtoll(PQ(cmdTuples)(reply.get()), nullptr, 10)};
    for (int row = 0; row < PQ(ntuples)(reply.get()); ++row) {
      std::vector<std::string>& cells = result.rows.emplace_back();
      for (int column = 0; column < PQ(nfields)(reply.get()); ++column) {
        cells.emplace_back(PQ(getvalue)(reply.get(), row, column));
      }
    }
  }
  if (failure) ThrowServerError(failure.get());
  return result;
}

Result Connection::Run(const std::string& sql, const std::vector<std::string>& parameters) {
  const auto values = Map(parameters, [](const std::string& text) { return text.c_str(); });
  const int sent = values.empty() ? PQ(sendQuery)(handle_.get(), sql.c_str())
                                  : PQ(sendQueryParams)(handle_.get(), sql.c_str(),
                                                        static_cast<int>(values.size()), nullptr,
                                                        values.data(), nullptr, nullptr, 0);
  if (sent == 0) ThrowConnectionLost();
  return Collect();
}

void Connection::Copy(const std::string& sql, const std::function<void(const Send&)>& produce) {
  // libpq moves what is left of its buffer after each partial write, so the buffer is kept small.
  constexpr std::size_t kMessageBytes = 128 << 10;
  const auto put = [&](const auto& call) {
    for (int queued = 0; (queued = call()) != 1; Wait(true)) {
      if (queued < 0) ThrowConnectionLost();
    }
    Flush();
  };
  Run(sql);
  std::mutex mutex;
  produce([&](std::string_view bytes) {
    const std::scoped_lock lock(mutex);
    while (!bytes.empty()) {
      const int size = static_cast<int>(std::min(bytes.size(), kMessageBytes));
      put([&] { return PQ(putCopyData)(handle_.get(), bytes.data(), size); });
      bytes.remove_prefix(size);
    }
  });
  put([&] { return PQ(putCopyEnd)(handle_.get(), nullptr); });
  Collect();
}

void Connection::Commit() {
  context_.CheckCancelled();
  is_committing_ = true;
  try {
    Run("COMMIT");
  } catch (const TransientError& error) {
    if (error.kind() != ErrorKind::kIo) throw;
    throw TransientError(ErrorKind::kInDoubt, Str("the commit is in doubt: {}", error.what()),
                         kRunAgain);
  }
  is_committing_ = false;
}

}  // namespace lakekey::sync
