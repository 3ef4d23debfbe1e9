#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/context.h"
#include "base/error.h"
#include "format/file_format.h"
#include "storage/spill_file.h"

namespace lakekey::format {

inline constexpr std::int64_t kMaxRecordBytes = std::int64_t{64} << 20;
inline constexpr std::string_view kByteOrderMark = "\ufeff";

/// An error at a known byte offset. WithLineNumbers turns the offset into a file name and a line.
class TextError : public Error {
 public:
  TextError(std::int64_t offset, ErrorKind kind, const Message& message, Message hint)
      : Error(kind, message, std::move(hint)), offset_(offset) {}

  std::int64_t offset() const { return offset_; }

 private:
  std::int64_t offset_;
};

/// The one temporary file that all files of a source share, made when first needed.
class Spool {
 public:
  explicit Spool(const Context& context) : context_(context) {}

  const Context& context() const { return context_; }
  storage::SpillFile& file();

 private:
  const Context& context_;
  std::once_flag made_;
  std::unique_ptr<storage::SpillFile> file_;
};

/// Bytes of a file that start at the start of a record.
struct Window {
  std::string_view text;
  std::int64_t offset = 0;
  std::size_t stop = 0;  ///< Records that start here or later are not wanted.
  bool is_last = false;  ///< The file ends with it.

  /// Throws TextError unless the first `bytes` bytes are UTF-8.
  void RequireUtf8(std::size_t bytes) const;
};

/// A text file as UTF-8 that can be read at any offset. It holds no descriptor of its own.
class PlainText {
 public:
  /// Decompresses or transcodes the file into `spool`, which it borrows, if that is needed.
  PlainText(NamedInput input, const std::string& encoding, Spool& spool);

  const NamedInput& input() const { return input_; }
  const std::string& name() const { return input_.name; }
  /// Where the text starts, after any byte order mark.
  std::int64_t begin() const { return begin_; }
  std::int64_t size() const { return size_; }
  std::int64_t rows_from() const { return input_.rows_from; }
  bool is_one_per_line() const { return input_.is_one_per_line; }

  /// Fewer bytes at the end of the file.
  std::string Read(std::int64_t offset, std::int64_t bytes) const;

  /// Shows `visit` the records that start in [begin, limit), and returns where the last one ends.
  /// `visit` returns the bytes that it took; if none, it gets a larger window.
  std::int64_t ForEachWindow(std::int64_t begin, std::int64_t limit,
                             const std::function<std::size_t(const Window&)>& visit) const;

  /// The start of the first line at or after `offset`, which is above 0, or else `limit`.
  std::int64_t NextLine(std::int64_t offset, std::int64_t limit) const;
  /// Where the text goes on after its first `count` lines.
  std::int64_t AfterLines(std::int64_t count) const;
  std::int64_t CountLineBreaks(std::int64_t begin, std::int64_t end) const;
  std::int64_t LineAt(std::int64_t offset) const {
    return offset < input_.rows_from
               ? CountLineBreaks(0, offset) + 1
               : input_.first_line + CountLineBreaks(input_.rows_from, offset);
  }

 private:
  std::shared_ptr<storage::InputFile> Open() const;

  NamedInput input_;
  std::int64_t begin_ = 0;
  std::int64_t size_ = 0;
};

/// Runs `step`, and gives a TextError that it throws the name of its file and line.
template <typename Step>
auto WithLineNumbers(const PlainText& text, const Step& step) {
  try {
    return step();
  } catch (const TextError& error) {
    throw Error(error.kind(),
                Msg("{}: {}", text.input().Place(text.LineAt(error.offset())), error.message()),
                error.advice());
  }
}

/// LF, CRLF and a lone CR each count as one.
std::int64_t CountLineBreaks(std::string_view text);
/// The position of the first CR or LF, or the size.
std::size_t FindLineBreak(std::string_view text);
/// The position after the line break at `at`.
inline std::size_t SkipLineBreak(std::string_view text, std::size_t at) {
  if (at >= text.size()) return text.size();
  return at + (text[at] == '\r' && at + 1 < text.size() && text[at + 1] == '\n' ? 2 : 1);
}

[[noreturn]] void ThrowChanged(std::string_view file);

}  // namespace lakekey::format
