#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "apps/server/pgwire/settings.h"
#include "apps/server/pgwire/tokens.h"

namespace lakekey::serve {

/// Passes such words as READ ONLY. Each query sees the latest versions, so an isolation level that
/// promises one view for all queries is a PgError.
void TakeTransactionModes(Cursor& words);

/// Nothing is written, so a transaction only bounds the life of cursors and settings.
class Transaction {
 public:
  explicit Transaction(Settings& settings) : settings_(settings) {}

  bool is_open() const { return !savepoints_.empty(); }
  char status() const { return has_failed_ ? 'E' : is_open() ? 'T' : 'I'; }
  void Fail() { has_failed_ = is_open(); }

  /// Carries out BEGIN, COMMIT and their like, and returns the tag. For any other statement it
  /// gives nothing, or throws a PgError if the transaction has failed.
  std::optional<std::string> Control(Cursor& words);
  void Set(const std::string& name, const std::optional<std::string>& value, bool is_local);

 private:
  /// The beginning, or a savepoint.
  struct Savepoint {
    std::string name;
    std::vector<Settings::Setting> settings;
  };

  std::string End(bool commits);
  std::vector<Savepoint>::iterator FindSavepoint(Cursor& words);
  void RequireOpen() const;

  Settings& settings_;
  std::vector<Savepoint> savepoints_;
  std::map<std::string, std::string> after_commit_;  // The values that SET LOCAL has covered.
  bool has_failed_ = false;
};

}  // namespace lakekey::serve
