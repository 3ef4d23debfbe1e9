#include "apps/server/pgwire/protocol.h"

#include <algorithm>

#include "apps/server/pgwire/parameters.h"
#include "apps/server/pgwire/statements.h"
#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "query/script.h"
#include "sql/duckdb/duckdb.h"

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

class ProtocolHandler {
 public:
  ProtocolHandler(Channel& channel, Settings& settings, const QueryWatchdog& watchdog,
                  Queries& queries)
      : channel_(channel),
        settings_(settings),
        watchdog_(watchdog),
        queries_(queries),
        statements_(settings, queries) {}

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
    try {
      Answer(message.type, MessageReader(message.body));
      return true;
    } catch (const std::exception& failure) {
      statements_.Fail();
      SendNotices();
      channel_.Send(ErrorMessage("ERROR", PgError::Of(failure)));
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
    const char status = statements_.EndImplicitTransaction();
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
    std::vector<Tokens> script = SplitStatements(fields.Text());
    fields.RequireEnd();
    if (script.empty()) channel_.Send({'I'});
    for (Tokens& statement : script) {
      Portal portal{Substitute(std::move(statement), {})};
      if (const auto& rows = Start(portal).rows) {
        channel_.Send(RowDescription(rows->columns(), {}));
      }
      Execute(portal, 0);
    }
  }

  void Parse(MessageReader& fields) {
    const std::string name = fields.Text();
    std::vector<Tokens> script = SplitStatements(fields.Text());
    if (script.size() > 1)
      throw PgError(PgError::kSyntax, "only one statement can be prepared at once");
    Prepared prepared{script.empty() ? Tokens() : std::move(script[0])};
    prepared.types.resize(fields.Int<std::uint16_t>());
    for (Oid& type : prepared.types) type = fields.Int<Oid>();
    fields.RequireEnd();
    prepared.types = ParameterTypes(prepared.statement, std::move(prepared.types));
    watchdog_.CheckMemory();
    statements_.Add(name, std::move(prepared));
    channel_.Send({'1'});
  }

  void Bind(MessageReader& fields) {
    const std::string name = fields.Text();
    const std::shared_ptr<Prepared> prepared = statements_.FindPrepared(fields.Text());
    const Formats formats = ReadFormats(fields);
    const std::size_t count = fields.Int<std::uint16_t>();
    if (count != prepared->types.size()) {
      throw PgError(PgError::kProtocol,
                    Str("the statement takes {}, and got {}",
                        Counted(std::ssize(prepared->types), "parameter"), count));
    }
    formats.RequireFit(count);
    std::vector<std::string> literals;
    for (const Oid type : prepared->types) {
      literals.push_back(Literal(type, fields.Value(), formats.IsBinary(literals.size())));
    }
    Portal portal{Substitute(prepared->statement, literals), ReadFormats(fields), prepared};
    fields.RequireEnd();
    watchdog_.CheckMemory();
    statements_.Add(name, std::move(portal));
    channel_.Send({'2'});
  }

  // The types of the columns may depend on values that have not come yet.
  std::vector<Column> ColumnsWithoutValues(const Prepared& prepared) {
    const auto columns_with = [&](bool uses_zeros) {
      const auto literals = Map(prepared.types, [&](Oid oid) {
        const PgType* type = FindType(oid);
        const bool fits_zero = type == nullptr || (type->category == 'S' && type->oid == oid);
        return uses_zeros && fits_zero ? "'0'" : Literal(oid, std::nullopt, false);
      });
      return statements_.Columns(Substitute(prepared.statement, literals));
    };
    try {
      return columns_with(true);
    } catch (const sql::SqlError&) {
      return columns_with(false);
    }
  }

  void DescribeStatement(Prepared& prepared) {
    const bool gives_rows = GivesRows(prepared.statement);
    const auto columns = gives_rows ? ColumnsWithoutValues(prepared) : std::vector<Column>();
    Message types{'t'};
    types.Int16(static_cast<std::int16_t>(prepared.types.size()));
    for (const Oid type : prepared.types) types.Int32(type != 0 ? type : kTextOid);
    channel_.Send(types);
    channel_.Send(gives_rows ? RowDescription(columns, {}) : Message{'n'});
    prepared.described_types = Map(columns, &Column::oid);
  }

  void DescribePortal(Portal& portal) {
    const Rows* rows =
        portal.outcome || GivesRows(portal.statement) ? Start(portal).rows.get() : nullptr;
    channel_.Send(rows != nullptr ? RowDescription(rows->columns(), portal.formats) : Message{'n'});
    const std::shared_ptr<Prepared> prepared = std::exchange(portal.undescribed, nullptr);
    if (prepared && rows != nullptr) prepared->described_types = Map(rows->columns(), &Column::oid);
  }

  Outcome& Start(Portal& portal) {
    if (!portal.outcome) portal.outcome = statements_.Run(std::exchange(portal.statement, {}));
    SendNotices();
    return *portal.outcome;
  }

  // A client reads rows by the types that it was last told, even if a table has changed since.
  static void RequireDescribedTypes(const Portal& portal, const Rows& rows) {
    if (!portal.undescribed || portal.undescribed->described_types.empty()) return;
    if (portal.undescribed->described_types == Map(rows.columns(), &Column::oid)) return;
    throw PgError(PgError::kUnsupported, "cached plan must not change result type",
                  "prepare the statement again, or cast its columns and parameters");
  }

  void Execute(Portal& portal, std::int32_t max_rows) {
    constexpr std::int64_t kRowsBetweenChecks = 16'384;
    if (!portal.outcome && portal.statement.empty()) return channel_.Send({'I'});
    Outcome& outcome = Start(portal);
    if (!outcome.rows) return channel_.Send(Message{'C'}.Text(outcome.tag));
    RequireDescribedTypes(portal, *outcome.rows);
    const std::int64_t left = std::min(outcome.max_rows, outcome.rows->left());
    const std::int64_t count = max_rows > 0 ? std::min<std::int64_t>(max_rows, left) : left;
    outcome.max_rows -= count;
    for (std::int64_t done = 0; done < count; done += kRowsBetweenChecks) {
      if (done > 0) watchdog_.CheckCancelled();
      outcome.rows->Send(std::min(count - done, kRowsBetweenChecks), portal.formats, channel_);
    }
    if (count < left) return channel_.Send({'s'});
    channel_.Send(
        Message{'C'}.Text(outcome.tag == "SHOW" ? outcome.tag : Str("{} {}", outcome.tag, count)));
  }

  Channel& channel_;
  Settings& settings_;
  const QueryWatchdog& watchdog_;
  Queries& queries_;
  Statements statements_;
};

}  // namespace

void RunProtocol(Channel& channel, Settings& settings, const QueryWatchdog& watchdog,
                 Queries& queries) {
  ProtocolHandler(channel, settings, watchdog, queries).Run();
}

}  // namespace lakekey::serve
