#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apps/server/pgwire/settings.h"
#include "apps/server/pgwire/tokens.h"

namespace lakekey::serve {

class PinnedLake;

/// Nothing is written, so a transaction bounds the life of settings, cursors, now() and pinned
/// versions. Outside BEGIN and COMMIT there is an implicit one, which lasts until the next Sync.
class Transaction {
 public:
  explicit Transaction(Settings& settings) : settings_(settings) {}

  bool is_explicit() const { return is_explicit_; }
  char status() const { return has_failed_ ? 'E' : is_explicit_ ? 'T' : 'I'; }
  /// In microseconds since 1970.
  std::int64_t start() const { return start_; }
  std::int64_t statement_start() const { return statement_start_; }

  /// Call before each statement.
  void Continue();
  void RequireHealthy() const;
  void Fail();
  void EndIfImplicit();

  /// Carries out BEGIN, COMMIT and their like, and returns the tag. Nothing for other statements.
  std::optional<std::string> Control(Cursor& words);
  /// Carries out SET or RESET, after that word.
  void Set(Cursor& words);
  void Reset(Cursor& words);
  void ResetAll();

  /// Call before each query. True if it must first pin the lake.
  bool StartQuery();
  std::shared_ptr<PinnedLake>& pinned() { return pinned_; }

 private:
  /// The beginning, or a savepoint.
  struct Savepoint {
    std::string name;
    std::vector<Settings::Setting> settings;
    std::map<std::string, std::string> after_commit;
  };

  void End(bool commits);
  void Change(const std::string& name, const std::optional<std::string>& value, bool is_local);
  /// Reads such words as READ ONLY to the end, and gives the isolation level to the setting `name`.
  void TakeModes(Cursor& words, const std::string& name);
  std::vector<Savepoint>::iterator FindSavepoint(Cursor& words);
  void RequireExplicit(const char* what) const;

  Settings& settings_;
  std::vector<Savepoint> savepoints_;                // Empty between transactions.
  std::map<std::string, std::string> after_commit_;  // The values that SET LOCAL has covered.
  bool is_explicit_ = false;
  bool has_failed_ = false;
  bool has_queried_ = false;
  std::int64_t start_ = 0;
  std::int64_t statement_start_ = 0;
  std::shared_ptr<PinnedLake> pinned_;
};

/// The name of a setting, as SET, RESET and SHOW take it.
std::string TakeSettingName(Cursor& words);

}  // namespace lakekey::serve
