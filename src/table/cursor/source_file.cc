#include "table/cursor/source_file.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/pack_fields.h"
#include "format/registry.h"
#include "format/text/decompress.h"
#include "format/text/record_splitter.h"
#include "keys/hash.h"
#include "storage/remote.h"

namespace lakekey::table {
namespace {

// These two are part of the stored format.
constexpr std::int64_t kSampleBytes = 4096;
constexpr std::int64_t kHashBlockBytes = 64 << 10;
// Up to this size, a file is compared whole even where samples are allowed.
constexpr std::int64_t kCheapToHashBytes = 4 << 20;
constexpr std::int64_t kMaxNotedRecordBytes = 1 << 20;

template <typename... Fields>
std::uint64_t HashFields(const Fields&... fields) {
  std::string bytes;
  PackFields(bytes, std::tie(fields...));
  return keys::HashBytes(bytes);
}

std::uint64_t HashFirstSample(const storage::InputFile& file, std::int64_t end) {
  return keys::HashBytes(ReadRange(file, 0, std::min(end, kSampleBytes)));
}

PrefixHash ExtendHash(const Context& context, PrefixHash hash, const storage::InputFile& file,
                      std::int64_t end) {
  if (end == hash.size) return hash;
  if (end < hash.size) hash = {};
  if (end == 0) return hash;
  const std::int64_t begin = hash.size - (hash.size % kHashBlockBytes);
  file.Prefetch(std::array{storage::ByteRange{begin, end - begin}});
  hash.rest = 0;
  std::string block;
  for (std::int64_t at = begin; at < end; at += kHashBlockBytes) {
    context.CheckCancelled();
    block.resize(std::min(kHashBlockBytes, end - at));
    file.ReadAt(at, block.size(), block.data());
    if (std::ssize(block) == kHashBlockBytes) {
      hash.blocks = HashFields(hash.blocks, keys::HashBytes(block));
    } else {
      hash.rest = keys::HashBytes(block);
    }
    if (at == 0) hash.start = keys::HashBytes(std::string_view(block).substr(0, kSampleBytes));
  }
  hash.end = std::ssize(block) >= std::min(end, kSampleBytes)
                 ? keys::HashBytes(
                       std::string_view(block).substr(block.size() - std::min(end, kSampleBytes)))
                 : HashSampleBefore(file, end);
  hash.size = end;
  return hash;
}

std::uint64_t HashRecord(std::string_view record) { return keys::HashBytes(record) | 1U; }

// The hash of the first record of `bytes`, or of the last. 0 if there is none.
std::uint64_t HashOuterRecord(const format::RecordSplitter& splitter, std::string_view bytes,
                              bool is_end, bool is_last) {
  std::string_view found;
  splitter.Split(bytes, is_end, [&](const format::RecordSplitter::RawRecord& raw) {
    if (!raw.repeats_header) found = raw.record;
    return is_last || found.empty();
  });
  return found.empty() ? 0 : HashRecord(found);
}

// A text with its layout.
struct SplitText {
  SplitText(const Context& context, const std::string& name, const InputPtr& file, Format of,
            const TextOptions& options)
      : spool(context),
        text({name, [file] { return file; }}, "", spool),
        splitter(text, of, options) {}

