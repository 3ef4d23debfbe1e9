#include "io/endings.h"

#include "base/error.h"
#include "base/text.h"
#include "catalog/name.h"
#include "format/registry.h"
#include "format/unsupported.h"

namespace lakekey::io {
namespace {

constexpr std::string_view kPlainTextEndings = "txt text dat psv log";
constexpr std::string_view kOtherFileEndings =
    "xml html htm pdf doc docx md yaml yml toml sql db sqlite sqlite3 duckdb mdb accdb dbf pkl "
    "pickle npy npz h5 hdf5 rds rdata sav dta sas7bdat geojson bson msgpack bin png jpg jpeg svg";

std::string Ending(std::string_view path) {
  if (catalog::IsBareName(path)) return "";
  const std::size_t dot = path.find_last_of("./");
  return dot == std::string_view::npos || path[dot] == '/' ? "" : Lower(path.substr(dot + 1));
}

std::string InnerEnding(std::string_view path) {
  return Ending(
      CompressionOf(path) == format::Compression::kNone ? path : path.substr(0, path.rfind('.')));
}

bool IsAmongWords(std::string_view words, const std::string& word) {
  return word.find(' ') == std::string::npos &&
         Str(" {} ", words).find(Str(" {} ", word)) != std::string::npos;
}

}  // namespace

format::Compression CompressionOf(std::string_view path) {
  return format::CompressionWithEnding(Ending(path));
}

std::optional<Format> FormatOf(std::string_view path) {
  return format::FormatWithEnding(InnerEnding(path));
}

bool HasPlainTextEnding(std::string_view path) {
  return IsAmongWords(kPlainTextEndings, InnerEnding(path));
}

bool HasUnreadableEnding(std::string_view path) {
  return format::UnsupportedKindWithEnding(InnerEnding(path)).has_value();
}

void RequireReadableEnding(const std::string& path) {
  if (const auto kind = format::UnsupportedKindWithEnding(InnerEnding(path))) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} is {}, which lakekey does not read", path, kind->description), kind->hint);
  }
}

bool HasReadOnlyEnding(std::string_view path) {
  const auto named = FormatOf(path);
  return (named && format::IsReadOnly(*named)) ||
         CompressionOf(path) == format::Compression::kBzip2;
}

void RequireNoFileEnding(const std::string& path) {
  const bool is_plain_text = HasPlainTextEnding(path);
  const bool is_writable = (FormatOf(path) || is_plain_text) && !HasReadOnlyEnding(path);
  if (is_writable) {
    throw Error(
        ErrorKind::kUsage, Str("{} is named as a file, not as a table or a folder", path),
        is_plain_text
            ? Msg("leave out the ending for a table; for a file, end the name in .csv, .tsv or "
                  ".jsonl, or give `-o` a `--format`")
            : "leave out the ending; merge and cdc take the table first, and then the source");
  }
  if (!HasReadOnlyEnding(path) && !HasUnreadableEnding(path) &&
      CompressionOf(path) == format::Compression::kNone &&
      !IsAmongWords(kOtherFileEndings, Ending(path))) {
    return;
  }
  throw Error(ErrorKind::kUnsupported,
              Str("cannot write {}: lakekey writes no .{} file{}", path, Ending(path),
                  CompressionOf(path) == format::Compression::kNone || HasReadOnlyEnding(path)
                      ? "s"
                      : " without a format before that ending"),
              "end the name in .parquet, .csv, .tsv or .jsonl (text may add .gz or .zst), or "
              "leave out the ending for a Delta table");
}

}  // namespace lakekey::io
