#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/context.h"
#include "lakekey/options.h"
#include "table/cursor/topic_cursor.h"

namespace lakekey::io {

bool IsKafka(std::string_view path);
/// The topic of "kafka://host:port/topic".
std::string TopicOf(const std::string& url);

/// Adds a message of JSON to JSONL.
void AppendAsLine(std::string_view value, std::string& lines);

class KafkaClient;
class KafkaSession;

/// A message, whose bytes last as long as its visit, or that of its group.
struct KafkaMessage {
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  std::string_view key;          ///< Empty if it has none.
  std::string_view value;        ///< Empty in a tombstone.
  const void* handle = nullptr;  ///< The client library's message, for Header.

  /// The value of the last header of that name. The first call for a message parses them all.
  std::optional<std::string_view> Header(const char* name) const;
};

/// Reads the committed messages of all partitions of a topic. It joins no group: the caller stores
/// the offsets with the rows.
class KafkaReader {
 public:
  struct Partition {
    std::int64_t next = 0;  ///< The offset to read next.
    std::int64_t end = 0;   ///< As last seen.
    bool is_drained = false;
  };
  struct Reading {
    bool once = false;  ///< Stops at the ends that the partitions have now.
    /// Goes on from the earliest message, if the topic was made anew or messages expired unread.
    bool adopt = false;
    KafkaSession* session = nullptr;  ///< If set, its consumer is used, and stays open.
  };
  /// Returns whether there is room for another.
  using VisitMessage = std::function<bool(const KafkaMessage&)>;
  /// For a caller that works on many messages at once, without copying them.
  struct Groups {
    std::size_t bytes = 0;  ///< About the memory that a group takes.
    std::function<void(std::span<const KafkaMessage>)> visit;
  };

  /// Goes on from the offsets in `positions`, and advances them. If there are none at all,
  /// `options.start` applies. It borrows the context and the positions.
  KafkaReader(const Context& context, const std::string& url, const KafkaOptions& options,
              table::Positions& positions, Reading reading);
  ~KafkaReader();

  /// Visits messages, tombstones too, until there is no more room, every partition is drained or,
  /// unless `once`, `max_wait` has passed. Offsets that have expired unread are an error.
  /// With `groups`, each is then visited again among others.
  void ReadMessages(std::chrono::milliseconds max_wait, const VisitMessage& visit,
                    const Groups* groups = nullptr);
  const std::map<std::int32_t, Partition>& partitions() const { return partitions_; }
  bool IsDrained() const;
  /// Whether the brokers were lost, and nothing has come from them since.
  bool is_away() const { return is_away_; }
  /// Whether the topic was made anew, and is read from its start under `adopt`.
  bool has_restarted() const { return has_restarted_; }

 private:
  /// Returns false if a broker did not answer.
  bool AddPartitions(bool is_first_run);
  /// Like the above. Throws if the topic is not the one that has been read.
  bool VerifyTopic(bool may_restart);
  void Poll(std::chrono::milliseconds max_wait, const VisitMessage& visit, const Groups* groups);
  Error DescribeGap(std::int32_t partition, std::int64_t offset) const;

  const Context& context_;
  KafkaSession* session_;
  std::unique_ptr<KafkaClient> client_;
  table::TopicCursor cursor_;
  std::string start_;
  bool once_;
  bool adopt_;
  bool has_restarted_ = false;
  bool is_away_ = false;
  std::map<std::int32_t, Partition> partitions_;
  std::chrono::steady_clock::time_point listed_;
};

/// Writes batches to a topic, each in one transaction together with a number that marks it.
class KafkaWriter {
 public:
  /// Ends any transaction that an earlier writer of this `id` left open.
  KafkaWriter(const Context& context, const std::string& url, const KafkaOptions& options,
              const std::string& id);
  ~KafkaWriter();

  /// The last mark of this id, or of any writer's, unless the broker has forgotten it.
  std::optional<std::int64_t> Mark(bool of_any_writer) const;
  void Begin();
  void Write(std::string_view key, std::string_view value);
  void Commit(std::int64_t mark);

 private:
  const Context& context_;
  std::string url_;
  KafkaOptions options_;
  std::string id_;
  std::unique_ptr<KafkaClient> client_;
};

}  // namespace lakekey::io
