#include <algorithm>
#include <optional>
#include <utility>

#include "base/tasks.h"
#include "format/text/text_file.h"

// Speculative parallel parsing. A file is cut at fixed offsets, and each piece is checked on the
// guess that its first line break ends a record. The guess is wrong only inside a quoted field;
// then the piece before does not end where this one began, and it is checked again from the right
// place.
namespace lakekey::format {
namespace {

constexpr std::int64_t kPartBytes = 4 << 20;

struct Piece {
  std::size_t file = 0;
  std::int64_t offset = 0;
  std::int64_t limit = 0;
  std::optional<TextPart> guess;
};

void CheckSpeculatively(const TextFile& file, Piece& piece) {
  if (piece.offset == file.rows_begin()) {
    piece.guess =
        WithLineNumbers(file.text(), [&] { return file.Check(piece.offset, piece.limit); });
    return;
  }
  try {
    piece.guess = file.Check(file.text().NextLine(piece.offset, piece.limit), piece.limit);
  } catch (const TextError&) {
    piece.guess.reset();
  }
}

std::vector<TextPart> JoinPieces(const Context& context, TextFile& file, std::span<Piece> pieces) {
  std::vector<TextPart> parts;
  std::int64_t begin = file.rows_begin();
  for (Piece& piece : pieces) {
    if (begin >= piece.limit) continue;
    if (!piece.guess || piece.guess->begin != begin) {
      context.CheckCancelled();
      piece.guess = WithLineNumbers(file.text(), [&] { return file.Check(begin, piece.limit); });
    }
    parts.push_back(std::move(*piece.guess));
    begin = parts.back().end;
  }
  file.Finalize(parts);
  std::int64_t line = file.text().LineAt(file.rows_begin());
  for (TextPart& part : parts) {
    part.first_line = std::exchange(line, line + part.line_breaks);
    part.keys = std::vector<TextColumn>();  // Only Finalize needs them, and they may be many.
    part.case_clashes.clear();
  }
  std::erase_if(parts, [](const TextPart& part) { return part.rows == 0; });
  return parts;
}

}  // namespace

std::vector<std::vector<TextPart>> CheckFiles(const Context& context,
                                              std::span<const std::unique_ptr<TextFile>> files) {
  std::vector<Piece> pieces;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::int64_t size = files[i]->text().size();
    for (std::int64_t at = files[i]->rows_begin(); at < size; at += kPartBytes) {
      pieces.push_back({.file = i, .offset = at, .limit = std::min(at + kPartBytes, size)});
    }
  }
  Progress progress(context, "reading text", std::ssize(pieces));
  ParallelFor(context, pieces.size(), [&](std::size_t i, std::size_t) {
    CheckSpeculatively(*files[pieces[i].file], pieces[i]);
    progress.Add(1);
  });
  std::vector<std::vector<TextPart>> parts(files.size());
  ParallelFor(context, files.size(), [&](std::size_t i, std::size_t) {
    parts[i] =
        JoinPieces(context, *files[i], std::ranges::equal_range(pieces, i, {}, &Piece::file));
  });
  return parts;
}

}  // namespace lakekey::format