  format::Spool spool;
  format::PlainText text;
  format::RecordSplitter splitter;
};

}  // namespace

std::uint64_t StampOf(const storage::FileStatus& status) {
  return status.tag.empty()
             ? HashFields(status.size, status.modified_ms, status.changed_ns, status.inode)
             : HashFields(status.size, status.tag);
}

std::uint64_t IdOf(const storage::FileStatus& status) {
  if (status.inode == 0) return 0;
  return (HashFields(status.inode, status.born_ns) << 1U) | (status.born_ns != 0 ? 1U : 0U);
}

std::string ReadRange(const storage::InputFile& file, std::int64_t offset, std::int64_t bytes) {
  std::string read(std::clamp<std::int64_t>(file.size() - offset, 0, bytes), '\0');
  if (!read.empty()) file.ReadAt(offset, read.size(), read.data());
  return read;
}

std::uint64_t HashSampleBefore(const storage::InputFile& file, std::int64_t end) {
  const std::int64_t size = std::min(end, kSampleBytes);
  return keys::HashBytes(ReadRange(file, end - size, size));
}

SourceFile::SourceFile(const Context& context, const TextOptions& options,
                       std::optional<Format> format, std::string path, std::string place,
                       storage::FileStatus status)
    : context_(context),
      options_(options),
      format_(format),
      path_(std::move(path)),
      place_(std::move(place)),
      status_(std::move(status)) {}

SourceFile::~SourceFile() = default;

bool SourceFile::is_text() const { return format_ && format::IsText(*format_); }

bool SourceFile::is_delimited() const { return format_ && format::IsDelimited(*format_); }

const InputPtr& SourceFile::Bytes() {
  if (bytes_) return bytes_;
  InputPtr file = storage::OpenKnown(path_, {.size = status_.size, .tag = status_.tag});
  if (!file->is_remote() &&
      IdOf(storage::FindStatus(path_).value_or(storage::FileStatus())) != IdOf(status_)) {
    throw Error(ErrorKind::kNotFound, Str("{} was replaced while it was being read", path_),
                "run the command again");
  }
  return bytes_ = std::move(file);
}

const InputPtr& SourceFile::Text(format::Spool* spool) {
  if (text_) return text_;
  if (spool == nullptr) spool = (spool_ = std::make_unique<format::Spool>(context_)).get();
  const InputPtr decoded =
      format::DecompressAndTranscode(*Bytes(), path_, options_.encoding, *spool);
  is_decoded_ = decoded != nullptr;
  return text_ = is_decoded_ ? decoded : bytes_;
}

void SourceFile::Close() {
  text_ = nullptr;
  spool_ = nullptr;
  CloseBytes();
}

void SourceFile::CloseBytes() {
  if (!is_decoded_) text_ = nullptr;
  if (bytes_ && !bytes_->is_remote()) bytes_ = nullptr;
}

bool SourceFile::Refresh(const FileEntry& entry, Comparison comparison) {
  if (status_.inode == 0) return true;
  const auto now = storage::FindStatus(path_);
  if (!now || IdOf(*now) != IdOf(status_)) return false;
  if (StampOf(*now) == StampOf(status_) && !status_.is_racy) return true;
  Close();
  head_.reset();
  last_hash_.reset();
  status_ = *now;
  return Continues(entry, comparison);
}

std::uint64_t SourceFile::Head() {
  if (!head_) head_ = HashFirstSample(*Bytes(), kSampleBytes);
  return *head_;
}

bool SourceFile::Continues(const FileEntry& entry, Comparison comparison) {
  const PrefixHash& known = entry.content;
  if (known.size == 0 || entry.stamp == StampOf(status_)) return true;
  if (entry.kind == ContentKind::kBinary && status_.size != known.size) return false;
  const storage::InputFile& content = entry.kind == ContentKind::kText ? *Text() : *Bytes();
  if (content.size() < known.size || HashFirstSample(content, known.size) != known.start)
    return false;
  const bool seems_appended = entry.kind == ContentKind::kText && entry.id == IdOf(status_) &&
                              (status_.size > entry.file_size ||
                               (entry.stamp == 0 && status_.modified_ms == entry.modified_ms));
  const std::int64_t quiet_seconds = std::abs(status_.modified_ms - entry.modified_ms) / 1000;
  const bool is_busy = status_.inode != 0 && quiet_seconds < known.size / kCheapToHashBytes;
  if (seems_appended && known.size > kCheapToHashBytes &&
      (comparison == Comparison::kSamples || (comparison == Comparison::kSamplesIfBusy && is_busy)))
    return HashSampleBefore(content, known.size) == known.end;
  if (!last_hash_ || last_hash_->first != entry.kind || last_hash_->second.size != known.size) {
    last_hash_ = {entry.kind, ExtendHash(context_, {}, content, known.size)};
  }
  return last_hash_->second == known;
}

bool SourceFile::StartsLike(const FileEntry& entry) {
  return Text()->size() < std::min(entry.content.size, kSampleBytes) ||
         HashFirstSample(*text_, entry.content.size) == entry.content.start;
}

std::optional<std::int64_t> SourceFile::FindLengthenedLine(const FileEntry& entry) {
  const std::int64_t end = entry.content.size;
  if (entry.kind != ContentKind::kText || !is_delimited() || end == 0) return std::nullopt;
  const std::string seam = ReadRange(*Text(), end - 1, 2);
  if (seam.size() < 2 || seam.find_first_of("\r\n") != std::string::npos) return std::nullopt;
  const std::int64_t begin = std::max<std::int64_t>(0, end - format::kMaxRecordBytes);
  for (std::int64_t at = end; at > begin; at -= kSampleBytes) {
    const std::int64_t from = std::max(begin, at - kSampleBytes);
    const std::size_t found = ReadRange(*text_, from, at - from).find_last_of("\r\n");
    if (found != std::string::npos) return from + static_cast<std::int64_t>(found) + 1;
  }
  return 0;
}

SourceFile::Overlap SourceFile::FindOverlap(const FileEntry& entry, bool is_complete) {
  const SplitText split(context_, path_, Text(), *format_, options_);
  Overlap overlap = Overlap::kNoRecords;
  if (!split.splitter.has_layout()) return overlap;
  const auto compare = [&](const format::RecordSplitter::RawRecord& raw) {
    const std::uint64_t hash = HashRecord(raw.record);
    overlap =
        hash == entry.first_record || hash == entry.last_record ? Overlap::kSome : Overlap::kNone;
    return overlap != Overlap::kSome;
  };
  format::WithLineNumbers(split.text, [&] {
    return split.text.ForEachWindow(
        split.splitter.rows_begin(), split.text.size(), [&](const format::Window& window) {
          context_.CheckCancelled();
          if (overlap == Overlap::kSome) return window.stop;
          const std::size_t taken =
              split.splitter.Split(window.text, window.is_last && is_complete, compare);
          return window.is_last || overlap == Overlap::kSome ? window.stop : taken;
        });
  });
  return overlap;
}

void SourceFile::Describe(FileEntry& entry) {
  if (entry.stamp != StampOf(status_) && entry.HasRows()) entry.head = Head();
  entry.place = place_;
  entry.stamp = status_.is_racy ? 0 : StampOf(status_);
  entry.id = IdOf(status_);
  entry.modified_ms = status_.modified_ms;
  entry.file_size = status_.size;
}

void SourceFile::Cover(FileEntry& entry, std::int64_t end) {
  entry.kind = is_text() ? ContentKind::kText : ContentKind::kBinary;
  const storage::InputFile& content = is_text() ? *Text() : *Bytes();
  entry.content = ExtendHash(context_, entry.content, content, is_text() ? end : content.size());
  entry.head = Head();
}

void SourceFile::NoteRecords(FileEntry& entry, const format::RecordSplitter* splitter) {
  const std::int64_t end = entry.content.size;
  if (!is_text() || end == 0) return;
  std::optional<SplitText> own;
  if (splitter == nullptr)
    splitter = &own.emplace(context_, path_, Text(), *format_, options_).splitter;
  const std::int64_t begin = splitter->rows_begin();
  if (!splitter->has_layout() || end <= begin) return;
  for (std::int64_t bytes = kSampleBytes; entry.first_record == 0; bytes *= 4) {
    const bool is_end = begin + bytes >= end;
    entry.first_record = HashOuterRecord(
        *splitter, ReadRange(*Text(), begin, std::min(bytes, end - begin)), is_end, false);
    if (is_end) break;
  }
  for (std::int64_t bytes = kSampleBytes; bytes <= kMaxNotedRecordBytes; bytes *= 4) {
    const std::int64_t from = std::max(begin, end - bytes);
    std::string tail = ReadRange(*Text(), from, end - from);
    if (from > begin) tail.erase(0, format::FindLineBreak(tail));
    const std::uint64_t last = HashOuterRecord(*splitter, tail, true, true);
    if (last != 0) entry.last_record = last;
    if (last != 0 || from == begin) break;
  }
}

void SourceFile::CoverLines(FileEntry& entry, std::int64_t end) {
  if (is_text()) {
    // A piece starts with the byte before it, so that a CRLF across two pieces counts once.
    for (std::int64_t at = entry.content.size; at < end; at += kHashBlockBytes) {
      const std::int64_t before = at > 0 ? 1 : 0;
      const std::string piece =
          ReadRange(*Text(), at - before, before + std::min(kHashBlockBytes, end - at));
      entry.line +=
          format::CountLineBreaks(piece) - format::CountLineBreaks(piece.substr(0, before));
    }
  }
  Cover(entry, end);
}

void SourceFile::NoteAnyRecord(FileEntry& entry) {
  const std::int64_t end = entry.content.size;
  if (!is_text() || end == 0) return;
  const bool is_header = is_delimited() && !options_.no_header && entry.line <= 2 &&
                         format::CountLineBreaks(ReadRange(*Text(), 0, end - 1) + '\n') == 1;
  entry.first_record = is_header ? 0 : 1;
}

}  // namespace lakekey::table
