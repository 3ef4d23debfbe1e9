#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace lakekey::apply::debezium {

/// The kind of transaction log that a connector reads. The numbers are stored.
enum class Log : std::uint8_t { kOther, kPostgres, kBinlog, kSqlServer, kOracle };

/// The numbers are stored.
enum class Kind : std::uint8_t {
  kChange,
  kSnapshot,     ///< A read of an initial or blocking snapshot.
  kIncremental,  ///< A read of an incremental snapshot.
  kTombstone,    ///< A Kafka tombstone that does not follow its delete.
  kUnrecorded,   ///< An event that was stored with only its sequence.
};

// The parts of Position::place, for each log. A part that an event lacks is 0.
namespace postgres {
enum Part : std::uint8_t { kLastCommit, kLsn, kHasSequence, kInterruptsStream };
}
namespace binlog {
enum Part : std::uint8_t { kFile, kOffset, kRow, kBaseName, kGtidSource, kGtidNumber };
}
namespace oracle {
/// The parts after these order the changes of one SCN.
enum Part : std::uint8_t { kCommitScn, kScn };
}  // namespace oracle

/// What an event says about when it happened, and how it arrived. The hidden state stores it.
struct Position {
  Log log = Log::kOther;
  Kind kind = Kind::kChange;
  bool is_create = false;
  bool is_delete = false;
  /// A delete whose row may live on under another key, so that its values are still needed.
  bool moves_row = false;
  /// An upsert under a new key, whose unchanged large values are those of the old key.
  bool inherits = false;
  bool is_from_topic = false;
  /// PostgreSQL's update without the old row, or a create that names its old key.
  bool may_omit = false;
  /// It has inherited from a snapshot's row that may be a later holder of its old key.
  bool is_unconfirmed = false;

  /// Places of two servers cannot be compared. MySQL's snapshots have 0, which matches any.
  std::uint64_t server = 0;
  /// SQL Server has its commit LSN and change LSN in two parts each, and the serial number. Another
  /// log has only a hash of the event's `source`.
  std::array<std::uint64_t, 6> place = {};
  /// By the database's clock and by the connector's, or 0.
  std::int64_t changed_ms = 0;
  std::int64_t sent_ms = 0;

  /// A hash of the Kafka partition or the file, within which arrival is in order.
  std::uint32_t channel = 0;
  std::int64_t offset = 0;
  /// Hashes of the row's images, or 0. Only a binlog's events have the first.
  std::uint32_t before = 0;
  std::uint32_t after = 0;

  bool is_read() const { return kind == Kind::kSnapshot || kind == Kind::kIncremental; }
  /// Equal for the delete and the create that a change of key becomes.
  std::uint64_t ChangeId() const;
  /// Equal for an event and its replay.
  std::uint64_t Fingerprint() const;
};

void AppendPosition(const Position& position, std::string& out);
/// Damaged bytes are an error.
Position ReadPosition(std::string_view bytes);
/// Position::moves_row, without reading the rest. `bytes` may be empty.
inline bool MovesRow(std::string_view bytes) { return !bytes.empty() && (bytes.front() & 1) != 0; }

}  // namespace lakekey::apply::debezium
