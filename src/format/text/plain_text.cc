#include "format/text/plain_text.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "format/text/byte_masks.h"
#include "format/text/decompress.h"
#include "types/text/json.h"

namespace lakekey::format {
namespace {

// A window and the positions of its fields stay in a core's own cache.
constexpr std::int64_t kWindowBytes = 512 << 10;
// Read past a limit, so that the record across it is usually whole.
constexpr std::int64_t kOverlapBytes = 4 << 10;

}  // namespace

storage::SpillFile& Spool::file() {
  std::call_once(made_, [&] { file_ = std::make_unique<storage::SpillFile>(context_); });
  return *file_;
}

void Window::RequireUtf8(std::size_t bytes) const {
  const std::size_t valid = types::ValidUtf8Prefix(text.substr(0, bytes));
  if (valid == bytes) return;
  throw TextError(
      offset + static_cast<std::int64_t>(valid), ErrorKind::kBadInput,
      Str("the byte 0x{:02X} is not UTF-8", static_cast<unsigned char>(text[valid])),
      Msg("name the file's encoding, as in `--encoding windows-1252` or `--encoding utf-16`"));
}

PlainText::PlainText(NamedInput input, const std::string& encoding, Spool& spool)
    : input_(std::move(input)) {
  auto file = input_.open();
  // The first message does not speak for the others, whatever bytes it starts with.
  const bool may_be_packed = !input_.is_one_per_line || !encoding.empty();
  if (auto decoded =
          may_be_packed ? DecompressAndTranscode(*file, input_.name, encoding, spool) : nullptr) {
    file = std::move(decoded);
    input_.open = [file] { return file; };
  }
  size_ = file->size();
  if (Read(0, std::ssize(kByteOrderMark)) == kByteOrderMark) begin_ = std::ssize(kByteOrderMark);
}

std::shared_ptr<storage::InputFile> PlainText::Open() const {
  auto file = input_.open();
  if (file->size() < size_) ThrowChanged(name());
  return file;
}

std::string PlainText::Read(std::int64_t offset, std::int64_t bytes) const {
  std::string text(std::clamp<std::int64_t>(size_ - offset, 0, bytes), '\0');
  if (!text.empty()) Open()->ReadAt(offset, text.size(), text.data());
  return text;
}

std::int64_t PlainText::ForEachWindow(
    std::int64_t begin, std::int64_t limit,
    const std::function<std::size_t(const Window&)>& visit) const {
  limit = std::min(limit, size_);
  const auto file = Open();
  std::unique_ptr<arrow::Buffer> buffer;
  for (std::int64_t least = 0; begin < limit;) {
    const std::int64_t wanted =
        std::max(least, std::min(kWindowBytes, limit - begin + kOverlapBytes));
    const std::int64_t bytes = std::min(wanted, size_ - begin);
    if (!buffer || buffer->size() < bytes) buffer = Ok(arrow::AllocateBuffer(bytes));
    file->ReadAt(begin, bytes, buffer->mutable_data_as<char>());
    const bool is_last = begin + bytes == size_;
    const std::size_t taken = visit({std::string_view(*buffer).substr(0, bytes), begin,
                                     static_cast<std::size_t>(limit - begin), is_last});
    Require(taken > 0 || !is_last, "the last window of a file holds a whole record");
    if (taken == 0 && bytes >= kMaxRecordBytes) {
      throw TextError(begin, ErrorKind::kLimit,
                      Str("a record is longer than {} MiB", kMaxRecordBytes >> 20),
                      "look for a quote that is not closed; keep larger values in Parquet");
    }
    least = taken == 0 ? std::min(bytes * 2, kMaxRecordBytes) : 0;
    begin += static_cast<std::int64_t>(taken);
  }
  return begin;
}

std::int64_t PlainText::NextLine(std::int64_t offset, std::int64_t limit) const {
  for (std::int64_t at = offset - 1, step = kOverlapBytes; at < limit;
       at += step, step = kWindowBytes) {
    const std::string text = Read(at, step + 1);
    const std::size_t found = FindLineBreak(text);
    if (found < std::min<std::size_t>(step, text.size())) {
      return at + static_cast<std::int64_t>(SkipLineBreak(text, found));
    }
  }
  return limit;
}

std::int64_t PlainText::AfterLines(std::int64_t count) const {
  std::int64_t offset = begin_;
  for (; count > 0 && offset < size_; --count) offset = NextLine(offset + 1, size_);
  return offset;
}

std::int64_t PlainText::CountLineBreaks(std::int64_t begin, std::int64_t end) const {
  std::int64_t count = 0;
  ForEachWindow(begin, end, [&](const Window& window) {
    std::string_view text = window.text.substr(0, window.stop);
    // The LF of a CRLF may lie in the next window.
    if (text.size() > 1 && text.back() == '\r') text.remove_suffix(1);
    count += format::CountLineBreaks(text);
    return text.size();
  });
  return count;
}

std::int64_t CountLineBreaks(std::string_view text) {
  std::int64_t count = 0;
  std::uint64_t after_cr = 0;
  ForEachBlock(text, [&](const char* block, std::size_t) {
    const std::uint64_t cr = MaskOf(block, '\r');
    count += CountBits(cr | (MaskOf(block, '\n') & ~((cr << 1U) | after_cr)));
    after_cr = cr >> 63U;
    return true;
  });
  return count;
}

std::size_t FindLineBreak(std::string_view text) {
  std::size_t found = text.size();
  ForEachBlock(text, [&](const char* block, std::size_t at) {
    const std::uint64_t breaks = MaskOf(block, '\n', '\r');
    if (breaks != 0) found = at + std::countr_zero(breaks);
    return breaks == 0;
  });
  return found;
}

void ThrowChanged(std::string_view file) {
  throw Error(ErrorKind::kIo, Str("{} changed while it was being read", file),
              "run the command again once the file is complete");
}

}  // namespace lakekey::format
