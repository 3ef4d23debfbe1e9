#include "apps/server/pgwire/statements.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "apps/server/pgwire/explain.h"
#include "base/error.h"
#include "base/text.h"
#include "query/script.h"
#include "sql/postgres/casts.h"
#include "sql/postgres/time/zone.h"

namespace lakekey::serve {
namespace {

namespace pg = sql::postgres;

constexpr std::size_t kMaxPortals = 1000;
constexpr std::string_view kShowTables = R"(
  SELECT concat(quote_ident(nullif(schemaname, 'public')) || '.', quote_ident(tablename)) AS name
  FROM pg_catalog.pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1)";

std::int64_t TakeFetchCount(Cursor& words) {
  if (words.TakeAny({"backward", "prior", "first", "last", "absolute", "relative", "-"})) {
    throw PgError(PgError::kUnsupported, "a cursor only goes forward", "declare it again");
  }
  words.TakeAny({"forward", "next"});
  if (words.Take("all")) return std::numeric_limits<std::int64_t>::max();
  if (words.Peek().kind != TokenKind::kNumber) return 1;
  const std::string& text = words.Next().text;
  std::int64_t count = 0;
  std::from_chars(text.data(), text.data() + text.size(), count);
  if (count == 0) throw PgError(PgError::kUnsupported, Str("a cursor cannot go {} rows", text));
  return count;
}

struct CursorHead {
  std::string name;
  bool is_held = false;
};

// Reads a DECLARE up to its query.
CursorHead TakeCursorHead(Cursor& words) {
  CursorHead head{words.Name()};
  while (words.TakeAny({"asensitive", "insensitive", "no scroll"})) {
  }
  if (words.TakeAny({"scroll", "binary"})) {
    throw PgError(PgError::kUnsupported, "a cursor cannot be SCROLL or BINARY",
                  "leave out that word");
  }
  words.Expect("cursor");
  head.is_held = words.TakeOneOf({"with hold", "without hold"}) == "with hold";
  words.Expect("for");
  return head;
}

// A value is written out wherever its parameter stands.
void RequireFitsWith(const Statement& statement, const Parameters& parameters) {
  std::size_t bytes = statement.text.size();
  for (const std::size_t number : statement.parameters) {
    if (number == 0 || number > parameters.size()) continue;
    if (const auto& text = parameters[number - 1].text) bytes += text->size();
  }
  if (bytes <= query::kMaxSqlBytes) return;
  throw PgError(
      PgError::kLimit,
      Str("the query is longer than {} MiB with its parameters", query::kMaxSqlBytes >> 20),
      "put long lists of values in a table of the lake, and join to it");
}

// The log gets only the verb, since the rest may hold a password.
void RefuseOtherStatements(const Token& verb, Queries& queries) {
  if (StartsQuery(verb)) return;
  std::string name = verb.text;
  std::ranges::transform(name, name.begin(), [](char c) { return static_cast<char>(c & ~0x20); });
  if (IsAny(verb, {"insert", "update", "delete", "merge", "truncate", "create", "drop", "alter",
                   "grant", "revoke", "comment", "vacuum", "analyze", "cluster", "reindex",
                   "refresh", "lock", "import"})) {
    queries.Refuse(name, {"25006", Str("{} cannot run, since this server only reads", name),
                          "change tables with lakekey's other commands, such as merge"});
  }
  if (IsAny(verb, {"listen", "notify", "call", "do", "load", "checkpoint"})) {
    queries.Refuse(name,
                   {PgError::kUnsupported, Str("{} is not available", name), "write a SELECT"});
  }
}

}  // namespace

bool GivesRows(const Statement& statement) {
  return !statement.tokens.empty() &&
         !IsAny(statement.tokens[0],
                {"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release",
                 "set", "reset", "discard", "deallocate", "declare", "move", "close", "unlisten",
                 "prepare", "copy"});
}

