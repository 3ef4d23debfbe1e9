#include "format/text/text_parts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/tasks.h"
#include "format/text/header_checks.h"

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

void JoinPieces(const Context& context, std::span<Piece> pieces, CheckedFile& checked) {
  TextFile& file = *checked.file;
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
  std::int64_t line = file.text().CountLineBreaks(0, file.rows_begin()) + 1;
  for (TextPart& part : parts) {
    const std::int64_t first_line = std::exchange(line, line + part.line_breaks);
    if (part.rows == 0) continue;
    checked.first_lines.push_back(first_line);
    checked.parts.push_back({.begin = part.begin,
                             .end = part.end,
                             .rows = part.rows,
                             .is_free_form = part.is_free_form,
                             .header_lines = part.header_lines});
  }
}

}  // namespace

std::vector<CheckedFile> CheckFiles(std::vector<NamedInput> inputs, Format format,
                                    const TextOptions& options, Spool& spool) {
  const Context& context = spool.context();
  std::vector<CheckedFile> checked(inputs.size());
  ParallelFor(context, inputs.size(), [&](std::size_t i, std::size_t) {
    context.CheckCancelled();
    const PlainText text(std::move(inputs[i]), options.encoding, spool);
    checked[i].file = WithLineNumbers(text, [&] {
      return format == Format::kJsonl ? OpenJsonl(text, options) : OpenCsv(text, format, options);
    });
  });

  PartHeaders headers;
  for (const CheckedFile& one : checked) {
    if (!options.skip_lines) headers.Add(one.file->text().name(), one.file->header());
  }

  std::vector<Piece> pieces;
  std::vector<std::size_t> first_pieces = {0};
  for (std::size_t i = 0; i < checked.size(); ++i) {
    const std::int64_t size = checked[i].file->text().size();
    for (std::int64_t at = checked[i].file->rows_begin(); at < size; at += kPartBytes) {
      pieces.push_back({.file = i, .offset = at, .limit = std::min(at + kPartBytes, size)});
    }
    first_pieces.push_back(pieces.size());
  }
  Progress progress(context, "reading text", std::ssize(pieces));
  ParallelFor(context, pieces.size(), [&](std::size_t i, std::size_t) {
    CheckSpeculatively(*checked[pieces[i].file].file, pieces[i]);
    progress.Add(1);
  });
  ParallelFor(context, checked.size(), [&](std::size_t i, std::size_t) {
    const std::size_t count = first_pieces[i + 1] - first_pieces[i];
    JoinPieces(context, std::span(pieces).subspan(first_pieces[i], count), checked[i]);
  });
  return checked;
}

}  // namespace lakekey::format
