#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/text/plain_text.h"

namespace lakekey::format {

struct CsvDialect {
  /// A byte that UTF-8 never uses, for a role that no character has.
  static constexpr char kNone = '\xfe';

  char delimiter = ',';
  bool padded = false;  ///< Spaces after a delimiter belong to it.
  char quote = '"';
  char escape = kNone;  ///< Inside quotes, it makes a quote or itself an ordinary character.
  char comment = kNone;
  /// The file may have no quoting, so quotes around what could be whole rows are an error.
  bool may_be_unquoted = false;
};

/// The CSV tokenizer. Finds the records and fields of a window, and skips its comments. A quote
/// opens a field only at its start.
class CsvSplitter {
 public:
  struct Record {
    std::uint32_t begin = 0;
    std::uint32_t first_field = 0;
    std::uint32_t fields = 0;
  };

  /// With `is_portable` it uses no instructions that some processors lack.
  explicit CsvSplitter(CsvDialect dialect, bool is_portable = false)
      : dialect_(dialect), is_portable_(is_portable) {}

  /// Returns the bytes that the whole records take. The window is borrowed until the next call.
  std::size_t Split(const Window& window);

  std::span<const Record> records() const { return records_; }
  /// The error in the record that follows records(), if any.
  const std::optional<TextError>& error() const { return error_; }

  /// Those in the bytes that Split took.
  std::int64_t LineBreaksIn(std::size_t taken) const;

  /// A field as it is written, with its quotes but without padding.
  std::string_view Field(const Record& record, std::size_t i) const {
    const std::uint32_t* ends = ends_.data() + record.first_field + i;
    std::uint32_t begin = i == 0 ? record.begin : ends[-1] + 1;
    if (dialect_.padded) [[unlikely]] {
      while (begin < *ends && window_.text[begin] == ' ') ++begin;
    }
    return {window_.text.data() + begin, *ends - begin};
  }
  /// A record without its line break.
  std::string_view Line(const Record& record) const {
    return {window_.text.data() + record.begin,
            ends_[record.first_field + record.fields - 1] - record.begin};
  }
  /// Whether a record holds only delimiters and spaces.
  bool IsBlank(const Record& record) const {
    for (const char c : Line(record)) {
      if (c != dialect_.delimiter && c != ' ' && c != '\t') return false;
    }
    return true;
  }
  /// A field without its quotes and the spaces around it. It may borrow `scratch`.
  std::string_view Cell(const Record& record, std::size_t i, std::string& scratch) const;

 private:
  void FindSeparators();
  bool MayHideRows(const Record& record) const;
  std::size_t CollectRecords();
  std::uint64_t QuotedBytes(const char* block, std::size_t at, std::uint64_t separators);
  std::uint64_t QuotedBytesOneByOne(std::size_t at, std::uint64_t marks);
  bool TogglesComment(std::size_t at);
  bool IsSeparator(char c) const { return c == dialect_.delimiter || c == '\n' || c == '\r'; }
  bool StartsField(std::size_t at) const;
  bool MayClose(std::size_t at) const;
  void Fail(std::size_t at, ErrorKind kind, const std::string& message, Message hint);
  void FailAtQuote(std::size_t seen, const std::string& message);

  CsvDialect dialect_;
  bool is_portable_;
  Window window_;
  std::vector<Record> records_;
  std::optional<TextError> error_;

  std::vector<std::uint32_t> ends_;         // The position after each field.
  std::vector<std::uint32_t> last_fields_;  // For each record, an index into ends_.
  std::size_t field_count_ = 0;
  std::size_t record_count_ = 0;

  bool in_quotes_ = false;
  bool in_comment_ = false;
  bool has_quoted_break_ = false;
  std::size_t opened_at_ = 0;
  std::size_t after_close_ = 0;  // A quote here is the second of a doubled pair.
  std::size_t escaped_ = 0;      // The position of the last character that was escaped.
};

/// The value of a field that starts with a quote. It may borrow `scratch`.
/// A field that only starts with a quoted word, as in "Big" Mike, is its own value.
std::string_view QuotedValue(std::string_view field, const CsvDialect& dialect,
                             std::string& scratch);

/// The cells of one record, or none if it is malformed.
std::vector<std::string> SplitCells(std::string_view line, const CsvDialect& dialect);

/// The flag that may make malformed `text` readable, as a hint. Empty if its quotes suggest none.
Message QuotingHint(std::string_view text, const CsvDialect& dialect);

}  // namespace lakekey::format
