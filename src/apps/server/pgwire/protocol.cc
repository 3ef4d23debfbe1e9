#include "apps/server/pgwire/protocol.h"

#include <algorithm>
#include <utility>

#include "apps/server/pgwire/parameters.h"
#include "apps/server/pgwire/statements.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/script.h"

namespace lakekey::serve {
namespace {

Formats ReadFormats(MessageReader& fields) {
  Formats formats{std::vector<std::int16_t>(fields.Int<std::uint16_t>())};
  for (std::int16_t& code : formats.codes) code = fields.Int<std::int16_t>();
  return formats;
}

// Whether a Describe or Close message is about a statement, and not a portal.
bool TakeIsStatement(MessageReader& fields) {
  const std::string_view kind = fields.Bytes(1);
  if (kind != "S" && kind != "P") throw PgError(PgError::kProtocol, "a message is malformed");
  return kind == "S";
}

std::vector<std::int32_t> OidsOf(const std::vector<Column>& columns) {
  return Map(columns, [](const Column& column) { return column.type.oid(); });
}

class ProtocolHandler {
 public:
  ProtocolHandler(Channel& channel, Settings& settings, Transaction& transaction,
                  const QueryWatchdog& watchdog, Queries& queries)
      : channel_(channel),
        settings_(settings),
        transaction_(transaction),
        watchdog_(watchdog),
        queries_(queries),
        statements_(settings, transaction, queries) {}

  void Run() {
    SendReady();
    // After an error in an extended query, all is skipped until Sync.
    bool is_skipping = false;
    for (Message message; (message = channel_.Receive(query::kMaxSqlBytes)).type != 'X';) {
      if (std::string_view("QPBDECHSFdcf").find(message.type) == std::string_view::npos) {
        throw PgError(PgError::kProtocol, Str("there is no message of type {}", int{message.type}));
      }
      if (is_skipping && message.type != 'S') continue;
      is_skipping = !TryToAnswer(message);
      if (message.type == 'Q' || message.type == 'S' || message.type == 'F') {
        is_skipping = false;
        SendReady();
      }
    }
  }

 private:
  bool TryToAnswer(const Message& message) {
    if (std::exchange(reads_, channel_.reads()) != channel_.reads()) queries_.ReleaseTables();
    sql_.clear();
    try {
      Answer(message.type, MessageReader(message.body));
      return true;
    } catch (const std::exception& failure) {
      transaction_.Fail();
      queries_.ReleaseTables();
      SendNotices();
      channel_.Send(ErrorMessage("ERROR", PgError::Of(failure), sql_));
      channel_.Flush();
      return false;
    }
  }

  void Answer(char type, MessageReader fields) {
    switch (type) {
      case 'Q':
        return SimpleQuery(fields);
      case 'P':
        return Parse(fields);
      case 'B':
        return Bind(fields);
      case 'D':
        return TakeIsStatement(fields) ? DescribeStatement(*statements_.FindPrepared(fields.Text()))
                                       : DescribePortal(*statements_.FindPortal(fields.Text()));
      case 'E': {
        const std::shared_ptr<Portal> portal = statements_.FindPortal(fields.Text());
        return Execute(*portal, fields.Int<std::int32_t>());
      }
      case 'C':
        TakeIsStatement(fields) ? statements_.DropPrepared(fields.Text())
                                : statements_.DropPortal(fields.Text());
        return channel_.Send({'3'});
      case 'H':
        return channel_.Flush();
      case 'F':
        throw PgError(PgError::kUnsupported, "functions cannot be called by number", "use SELECT");
      default:  // Sync, or the data of a COPY that was refused.
        return;
    }
  }

  void SendReady() {
    SendNotices();
    const char status = statements_.Sync();
    settings_.Report(channel_);
    channel_.Send({'Z', {status}});
    channel_.Flush();
  }

  void SendNotices() {
    for (const std::string& warning : queries_.TakeWarnings()) {
      channel_.Send(ErrorMessage("WARNING", {"01000", warning}));
    }
  }

  void SimpleQuery(MessageReader& fields) {
    const std::vector<Statement> script = SplitStatements(sql_ = fields.Text());
    fields.RequireEnd();
    if (script.empty()) channel_.Send({'I'});
    for (const Statement& statement : script) {
      Outcome outcome = statements_.Run(statement, {});
      SendNotices();
      if (outcome.rows && !outcome.copy) channel_.Send(RowDescription(outcome.rows->columns(), {}));
      SendOutcome(outcome, {}, 0);
    }
  }

  void Parse(MessageReader& fields) {
    const std::string name = fields.Text();
    if (name.empty()) statements_.DropPrepared(name);
    std::vector<Statement> script = SplitStatements(sql_ = fields.Text());
    if (script.size() > 1)
      throw PgError(PgError::kSyntax, "only one statement can be prepared at once");
    Parameters parameters(fields.Int<std::uint16_t>());
    for (auto& parameter : parameters) parameter.type = ParameterType(fields.Int<std::int32_t>());
    fields.RequireEnd();
    watchdog_.CheckMemory();
    statements_.Add(name, statements_.Prepare(script.empty() ? Statement() : std::move(script[0]),
                                              std::move(parameters)));
    channel_.Send({'1'});
  }

