#pragma once

#include <map>
#include <optional>
#include <string>

#include "apps/stream/window.h"
#include "lakekey/stream.h"
#include "storage/descriptor.h"
#include "table/cursor/positions.h"
#include "types/arrow_fwd.h"

namespace lakekey::stream {

/// A stream's schema, which its first rows fix.
struct StreamSchema {
  SchemaPtr columns;
  SchemaPtr key;
};

/// A stream's state after a batch, apart from its keys and its source offsets.
struct StreamState {
  std::string id;
  std::vector<std::string> key;
  std::string event_time;
  std::int32_t time_unit = 0;
  std::int64_t batches = 0;
  /// The commit marker of the last batch that had rows. The output stores it atomically with them.
  std::int64_t mark = 0;

  StreamSchema schema;
  Window window;
  KeyHistogram histogram;
};

/// The offset up to which each source has been read, by name.
class Offsets {
 public:
  explicit Offsets(const KeyStore& store) : store_(store) {}

  std::optional<std::string> Get(const std::string& name) const;
  /// Those whose names start with `prefix`.
  std::map<std::string, std::string> List(const std::string& prefix) const;
  /// An empty value erases the name.
  void Set(const std::string& name, std::string value);
  /// Returns the offsets set since the last call, as metadata entries for the store. They
  /// stay visible here until the next call, by when the store must have them.
  std::map<std::string, std::string> TakeChanges() { return taken_ = std::exchange(changes_, {}); }
  bool has_changes() const { return !changes_.empty(); }

 private:
  const KeyStore& store_;
  std::map<std::string, std::string> changes_;
  std::map<std::string, std::string> taken_;
};

/// The offsets that are numbers, for a cursor.
class CheckpointPositions final : public table::Positions {
 public:
  explicit CheckpointPositions(Offsets& offsets) : offsets_(offsets) {}

  std::optional<std::int64_t> Get(const std::string& name) const override;
  std::map<std::string, std::int64_t> List(const std::string& prefix) const override;
  void Set(const std::string& name, std::optional<std::int64_t> value) override {
    offsets_.Set(name, value ? std::to_string(*value) : "");
  }

 private:
  Offsets& offsets_;
};

/// Exactly-once output by two-phase commit: a batch is prepared in this folder, committed to the
/// output with its mark, and completed here. After a crash, the mark says how far it got.
class Checkpoint {
 public:
  /// A batch that was prepared and perhaps committed. Its members are stored in this order.
  struct Pending {
    std::int64_t batch = 0;
    std::int64_t mark = 0;
    std::string run;                    ///< The _lakekey_run of its quarantined rows.
    std::string quarantine;             ///< The quarantine's path, if it has such rows.
    std::int64_t quarantine_bytes = 0;  ///< A quarantine file's size before those rows.
  };

  /// Locks the folder. Throws if another process has it, or if it was made for another key.
  Checkpoint(const Context& context, const StreamOptions& options);

  StreamState& state() { return state_; }
  KeyStore& store() { return store_; }
  Offsets& offsets() { return offsets_; }

  const std::optional<Pending>& pending() const { return pending_; }

  /// The state and the changed offsets as they are at the end of a batch.
  struct Snapshot {
    std::string id;
    std::map<std::string, std::string> metadata;
    Instant cutoff = kNever;
  };
  Snapshot TakeSnapshot();

  /// Durably stages a snapshot and these keys' times. Complete makes them take effect. Neither uses
  /// the state or the offsets, so another thread may go on with those.
  void Prepare(const Pending& pending, const Snapshot& snapshot,
               std::span<const std::string_view> keys, std::span<const Times> times);
  void Complete(Instant cutoff);
  /// Completes or discards the batch that was pending when the checkpoint was opened.
  void Recover(bool was_committed);

 private:
  void Load();
  void Discard();

  const StreamOptions& options_;
  std::string folder_;
  storage::Descriptor lock_;
  KeyStore store_;
  Offsets offsets_;
  StreamState state_;
  std::optional<Pending> pending_;
};

}  // namespace lakekey::stream
