#include "table/cursor/version1_files.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <sstream>
#include <utility>

#include "base/error.h"
#include "base/packing.h"
#include "keys/hash.h"

namespace lakekey::table {
namespace {

constexpr std::int64_t kVersion1PieceBytes = 1 << 20;
constexpr std::int64_t kUnknownSize = -1;

// A transaction holds 32 bits of the hash of the hashes of a file's pieces.
std::uint64_t HashOfPieces(const std::string& hashes) {
  return keys::HashBytes(hashes) & 0xffff'ffff;
}

std::uint64_t HashAsTransaction(const storage::InputFile& file) {
  std::string hashes;
  for (std::int64_t at = 0; at < file.size(); at += kVersion1PieceBytes)
    Pack(hashes, keys::HashBytes(ReadRange(file, at, kVersion1PieceBytes)));
  return HashOfPieces(hashes);
}

// A transaction does not say how long the file was, so the end of each line is tried.
std::optional<std::int64_t> FindFormerSize(const storage::InputFile& file, std::uint64_t wanted) {
  std::string hashes;
  if (HashOfPieces(hashes) == wanted) return 0;
  for (std::int64_t at = 0; at < file.size(); at += kVersion1PieceBytes) {
    const std::string piece = ReadRange(file, at, kVersion1PieceBytes);
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    Pack<std::uint64_t>(hashes, 0);
    for (std::size_t done = 0; done < piece.size();) {
      const std::size_t line_end = std::min(piece.find_first_of("\r\n", done), piece.size());
      const std::size_t end = line_end > done ? line_end : done + 1;
      XXH3_64bits_update(&state, &piece[done], end - done);
      done = end;
      Store<std::uint64_t>(&hashes[hashes.size() - sizeof(std::uint64_t)],
                           XXH3_64bits_digest(&state));
      if (HashOfPieces(hashes) == wanted) return at + static_cast<std::int64_t>(done);
    }
  }
  return std::nullopt;
}

}  // namespace

FileEntry EntryOfTransaction(std::string place, std::int64_t fingerprint) {
  return {{.kind = ContentKind::kVersion1Table,
           .file_size = kUnknownSize,
           .head = static_cast<std::uint64_t>(fingerprint) & 0xffff'ffff,
           .content = {.rest = static_cast<std::uint64_t>(fingerprint) >> 32U}},
          std::move(place)};
}

FileEntry EntryOfOffset(std::string place, const std::string& offset) {
  FileEntry entry{{.kind = ContentKind::kVersion1Stream}, std::move(place)};
  std::int64_t preamble = 0;
  std::istringstream(offset) >> entry.file_size >> entry.row >> entry.line >> preamble >>
      entry.content.end;
  return entry;
}

std::pair<std::int64_t, std::uint64_t> Version1ContentKey(ContentKind kind, SourceFile& file) {
  if (kind == ContentKind::kVersion1Stream) return {file.status().size, 0};
  return {kUnknownSize, HashAsTransaction(*file.Bytes())};
}

bool HasVersion1Stamp(const FileEntry& entry, const storage::FileStatus& status) {
  return entry.kind == ContentKind::kVersion1Table &&
         entry.content.rest ==
             keys::HashBytes(Str("{} {}{}", status.size, status.modified_ms, status.tag)) >> 33U;
}

std::optional<FileEntry> UpgradeEntry(FileEntry entry, SourceFile& file) {
  const storage::InputFile& content = file.is_text() ? *file.Text() : *file.Bytes();
  std::int64_t end = content.size();
  const FileEntry old = entry;
  entry.content = {};
  if (old.kind == ContentKind::kVersion1Stream) {
    if (file.is_text()) end = std::exchange(entry.row, 0);
    if (end > content.size() || (old.row > 0 && HashSampleBefore(content, end) != old.content.end))
      return std::nullopt;
    entry.is_finished = old.row > 0 && old.file_size == file.status().size;
    file.Cover(entry, end);
  } else {
    entry.is_finished = HashAsTransaction(*file.Bytes()) == old.head;
    if (!entry.is_finished) {
      const auto size =
          file.is_text() && !file.is_decoded() ? FindFormerSize(content, old.head) : std::nullopt;
      if (!size) return std::nullopt;
      end = *size;
    }
    file.CoverLines(entry, end);
  }
  file.NoteRecords(entry, nullptr);
  entry.file_size = file.status().size;
  return entry;
}

}  // namespace lakekey::table
