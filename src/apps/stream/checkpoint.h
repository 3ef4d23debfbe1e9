#pragma once

#include <map>
#include <optional>
#include <string>

#include "apps/stream/window.h"
#include "lakekey/stream.h"
#include "storage/descriptor.h"
#include "types/arrow_fwd.h"

namespace lakekey::stream {

/// The types that a stream's first rows fixed.
struct Shape {
  SchemaPtr columns;
  SchemaPtr key;
};

/// All that a stream knows after a batch, apart from its keys and its place in its sources.
struct Ledger {
  std::string id;
  std::vector<std::string> key;
  std::string event_time;
  int time_unit = 0;
  std::int64_t batches = 0;
  /// Stands for the last batch that had rows. The output records it with them.
  std::int64_t mark = 0;

  Shape shape;
  Window window;
  Census census;
};

/// How far each source has been read, by name.
class Positions {
 public:
  explicit Positions(const KeyStore& store) : store_(store) {}

  std::optional<std::string> Get(const std::string& name) const;
  void Set(const std::string& name, std::string value);
  /// What has been set since the last call, as the store's notes.
  std::map<std::string, std::string> TakeChanges() { return std::exchange(changes_, {}); }
  bool has_changes() const { return !changes_.empty(); }

 private:
  const KeyStore& store_;
  std::map<std::string, std::string> changes_;
};

/// A stream's folder. A batch is first prepared here, then committed to the output with its mark,
/// and then completed here. After a kill, the output's mark says which of those happened.
class Checkpoint {
 public:
  /// A batch that was prepared and perhaps committed.
  struct Pending {
    std::int64_t batch = 0;
    std::int64_t mark = 0;
    std::string run;                    ///< Of its quarantined rows.
    std::string quarantine;             ///< Where those went, if it had any.
    std::int64_t quarantine_bytes = 0;  ///< The size before them, of a file.
  };

  /// Refuses one that another process is using, or that was made for another key.
  Checkpoint(const Context& context, const StreamOptions& options);

  Ledger& ledger() { return ledger_; }
  KeyStore& store() { return store_; }
  Positions& positions() { return positions_; }

  const std::optional<Pending>& pending() const { return pending_; }

  /// Makes durable, without effect so far, the ledger, the positions and these keys' times.
  void Prepare(const Pending& pending, std::span<const std::string_view> keys,
               std::span<const Times> times);
  void Complete();
  /// Of a batch that was pending when the checkpoint was opened.
  void Recover(bool was_committed);

 private:
  void Load();
  void Discard();

  const StreamOptions& options_;
  std::string folder_;
  storage::Descriptor lock_;
  KeyStore store_;
  Positions positions_;
  Ledger ledger_;
  std::optional<Pending> pending_;
};

}  // namespace lakekey::stream
