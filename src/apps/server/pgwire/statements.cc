#include "apps/server/pgwire/statements.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace lakekey::serve {
namespace {

constexpr std::size_t kMaxPortals = 1000;

bool IsShowOfSetting(const Tokens& statement) {
  return statement[0].Is("show") && !statement.back().Is("tables");
}

std::string TakeSettingName(Cursor& words) {
  if (words.Take("time zone")) return "TimeZone";
  if (words.Take("transaction isolation level")) return "transaction_isolation";
  if (words.Take("session authorization")) return "session_authorization";
  if (words.Take("names")) return "client_encoding";
  if (words.Take("schema")) return "search_path";
  std::string name = NameOf(words.Next());
  while (words.Take(".")) name += "." + NameOf(words.Next());
  return name;
}

// The rest of the statement.
std::string TakeSettingValue(Cursor& words) {
  std::string value;
  do {
    const Token& token = words.Next();
    value += token.kind == TokenKind::kString ? token.value : token.Is(",") ? ", " : token.text;
  } while (!words.AtEnd());
  return value;
}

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

void RequireQuery(const Token& verb) {
  std::string name = verb.text;
  std::ranges::transform(name, name.begin(), [](char c) { return static_cast<char>(c & ~0x20); });
  if (IsAny(verb, {"insert", "update", "delete", "merge", "truncate", "create", "drop", "alter",
                   "grant", "revoke", "comment", "vacuum", "analyze", "cluster", "reindex",
                   "refresh", "lock", "import"})) {
    throw PgError("25006", Str("{} cannot run, since this server only reads", name),
                  "change tables with lakekey's other commands, such as merge");
  }
  if (IsAny(verb,
            {"copy", "explain", "prepare", "execute", "listen", "notify", "call", "do", "load"})) {
    throw PgError(PgError::kUnsupported, Str("{} is not available", name),
                  verb.Is("explain") ? Msg("use `lakekey sql --explain`") : "write a SELECT");
  }
}

// Passes such words as READ ONLY. Each query sees the latest versions, so an isolation level that
// promises one view for all queries is a PgError.
void TakeTransactionModes(Cursor& words) {
  while (words.TakeAny({"isolation", "level", "read", "committed", "uncommitted", "only", "write",
                        "not", "deferrable", ","})) {
  }
  if (words.TakeAny({"serializable", "repeatable"})) {
    throw PgError(PgError::kUnsupported,
                  "each query sees the tables' latest versions, so reads are not repeatable",
                  "use READ COMMITTED, or pin a table with AT (VERSION => 3)");
  }
}

}  // namespace

bool GivesRows(const Tokens& statement) {
  return !statement.empty() &&
         !IsAny(statement[0],
                {"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release",
                 "set", "reset", "discard", "deallocate", "declare", "move", "close", "unlisten"});
}

Outcome Statements::Run(const Tokens& statement) {
  const bool was_open = transaction_.is_open();
  Cursor words(statement);
  std::optional<std::string> tag = transaction_.Control(words);
  if (!tag) tag = Discard(words);
  if (tag) {
    words.RequireEnd();
    if (was_open && !transaction_.is_open()) DropUnheld();
    return {std::move(*tag)};
  }
  if (words.Take("set")) return Set(words);
  if (IsShowOfSetting(statement) && words.Take("show")) return Show(words);
  if (words.Take("declare")) return Declare(words, statement);
  if (words.Take("fetch")) return Fetch(words);
  if (words.Take("move")) {
    const Outcome fetch = Fetch(words);
    const std::int64_t count = std::min(fetch.max_rows, fetch.rows->left());
    fetch.rows->Skip(count);
    return {Str("MOVE {}", count)};
  }
  RequireQuery(statement[0]);
  return {"SELECT", queries_.Run(statement)};
}

std::vector<Column> Statements::Columns(const Tokens& statement) {
  if (statement[0].Is("fetch") || IsShowOfSetting(statement)) return Run(statement).rows->columns();
  RequireQuery(statement[0]);
  return queries_.Describe(statement);
}

Outcome Statements::Set(Cursor& words) {
  if (words.Take("session characteristics as transaction") || words.Take("transaction")) {
    TakeTransactionModes(words);
    words.RequireEnd();
    return {"SET"};
  }
  const bool is_local = words.Take("local");
  if (!words.Sees("session authorization")) words.Take("session");
  const std::string name = TakeSettingName(words);
  words.TakeAny({"to", "="});
  const bool is_reset = words.TakeAny({"default", "local"});
  transaction_.Set(name, is_reset ? std::nullopt : std::optional(TakeSettingValue(words)),
                   is_local);
  return {"SET"};
}

Outcome Statements::Show(Cursor& words) const {
  if (words.Take("all")) {
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, value] : settings_.all()) rows.push_back({name, value, ""});
    return {"SHOW", Rows::Of({"name", "setting", "description"}, rows)};
  }
  const auto& [name, value] = settings_.Get(TakeSettingName(words));
  words.RequireEnd();
  return {"SHOW", Rows::Of({name}, {std::vector{value}})};
}

Outcome Statements::Declare(Cursor& words, const Tokens& statement) {
  const std::string name = NameOf(words.Next());
  while (words.TakeAny({"asensitive", "insensitive"}) || words.Take("no scroll")) {
  }
  if (words.TakeAny({"scroll", "binary"})) {
    throw PgError(PgError::kUnsupported, "a cursor cannot be SCROLL or BINARY",
                  "leave out that word");
  }
  const bool is_held = words.Take("cursor with hold for");
  if (!is_held && !words.Take("cursor without hold for") && !words.Take("cursor for")) {
    throw PgError(PgError::kSyntax, "cannot read the statement",
                  "write DECLARE name CURSOR FOR query");
  }
  if (!is_held && !transaction_.is_open()) {
    throw PgError("25P01", "a cursor needs a transaction", "send BEGIN first, or add WITH HOLD");
  }
  Portal cursor{.is_held = is_held};
  cursor.outcome.emplace("SELECT", queries_.Run({statement.begin() + words.at(), statement.end()}));
  Add(name, std::move(cursor));
  return {"DECLARE CURSOR"};
}

