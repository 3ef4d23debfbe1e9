#include "apps/server/pgwire/transaction.h"

#include "base/error.h"
#include "base/text.h"

namespace lakekey::serve {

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