  void Bind(MessageReader& fields) {
    const std::string name = fields.Text();
    Portal portal{statements_.FindPrepared(fields.Text())};
    portal.parameters = portal.prepared->parameters;
    const Formats formats = ReadFormats(fields);
    const std::size_t count = fields.Int<std::uint16_t>();
    if (count != portal.parameters.size()) {
      throw PgError(PgError::kProtocol,
                    Str("the statement takes {}, and got {}",
                        Counted(std::ssize(portal.parameters), "parameter"), count));
    }
    formats.RequireFit(count);
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < count; ++i) {
      auto& [type, text] = portal.parameters[i];
      if (const auto value = fields.Value()) {
        bytes += text.emplace(ParameterText(type, *value, formats.IsBinary(i))).size();
      }
      // Ten bytes of a binary numeric can stand for a hundred thousand digits.
      if (bytes > 4 * query::kMaxSqlBytes) {
        throw PgError(PgError::kLimit, "the parameters are too long as text",
                      "put long lists of values in a table of the lake, and join to it");
      }
    }
    portal.formats = ReadFormats(fields);
    fields.RequireEnd();
    if (!name.empty()) watchdog_.CheckMemory();
    statements_.Add(name, std::move(portal));
    channel_.Send({'2'});
  }

  void DescribeStatement(Prepared& prepared) {
    const bool gives_rows = GivesRows(prepared.statement);
    const auto columns = gives_rows ? statements_.Columns(prepared) : std::vector<Column>();
    Message types{'t'};
    types.Int16(static_cast<std::int16_t>(prepared.parameters.size()));
    for (const auto& parameter : prepared.parameters) types.Int32(parameter.type.oid());
    channel_.Send(types);
    channel_.Send(gives_rows ? RowDescription(columns, {}) : Message{'n'});
    prepared.described_types = OidsOf(columns);
  }

  void DescribePortal(Portal& portal) {
    if (portal.prepared && !GivesRows(portal.prepared->statement)) return channel_.Send({'n'});
    const std::vector<Column>& columns = Start(portal).rows->columns();
    channel_.Send(RowDescription(columns, portal.formats));
    portal.is_described = true;
    if (portal.prepared) portal.prepared->described_types = OidsOf(columns);
  }

  Outcome& Start(Portal& portal) {
    if (portal.outcome) {
      transaction_.RequireHealthy();
    } else {
      portal.outcome = statements_.Run(portal.prepared->statement, portal.parameters);
    }
    SendNotices();
    return *portal.outcome;
  }

  void Execute(Portal& portal, std::int32_t max_rows) {
    const Prepared* prepared = portal.prepared.get();
    if (prepared != nullptr && prepared->statement.tokens.empty()) return channel_.Send({'I'});
    Outcome& outcome = Start(portal);
    // A client reads rows by the types that it was last told, even if a table has changed since.
    if (outcome.rows && !portal.is_described && prepared != nullptr &&
        !prepared->described_types.empty() &&
        prepared->described_types != OidsOf(outcome.rows->columns())) {
      throw PgError(PgError::kUnsupported, kStalePlan, "prepare the statement again");
    }
    SendOutcome(outcome, portal.formats, max_rows);
  }

  void SendOutcome(Outcome& outcome, const Formats& formats, std::int32_t max_rows) {
    if (!outcome.rows) return channel_.Send(Message{'C'}.Text(outcome.tag));
    Rows& rows = *outcome.rows;
    const Zone& zone = statements_.zone();
    const std::int64_t left = std::min(outcome.max_rows, rows.left());
    std::int64_t count = left;
    if (outcome.copy) {
      SendCopy(*outcome.copy, rows, zone, channel_, [&] { watchdog_.CheckCancelled(); });
    } else {
      if (max_rows > 0) count = std::min<std::int64_t>(max_rows, left);
      outcome.max_rows -= count;
      std::string messages;
      for (std::int64_t done = 0; done < count; messages.clear()) {
        if (done > 0) watchdog_.CheckCancelled();
        const RowBlock block = rows.Take(count - done, formats, zone);
        block.AppendMessages('D', messages);
        channel_.SendFramed(messages);
        done += block.rows;
      }
    }
    if (count < left) return channel_.Send({'s'});
    const bool is_counted = outcome.tag != "SHOW" && outcome.tag != "EXPLAIN";
    channel_.Send(Message{'C'}.Text(is_counted ? Str("{} {}", outcome.tag, count) : outcome.tag));
  }

  Channel& channel_;
  Settings& settings_;
  Transaction& transaction_;
  const QueryWatchdog& watchdog_;
  Queries& queries_;
  Statements statements_;
  std::string sql_;  // Of the message that is being answered.
  std::int64_t reads_ = 0;
};

}  // namespace

void RunProtocol(Channel& channel, Settings& settings, Transaction& transaction,
                 const QueryWatchdog& watchdog, Queries& queries) {
  ProtocolHandler(channel, settings, transaction, watchdog, queries).Run();
}

}  // namespace lakekey::serve
