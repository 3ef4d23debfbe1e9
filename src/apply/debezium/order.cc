#include "apply/debezium/order.h"

#include <algorithm>
#include <compare>

namespace lakekey::apply::debezium {
namespace {

// What the log says of one place relative to another.
enum class Relation : std::uint8_t {
  kBefore,
  kSame,
  kAfter,
  kOverlaps,  // A change was logged before a snapshot, and may have committed after it.
  kNone,
};

Relation RelationOf(std::strong_ordering order) {
  if (std::is_eq(order)) return Relation::kSame;
  return std::is_lt(order) ? Relation::kBefore : Relation::kAfter;
}

Relation Reversed(Relation relation) {
  if (relation == Relation::kBefore) return Relation::kAfter;
  return relation == Relation::kAfter ? Relation::kBefore : relation;
}

// By the parts of their places from `begin` to `end`.
Relation ByParts(const Position& a, const Position& b, std::size_t begin, std::size_t end) {
  return RelationOf(
      std::lexicographical_compare_three_way(a.place.begin() + begin, a.place.begin() + end,
                                             b.place.begin() + begin, b.place.begin() + end));
}

// A change names the commit before its own, which follows both that and the change's LSN. The
// commits decide, since an insert can be logged before the delete that it waits for.
bool CommitsAfter(const Position& a, const Position& b) {
  using postgres::kLastCommit, postgres::kLsn;
  return a.place[kLastCommit] > b.place[kLastCommit] && a.place[kLastCommit] >= b.place[kLsn];
}

Relation InPostgres(const Position& a, const Position& b) {
  using postgres::kLastCommit, postgres::kLsn;
  if (a.kind == Kind::kSnapshot)
    return b.kind == a.kind ? RelationOf(a.place[kLsn] <=> b.place[kLsn])
                            : Reversed(InPostgres(b, a));
  if (b.kind == Kind::kSnapshot) {
    if (std::max(a.place[kLastCommit], a.place[kLsn]) >= b.place[kLsn]) return Relation::kAfter;
    // The first transaction after a snapshot names no commit.
    return a.place[kLastCommit] == 0 ? Relation::kOverlaps : Relation::kBefore;
  }
  if (a.place[kLsn] == b.place[kLsn]) return Relation::kSame;
  if (CommitsAfter(a, b)) {
    // A restarted connector may give an old change the last commit that it had stored.
    const bool is_replay = a.place[kLsn] < b.place[kLsn] && a.changed_ms < b.changed_ms &&
                           !a.is_read() && !b.is_read() && !b.is_delete;
    return is_replay ? Relation::kBefore : Relation::kAfter;
  }
  if (CommitsAfter(b, a)) return Relation::kBefore;
  // A read just after a commit precedes the next transaction, whose changes may have lower LSNs.
  const auto lsn = [](const Position& position) {
    const bool is_at_commit = position.place[kLsn] == position.place[kLastCommit];
    return position.is_read() && is_at_commit ? 0 : position.place[kLsn];
  };
  return RelationOf(lsn(a) <=> lsn(b));
}

Relation InBinlog(const Position& a, const Position& b) {
  const auto share = [&](binlog::Part part) { return a.place[part] == b.place[part]; };
  if (share(binlog::kGtidSource) && a.place[binlog::kGtidSource] != 0) {
    if (!share(binlog::kGtidNumber))
      return ByParts(a, b, binlog::kGtidNumber, binlog::kGtidNumber + 1);
    // One transaction is in one file, so these were read from two servers.
    if (!share(binlog::kFile)) return Relation::kNone;
  }
  if (!share(binlog::kBaseName) || (a.server != b.server && a.server != 0 && b.server != 0))
    return Relation::kNone;
  // A compressed transaction has one offset, and each of its statements counts rows from 0.
  if (share(binlog::kFile) && share(binlog::kOffset) && a.channel == b.channel &&
      a.before == b.after && a.before != 0) {
    return Relation::kSame;
  }
  return ByParts(a, b, binlog::kFile, binlog::kRow + 1);
}

Relation InOracle(const Position& a, const Position& b) {
  using oracle::kCommitScn, oracle::kScn;
  if (a.kind == Kind::kSnapshot && b.kind != Kind::kSnapshot) return Reversed(InOracle(b, a));
  if (b.kind == Kind::kSnapshot && a.kind != Kind::kSnapshot) {
    if (std::max(a.place[kCommitScn], a.place[kScn]) > b.place[kScn]) return Relation::kAfter;
    return a.place[kCommitScn] == 0 ? Relation::kOverlaps : Relation::kBefore;
  }
  const bool have_commits = a.place[kCommitScn] != 0 && b.place[kCommitScn] != 0;
  return ByParts(a, b, have_commits ? kCommitScn : kScn, a.place.size());
}

Relation InLog(const Position& a, const Position& b) {
  if (a.log != b.log || a.log == Log::kOther) return Relation::kNone;
  if (a.log == Log::kBinlog) return InBinlog(a, b);
  if (a.server != b.server) return Relation::kNone;
  if (a.log == Log::kPostgres) return InPostgres(a, b);
  return a.log == Log::kOracle ? InOracle(a, b) : ByParts(a, b, 0, a.place.size());
}

// A read is fresh whenever the connector sends it, whatever place it names: a blocking snapshot can
// repeat the first snapshot's, and the place of a restarted stream lags behind the database.
Order CompareWithRead(const Occurrence& arrived, const Occurrence& known, Relation relation) {
  const Position& a = arrived.position;
  const Position& b = known.position;
  const bool has_clock = a.sent_ms != 0 && b.sent_ms != 0 && a.sent_ms != b.sent_ms;
  const bool was_sent_before = has_clock && a.sent_ms < b.sent_ms;
  if (!a.is_read() && (relation == Relation::kAfter || relation == Relation::kSame)) {
    // A snapshot that was put after changes beyond its own place has a sequence beyond them.
    const bool was_overtaken = a.log == Log::kPostgres && b.kind == Kind::kSnapshot &&
                               a.place[postgres::kLsn] >= b.place[postgres::kLsn] &&
                               arrived.sequence < known.sequence;
    return was_sent_before && was_overtaken ? Order::kEarlier : Order::kLater;
  }
  if (has_clock && a.sent_ms > b.sent_ms && (a.is_read() || b.kind == Kind::kSnapshot))
    return relation == Relation::kAfter ? Order::kLater : Order::kSentLater;
  switch (relation) {
    case Relation::kBefore:
      return Order::kEarlier;
    case Relation::kAfter:
      // After a restart, a transaction that was open during the snapshot can name an older commit.
      return was_sent_before && a.log == Log::kPostgres && a.kind == Kind::kSnapshot &&
                     arrived.sequence < known.sequence
                 ? Order::kEarlier
                 : Order::kLater;
    case Relation::kSame:
      return was_sent_before || !b.is_read() ? Order::kEarlier : Order::kLater;
    case Relation::kOverlaps:
      // A row that a snapshot has is not created next. A change that was put after this snapshot
      // has a sequence beyond it.
      return was_sent_before || a.is_create || (a.is_read() && arrived.sequence < known.sequence)
                 ? Order::kEarlier
                 : Order::kSentLater;
    default:
      return Order::kUnknown;
  }
}

// The stored LSN may be a snapshot's, or a change's.
Order CompareWithLsn(const Position& a, const Occurrence& known) {
  const Position& b = known.position;
  const std::uint64_t last_commit = a.place[postgres::kLastCommit];
  if (std::max(last_commit, a.place[postgres::kLsn]) >= b.place[postgres::kLsn])
    return Order::kLater;
  const bool is_fresh = a.sent_ms > b.sent_ms;
  if (a.is_read()) return is_fresh ? Order::kSentLater : Order::kEarlier;
  const bool may_follow_snapshot =
      last_commit == 0 && a.place[postgres::kHasSequence] != 0 && !a.is_create;
  return may_follow_snapshot && (known.is_first || is_fresh || a.is_from_topic) ? Order::kSentLater
                                                                                : Order::kEarlier;
}

// An unrecorded event has an LSN, a place in the binlog of an unknown server, or only a time.
Order CompareWithUnrecorded(const Position& a, const Occurrence& known) {
  const Position& b = known.position;
  Order order = Order::kUnknown;
  if (b.log == Log::kPostgres && a.log == b.log) {
    order = CompareWithLsn(a, known);
  } else if (b.log == Log::kBinlog && a.log == b.log) {
    const Relation relation = InBinlog(a, b);
    if (relation == Relation::kAfter || relation == Relation::kSame) return Order::kLater;
    if (relation == Relation::kBefore && a.place[binlog::kFile] == b.place[binlog::kFile])
      order = Order::kEarlier;
  } else if (b.log == Log::kOther) {
    if (a.changed_ms > b.changed_ms) return Order::kLater;
    // SQL Server's times are those of its commits.
    if (a.log == Log::kSqlServer && !a.is_read() && a.changed_ms < b.changed_ms)
      order = Order::kEarlier;
  }
  if (order == Order::kEarlier && IsLongAfter(a, {.changed_ms = b.sent_ms}))
    order = Order::kUnknown;
  return order == Order::kUnknown && a.is_from_topic ? Order::kSentLater : order;
}

}  // namespace

bool IsLongAfter(const Position& later, const Position& earlier) {
  constexpr std::int64_t kClockToleranceMs = 60'000;
  return earlier.changed_ms > 0 && later.changed_ms > earlier.changed_ms &&
         later.changed_ms - earlier.changed_ms > kClockToleranceMs;
}

Order Compare(const Occurrence& arrived, const Occurrence& known) {
  const Position& a = arrived.position;
  const Position& b = known.position;
  const bool share_channel = a.channel == b.channel;
  if (a.kind == Kind::kTombstone)
    return known.is_new && !share_channel && !b.is_delete ? Order::kUnknown : Order::kLater;
  if (b.kind == Kind::kTombstone) return a.is_from_topic ? Order::kLater : Order::kUnknown;
  if (b.kind == Kind::kUnrecorded) return CompareWithUnrecorded(a, known);

  const Relation relation = InLog(a, b);
  if (relation == Relation::kNone && share_channel) return Order::kSentLater;
  Order order = relation == Relation::kBefore ? Order::kEarlier : Order::kLater;
  if (a.is_read() || b.is_read()) {
    order = CompareWithRead(arrived, known, relation);
    if (a.sent_ms != 0 && a.sent_ms < b.sent_ms && order == Order::kEarlier) return order;
  } else if (relation == Relation::kNone) {
    order = Order::kUnknown;
  }
  // An event that both arrives later and happened later is not called stale by applying it.
  if (order == Order::kUnknown)
    return b.changed_ms > 0 && a.changed_ms > b.changed_ms ? Order::kSentLater : order;
  // A lower place at a later time is of a log that has begun again, as after a restore.
  if (order == Order::kEarlier && IsLongAfter(a, b))
    return share_channel ? Order::kSentLater : Order::kUnknown;
  return order;
}

}  // namespace lakekey::apply::debezium
