#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/text/record_splitter.h"
#include "io/input.h"

namespace lakekey::stream {

/// A text file or pipe whose records are being taken, with what is known of it as a whole.
class TextFeed {
 public:
  /// `file` is UTF-8, and holds at least the start of the text. It borrows the context.
  TextFeed(const Context& context, std::string name, std::shared_ptr<storage::InputFile> file,
           Format format, const TextOptions& options);

  const std::string& name() const { return text_.name(); }
  const format::RecordSplitter& splitter() const { return splitter_; }
  /// The line on which the rows start.
  std::int64_t FirstLine() const { return text_.LineAt(splitter_.rows_begin()); }
  /// Says what it has skipped above the rows.
  void WarnOfLayout() const;
  /// Finds the totals among the records from `offset` on, so that they are left out.
  void FindTotals(std::int64_t offset);
  /// Whether a record is a row. It warns of the first repeated header.
  bool Admit(const format::RecordSplitter::Cut& cut, std::int64_t offset, std::int64_t line);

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
    std::size_t begin = 0;   ///< In `text`. It runs to the next record.
    std::int64_t place = 0;  ///< A line or an offset.
    std::int32_t partition = 0;
  };

  std::string name;
  std::string root;          ///< Folders between this and `name` are Hive partitions.
  TextFeed* feed = nullptr;  ///< Borrowed. None for messages.
  bool are_messages = false;
  std::string text;
  std::vector<Record> items;

  /// Takes whole records off the front of `bytes`, up to `most`. `offset` and `line` are those of
  /// its first byte, and are moved on. With `is_end`, the last record needs no line break.
  void AddLines(std::string_view& bytes, std::int64_t& offset, std::int64_t& line, std::size_t most,
                bool is_end);
  void AddMessage(std::int32_t partition, std::int64_t offset, std::string_view value);

  /// As it came, without the line break.
  std::string_view Bytes(std::size_t record) const;
  std::string Place(std::size_t record) const;
  /// Some of the records as a source. It borrows the context.
  io::Input Open(const Context& context, const TextOptions& options,
                 std::span<const std::size_t> chosen) const;
};

}  // namespace lakekey::stream