Prepared Statements::Prepare(Statement statement, Parameters parameters) {
  Cursor words(statement);
  if (words.Take("explain")) {
    Explain::Read(words);
  } else if (words.Take("declare")) {
    TakeCursorHead(words);
  }
  if (StartsQuery(words.Peek())) {
    transaction_.Continue();
    transaction_.RequireHealthy();
    const pg::Translation described = queries_.Describe(TakeQuery(words, parameters));
    parameters.resize(std::max(parameters.size(), described.parameters.size()));
    for (std::size_t i = 0; i < described.parameters.size(); ++i) {
      if (parameters[i].type.Is(pg::Kind::kUnknown)) parameters[i].type = described.parameters[i];
    }
  }
  for (pg::Parameter& parameter : parameters) {
    // Without a modifier, and whatever else a place in the query gave it.
    const pg::Type plain =
        parameter.type.Is(pg::Kind::kUnknown) ? pg::Kind::kText : parameter.type.kind;
    parameter.type = parameter.type.is_array ? plain.Array() : plain;
  }
  statement.offset.reset();
  return {std::move(statement), std::move(parameters)};
}

std::vector<Column> Statements::Columns(const Prepared& prepared) {
  transaction_.Continue();
  transaction_.RequireHealthy();
  Cursor words(prepared.statement);
  if (words.Take("explain")) return Explain::Read(words).columns();
  if (words.Take("execute")) return Columns(*FindPrepared(words.Name()));
  if (words.Take("fetch")) return Fetch(words).rows->columns();
  if (words.Take("show")) return Show(words).rows->columns();
  return queries_.Describe(TakeQuery(words, prepared.parameters)).columns;
}

Outcome Statements::Run(const Statement& statement, const Parameters& parameters) {
  transaction_.Continue();
  RequireFitsWith(statement, parameters);
  Cursor words(statement);
  Outcome outcome = Dispatch(words, parameters);
  queries_.ReleaseTables();
  return outcome;
}

Outcome Statements::Dispatch(Cursor& words, const Parameters& parameters) {
  const bool was_explicit = transaction_.is_explicit();
  std::optional<std::string> tag = transaction_.Control(words);
  if (!tag) tag = Discard(words);
  if (tag) {
    words.RequireEnd();
    if (was_explicit && !transaction_.is_explicit()) DropUnheld();
    return {std::move(*tag)};
  }
  if (const bool sets = words.Take("set"); sets || words.Take("reset")) {
    sets ? transaction_.Set(words) : transaction_.Reset(words);
    words.RequireEnd();
    return {sets ? "SET" : "RESET"};
  }
  if (words.Take("show")) return Show(words);
  if (words.Take("prepare")) return PrepareByName(words);
  if (words.Take("declare")) return Declare(words, parameters);
  if (words.Take("fetch")) return Fetch(words);
  if (words.Take("move")) {
    const Outcome fetch = Fetch(words);
    const std::int64_t count = std::min(fetch.max_rows, fetch.rows->left());
    fetch.rows->Skip(count);
    return {Str("MOVE {}", count)};
  }
  if (words.Take("explain")) {
    const Explain explain = Explain::Read(words);
    return {"EXPLAIN", explain.Run(queries_, TakeQuery(words, parameters))};
  }
  if (words.Take("copy")) {
    RefuseOtherStatements(words.Sees("(") ? words.Peek(1) : sql::kEndToken, queries_);
    const Copy copy = Copy::Read(words);
    return {.tag = "COPY",
            .rows = queries_.Run({words.statement().text, copy.query, copy.offset, parameters}),
            .copy = copy.format};
  }
  return {"SELECT", queries_.Run(TakeQuery(words, parameters))};
}

