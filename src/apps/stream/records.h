#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/text/record_splitter.h"
#include "io/input.h"

namespace lakekey::stream {

/// A text file or pipe that is being read, with its layout, header and total rows.
class TextFeed {
 public:
  /// `file` is UTF-8, and holds at least the start of the text. `context` must outlive the feed.
  TextFeed(const Context& context, std::string name, std::shared_ptr<storage::InputFile> file,
           Format format, const TextOptions& options);

  const std::string& name() const { return text_.name(); }
  const format::RecordSplitter& splitter() const { return splitter_; }
  /// The line on which the rows start.
  std::int64_t FirstLine() const { return text_.LineAt(splitter_.rows_begin()); }
  /// Warns of the lines that were skipped above the rows.
  void WarnOfLayout() const;
  /// Finds the totals among the records from `offset` on, so that they are left out.
  void FindTotals(std::int64_t offset);
  /// Whether a record is data, and not a total or a header. Warns of the first repeated header.
  bool IsDataRow(const format::RecordSplitter::RawRecord& raw, std::int64_t offset,
                 std::int64_t line);

  struct Position {
    std::int64_t offset = 0;
    std::int64_t line = 0;
  };
  /// A total that was left out, if no row or header has followed it.
  const std::optional<Position>& open_total() const { return open_total_; }

 private:
  const Context& context_;
  format::Spool spool_;
  format::PlainText text_;
  format::RecordSplitter splitter_;
  std::optional<TotalRow> total_row_;
  std::vector<std::int64_t> totals_;
  std::optional<Position> open_total_;
  bool has_warned_ = false;
};

std::shared_ptr<storage::InputFile> InMemory(std::string text);

/// Lines of text, or Kafka messages, any of which may be malformed.
struct Records {
  struct Record {
    std::size_t begin = 0;   ///< The start in `text`. A record runs to the next one's.
    std::int64_t place = 0;  ///< A line or an offset.
    std::int32_t partition = 0;
  };

  std::string name;
  std::string root;          ///< Folders between this and `name` are Hive partitions.
  TextFeed* feed = nullptr;  ///< Not owned. Null for Kafka messages.
  std::string text;
  std::vector<Record> items;
  std::vector<FieldPtr> declared;  ///< The columns of the messages that were Avro.

  bool are_messages() const { return feed == nullptr; }

  /// Consumes up to `most` whole records from the front of `bytes`, and advances `offset` and
  /// `line`, which locate its first byte. With `is_end`, the last record needs no line break.
  void AddLines(std::string_view& bytes, std::int64_t& offset, std::int64_t& line, std::size_t most,
                bool is_end);
  void AddMessage(std::int32_t partition, std::int64_t offset, std::string_view value);

  /// A record's raw bytes, without the line break.
  std::string_view Bytes(std::size_t record) const;
  /// Its line, or its partition and offset.
  std::string Position(std::size_t record) const;
  std::string Place(std::size_t record) const;
  /// Opens the records from `first` on as a source, which borrows them and `context`.
  io::Input Open(const Context& context, const TextOptions& options, std::size_t first,
                 bool skips_malformed) const;
};

}  // namespace lakekey::stream