Outcome Statements::Fetch(Cursor& words) const {
  const std::int64_t count = TakeFetchCount(words);
  words.TakeAny({"from", "in"});
  const std::shared_ptr<Portal> cursor = FindPortal(NameOf(words.Next()));
  words.RequireEnd();
  if (!cursor->outcome && !cursor->statement.empty()) {
    cursor->outcome.emplace("SELECT", queries_.Run(cursor->statement));
  }
  if (!cursor->outcome || !cursor->outcome->rows) throw PgError("24000", "the cursor has no rows");
  return {"FETCH", cursor->outcome->rows, count};
}

std::optional<std::string> Statements::Discard(Cursor& words) {
  if (words.Take("discard all")) {
    prepared_.clear();
    portals_.clear();
    settings_.ResetAll();
    return "DISCARD ALL";
  }
  if (words.TakeAny({"discard", "unlisten"})) {
    return IsAny(words.Next(), {"plans", "sequences", "temp", "temporary"}) ? "DISCARD"
                                                                            : "UNLISTEN";
  }
  if (words.Take("reset all")) {
    settings_.ResetAll();
    return "RESET";
  }
  if (words.Take("reset")) {
    transaction_.Set(TakeSettingName(words), std::nullopt, false);
    return "RESET";
  }
  if (words.Take("deallocate all") || words.Take("deallocate prepare all")) {
    prepared_.clear();
    return "DEALLOCATE ALL";
  }
  if (words.Take("deallocate")) {
    words.Take("prepare");
    DropPrepared(NameOf(words.Next()));
    return "DEALLOCATE";
  }
  if (words.Take("close all")) {
    portals_.clear();
    return "CLOSE CURSOR ALL";
  }
  if (words.Take("close")) {
    DropPortal(NameOf(words.Next()));
    return "CLOSE CURSOR";
  }
  return std::nullopt;
}

void Statements::DropUnheld() {
  std::erase_if(portals_, [](const auto& named) { return !named.second->is_held; });
}

char Statements::EndImplicitTransaction() {
  if (!transaction_.is_open()) DropUnheld();
  return transaction_.status();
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

std::optional<std::string> Transaction::Control(Cursor& words) {
  constexpr std::size_t kMaxSavepoints = 10'000;
  const bool commits = words.TakeAny({"commit", "end"});
  if (commits || words.TakeAny({"rollback", "abort"})) {
    words.TakeAny({"work", "transaction"});
    if (commits || !words.Take("to")) return End(commits && !has_failed_);
    savepoints_.erase(FindSavepoint(words) + 1, savepoints_.end());
    for (const auto& [name, value] : savepoints_.back().settings) settings_.Set(name, value);
    has_failed_ = false;
    return "ROLLBACK";
  }
  if (has_failed_) {
    throw PgError("25P02", "the transaction has failed, and takes no more statements",
                  "send ROLLBACK");
  }
  if (const bool is_begin = words.Take("begin"); is_begin || words.Take("start transaction")) {
    words.TakeAny({"work", "transaction"});
    TakeTransactionModes(words);
    if (!is_open()) savepoints_.push_back({"", settings_.all()});
    return is_begin ? "BEGIN" : "START TRANSACTION";
  }
  if (words.Take("savepoint")) {
    RequireOpen();
    if (savepoints_.size() > kMaxSavepoints) {
      throw PgError(PgError::kLimit, Str("there are {} savepoints", kMaxSavepoints),
                    "release some");
    }
    savepoints_.push_back({NameOf(words.Next()), settings_.all()});
    return "SAVEPOINT";
  }
  if (!words.Take("release")) return std::nullopt;
  savepoints_.erase(FindSavepoint(words), savepoints_.end());
  return "RELEASE";
}

std::string Transaction::End(bool commits) {
  if (commits) {
    for (const auto& [name, value] : after_commit_) settings_.Set(name, value);
  } else if (is_open()) {
    for (const auto& [name, value] : savepoints_[0].settings) settings_.Set(name, value);
  }
  savepoints_.clear();
  after_commit_.clear();
  has_failed_ = false;
  return commits ? "COMMIT" : "ROLLBACK";
}

void Transaction::RequireOpen() const {
  if (!is_open()) throw PgError("25P01", "a savepoint needs a transaction", "send BEGIN first");
}

std::vector<Transaction::Savepoint>::iterator Transaction::FindSavepoint(Cursor& words) {
  RequireOpen();
  words.Take("savepoint");
  const std::string name = NameOf(words.Next());
  for (auto savepoint = savepoints_.end() - 1; savepoint != savepoints_.begin(); --savepoint) {
    if (savepoint->name == name) return savepoint;
  }
  throw PgError("3B001", Str("there is no savepoint {}", Quote(name, '"')));
}

void Transaction::Set(const std::string& name, const std::optional<std::string>& value,
                      bool is_local) {
  const Settings::Setting before = settings_.Get(name);
  if (is_local && !is_open()) return;
  settings_.Set(name, value);
  if (is_local) {
    after_commit_.try_emplace(before.name, before.value);
  } else {
    after_commit_.erase(before.name);
  }
}

}  // namespace lakekey::serve