Query Statements::TakeQuery(Cursor& words, const Parameters& parameters) {
  const Statement& statement = words.statement();
  if (!words.Take("execute")) {
    RefuseOtherStatements(words.Peek(), queries_);
    if (!StartsQuery(words.Peek())) words.ThrowUnexpected();
    return {statement.text, statement.TextOf(words.at()), statement.OffsetOf(words.at()),
            parameters};
  }
  const std::string name = words.Name();
  const std::shared_ptr<Prepared> prepared = FindPrepared(name);
  Parameters values = prepared->parameters;
  std::size_t count = 0;
  if (words.Take("(")) {
    do {
      if (count++ == values.size()) break;
      values[count - 1].text = Evaluate(words, values[count - 1].type, parameters);
    } while (words.Take(","));
    if (count <= values.size()) words.Expect(")");
  }
  if (count != values.size()) {
    throw PgError(PgError::kSyntax, Str("the statement {} takes {}", Quote(name, '"'),
                                        Counted(std::ssize(values), "parameter")));
  }
  words.RequireEnd();
  RequireFitsWith(prepared->statement, values);
  Cursor inner(prepared->statement);
  if (!StartsQuery(inner.Peek())) pg::Refuse("EXECUTE of a statement that is no query");
  return TakeQuery(inner, values);
}

// An argument of EXECUTE, which must be fit to be assigned to the type.
std::optional<std::string> Statements::Evaluate(Cursor& words, const pg::Type& type,
                                                const Parameters& parameters) {
  if (IsAny(words.Peek(1), {",", ")"})) {
    if (words.Take("null")) return std::nullopt;
    if (words.SeesString()) return words.String();
  }
  const std::string_view expression = words.Item();
  std::string sql = Str("SELECT ({}\n)", expression);
  const pg::Type given = queries_.Describe({sql, sql, {}, parameters}).columns.at(0).type;
  if (!pg::CanCast(given, type, pg::CastContext::kAssignment)) {
    throw PgError(PgError::kTypeMismatch,
                  Str("a parameter of the type {} cannot take a value of the type {}",
                      Spelling(type), Spelling(given)),
                  "cast the value");
  }
  sql += Str("::{}{}", sql::QuoteName(type.info().name), type.is_array ? "[]" : "");
  const std::shared_ptr<Rows> rows = queries_.Run({sql, sql, {}, parameters});
  if (rows->left() != 1) pg::Refuse("a function that returns a set as a parameter");
  const RowBlock block = rows->Take(1, {}, zone());
  if (block.columns[0].IsNull(0)) return std::nullopt;
  std::string text;
  block.columns[0].Append(0, text);
  return text;
}

Outcome Statements::PrepareByName(Cursor& words) {
  if (words.Sees("transaction") && !IsAny(words.Peek(1), {"as", "("}))
    pg::Refuse("PREPARE TRANSACTION");
  const std::string name = words.Name();
  Parameters parameters;
  if (words.Take("(")) {
    parameters = words.CommaList([&] { return pg::Parameter{pg::ParseType(words.Item())}; });
    words.Expect(")");
  }
  words.Expect("as");
  if (name.empty() || words.Sees("execute")) words.ThrowUnexpected();
  const Query query = TakeQuery(words, {});
  Statement statement = std::move(SplitStatements(query.text).at(0));
  statement.offset = query.offset;
  Add(name, Prepare(std::move(statement), std::move(parameters)));
  return {"PREPARE"};
}

Outcome Statements::Show(Cursor& words) {
  constexpr pg::Kind kText = pg::Kind::kText;
  if (words.Take("tables")) return {"SHOW", queries_.Run({words.statement().text, kShowTables})};
  if (words.Take("all")) {
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, value] : settings_.all()) rows.push_back({name, value, ""});
    std::ranges::sort(rows, {}, [](const auto& row) { return Lower(row[0]); });
    return {"SHOW", Rows::Of({{"name", kText}, {"setting", kText}, {"description", kText}}, rows)};
  }
  const auto& [name, value] = settings_.Get(TakeSettingName(words));
  words.RequireEnd();
  return {"SHOW", Rows::Of({{name, kText}}, {std::vector{value}})};
}

