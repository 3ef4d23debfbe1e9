#include "apps/server/pgwire/transaction.h"

#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sql/postgres/translate.h"

namespace lakekey::serve {
namespace {

constexpr const char* kIsolation = "transaction_isolation";
constexpr const char* kDefaultIsolation = "default_transaction_isolation";

// The rest of the statement.
std::string TakeSettingValue(Cursor& words, const std::string& name) {
  if (EqualsIgnoreCase(name, "TimeZone") && words.Take("interval")) {
    std::string interval = "INTERVAL " + Quote(words.String(), '\'');
    words.TakeAny({"hour to minute", "hour"});
    return interval;
  }
  return Join(words.CommaList([&] {
    const std::string value = words.Value();
    return name == "search_path" ? sql::postgres::QuoteIdentifier(value) : value;
  }));
}

}  // namespace

std::string TakeSettingName(Cursor& words) {
  if (words.Take("time zone")) return "TimeZone";
  if (words.Take("transaction isolation level")) return kIsolation;
  if (words.Take("session authorization")) return "session_authorization";
  if (words.Take("names")) return "client_encoding";
  if (words.Take("schema")) return "search_path";
  std::string name = Lower(words.Name());
  while (words.Take(".")) name += "." + words.Name();
  return name;
}

void Transaction::Continue() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  statement_start_ = std::chrono::floor<std::chrono::microseconds>(now).count();
  if (!savepoints_.empty()) return;
  start_ = statement_start_;
  settings_.Set(kIsolation, settings_.Get(kDefaultIsolation).value);
  savepoints_.push_back({"", settings_.all()});
}

void Transaction::RequireHealthy() const {
  if (!has_failed_) return;
  throw PgError("25P02", "the transaction has failed, and takes no more statements",
                "send ROLLBACK");
}

void Transaction::Fail() {
  has_failed_ = is_explicit_;
  if (!is_explicit_) End(false);
}

void Transaction::EndIfImplicit() {
  if (!is_explicit_) End(true);
}

void Transaction::End(bool commits) {
  if (commits) {
    for (const auto& [name, value] : after_commit_) settings_.Set(name, value);
  } else if (!savepoints_.empty()) {
    settings_.Restore(std::move(savepoints_[0].settings));
  }
  savepoints_.clear();
  after_commit_.clear();
  pinned_.reset();
  is_explicit_ = has_failed_ = has_queried_ = false;
}

// Nothing is written, so one state of the lake is serializable too.
bool Transaction::StartQuery() {
  has_queried_ = true;
  return !pinned_ && !settings_.Get(kIsolation).value.starts_with("read ");
}

std::optional<std::string> Transaction::Control(Cursor& words) {
  constexpr std::size_t kMaxSavepoints = 10'000;
  const bool commits = words.TakeAny({"commit", "end"});
  if (commits || words.TakeAny({"rollback", "abort"})) {
    words.TakeAny({"work", "transaction"});
    if (!commits && words.Take("to")) {
      savepoints_.erase(FindSavepoint(words) + 1, savepoints_.end());
      settings_.Restore(savepoints_.back().settings);
      after_commit_ = savepoints_.back().after_commit;
      has_failed_ = false;
      return "ROLLBACK";
    }
    const bool chains = words.TakeOneOf({"and chain", "and no chain"}) == "and chain";
    words.RequireEnd();
    if (chains) RequireExplicit("AND CHAIN");
    const std::string isolation = settings_.Get(kIsolation).value;
    const bool succeeds = commits && !has_failed_;
    End(succeeds);
    if (chains) {
      Continue();
      settings_.Set(kIsolation, isolation);
      is_explicit_ = true;
    }
    return succeeds ? "COMMIT" : "ROLLBACK";
  }
  RequireHealthy();
  if (const bool is_begin = words.Take("begin"); is_begin || words.Take("start transaction")) {
    words.TakeAny({"work", "transaction"});
    TakeModes(words, kIsolation);
    is_explicit_ = true;
    return is_begin ? "BEGIN" : "START TRANSACTION";
  }
  if (words.Take("savepoint")) {
    RequireExplicit("a savepoint");
    if (savepoints_.size() > kMaxSavepoints) {
      throw PgError(PgError::kLimit, Str("there are {} savepoints", kMaxSavepoints),
                    "release some");
    }
    savepoints_.push_back({words.Name(), settings_.all(), after_commit_});
    return "SAVEPOINT";
  }
  if (!words.Take("release")) return std::nullopt;
  savepoints_.erase(FindSavepoint(words), savepoints_.end());
  return "RELEASE";
}

void Transaction::RequireExplicit(const char* what) const {
  if (!is_explicit_)
    throw PgError("25P01", Str("{} needs a transaction", what), "send BEGIN first");
}

std::vector<Transaction::Savepoint>::iterator Transaction::FindSavepoint(Cursor& words) {
  RequireExplicit("a savepoint");
  words.Take("savepoint");
  const std::string name = words.Name();
  for (auto savepoint = savepoints_.end() - 1; savepoint != savepoints_.begin(); --savepoint) {
    if (savepoint->name == name) return savepoint;
  }
  throw PgError("3B001", Str("there is no savepoint {}", Quote(name, '"')));
}

void Transaction::TakeModes(Cursor& words, const std::string& name) {
  if (words.Sees("snapshot")) sql::postgres::Refuse("SET TRANSACTION SNAPSHOT");
  while (!words.AtEnd()) {
    if (words.TakeAny({"read only", "read write", "deferrable", "not deferrable", ","})) continue;
    words.Expect("isolation level");
    const std::string_view level =
        words.TakeOneOf({"read uncommitted", "read committed", "repeatable read", "serializable"});
    if (level.empty()) words.ThrowUnexpected();
    Change(name, std::string(level), false);
  }
}

void Transaction::Set(Cursor& words) {
  if (words.Take("session characteristics as transaction"))
    return TakeModes(words, kDefaultIsolation);
  const bool is_local = words.Take("local");
  if (!words.Sees("session authorization")) words.Take("session");
  if (words.Take("transaction")) return TakeModes(words, kIsolation);
  const std::string name = TakeSettingName(words);
  words.TakeAny({"to", "="});
  std::optional<std::string> value;
  if (!words.Take("default") && !(name == "TimeZone" && words.Take("local")))
    value = TakeSettingValue(words, name);
  words.RequireEnd();
  Change(name, value, is_local);
}

void Transaction::Reset(Cursor& words) {
  if (words.Take("all")) return ResetAll();
  Change(TakeSettingName(words), std::nullopt, false);
}

void Transaction::ResetAll() {
  for (const Settings::Setting& setting : settings_.all()) {
    if (setting.name != kIsolation) Change(setting.name, std::nullopt, false);
  }
}

void Transaction::Change(const std::string& name, const std::optional<std::string>& value,
                         bool is_local) {
  if (name == kIsolation && (has_queried_ || savepoints_.size() > 1) &&
      !EqualsIgnoreCase(value.value_or(""), settings_.Get(name).value)) {
    throw PgError("25001", "the isolation level must be set before any query or savepoint");
  }
  const std::vector<Settings::Setting> before = is_local ? settings_.all() : decltype(before)();
  settings_.Set(name, value);
  const Settings::Setting& setting = settings_.Get(name);
  if (is_local) {
    const std::size_t at = &setting - settings_.all().data();
    after_commit_.try_emplace(setting.name, at < before.size() ? before[at].value : "");
  } else {
    after_commit_.erase(setting.name);
  }
}

}  // namespace lakekey::serve