Outcome Statements::Declare(Cursor& words, const Parameters& parameters) {
  const CursorHead head = TakeCursorHead(words);
  if (!head.is_held && !transaction_.is_explicit()) {
    throw PgError("25P01", "a cursor needs a transaction", "send BEGIN first, or add WITH HOLD");
  }
  Portal cursor{.is_held = head.is_held};
  cursor.outcome = Outcome{"SELECT", queries_.Run(TakeQuery(words, parameters))};
  Add(head.name, std::move(cursor));
  return {"DECLARE CURSOR"};
}

Outcome Statements::Fetch(Cursor& words) {
  const std::int64_t count = TakeFetchCount(words);
  words.TakeAny({"from", "in"});
  const std::shared_ptr<Portal> cursor = FindPortal(words.Name());
  words.RequireEnd();
  if (!cursor->outcome && GivesRows(cursor->prepared->statement)) {
    Cursor inner(cursor->prepared->statement);
    cursor->outcome = Outcome{"SELECT", queries_.Run(TakeQuery(inner, cursor->parameters))};
  }
  if (!cursor->outcome || !cursor->outcome->rows) throw PgError("24000", "the cursor has no rows");
  return {"FETCH", cursor->outcome->rows, count};
}

std::optional<std::string> Statements::Discard(Cursor& words) {
  if (words.Take("discard all")) {
    prepared_.clear();
    portals_.clear();
    transaction_.ResetAll();
    return "DISCARD ALL";
  }
  if (words.Take("discard plans")) return "DISCARD PLANS";
  if (words.Take("discard sequences")) return "DISCARD SEQUENCES";
  if (words.TakeAny({"discard temp", "discard temporary"})) return "DISCARD TEMP";
  if (words.Take("unlisten")) {
    words.Next();
    return "UNLISTEN";
  }
  if (words.Take("deallocate all") || words.Take("deallocate prepare all")) {
    prepared_.clear();
    return "DEALLOCATE ALL";
  }
  if (words.Take("deallocate")) {
    words.Take("prepare");
    const std::string name = words.Name();
    FindPrepared(name);
    DropPrepared(name);
    return "DEALLOCATE";
  }
  if (words.Take("close all")) {
    portals_.clear();
    return "CLOSE CURSOR ALL";
  }
  if (words.Take("close")) {
    const std::string name = words.Name();
    FindPortal(name);
    DropPortal(name);
    return "CLOSE CURSOR";
  }
  return std::nullopt;
}

void Statements::DropUnheld() {
  std::erase_if(portals_, [](const auto& named) { return !named.second->is_held; });
}

char Statements::Sync() {
  queries_.ReleaseTables();
  transaction_.EndIfImplicit();
  if (!transaction_.is_explicit()) DropUnheld();
  return transaction_.status();
}

const Zone& Statements::zone() const {
  return pg::times::SessionZone(settings_.Get("TimeZone").value);
}

void Statements::Add(const std::string& name, Prepared prepared) {
  if (!name.empty() && prepared_.contains(name)) {
    throw PgError("42P05", Str("a statement {} is already prepared", Quote(name, '"')));
  }
  prepared_[name] = std::make_shared<Prepared>(std::move(prepared));
}

void Statements::Add(const std::string& name, Portal portal) {
  if (!name.empty() && portals_.contains(name)) {
    throw PgError("42P03", Str("a cursor {} is already open", Quote(name, '"')));
  }
  if (!name.empty() && portals_.size() >= kMaxPortals) {
    throw PgError(PgError::kLimit, Str("{} cursors are open", kMaxPortals), "close some");
  }
  portals_[name] = std::make_shared<Portal>(std::move(portal));
}

std::shared_ptr<Prepared> Statements::FindPrepared(const std::string& name) const {
  if (const auto found = prepared_.find(name); found != prepared_.end()) return found->second;
  throw PgError("26000", Str("no statement {} is prepared", Quote(name, '"')));
}

std::shared_ptr<Portal> Statements::FindPortal(const std::string& name) const {
  if (const auto found = portals_.find(name); found != portals_.end()) return found->second;
  throw PgError("34000", Str("no cursor {} is open", Quote(name, '"')));
}

}  // namespace lakekey::serve
