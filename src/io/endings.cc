#include "io/endings.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "catalog/name.h"

namespace lakekey::io {
namespace {

struct UnreadableKind {
  std::string_view endings;
  const char* description;
  const char* hint;
};

constexpr std::array<UnreadableKind, 7> kUnreadableKinds = {
    {{"xlsx xlsm xlsb", "an Excel workbook (xlsx)", "save the sheet as CSV"},
     {"xls ods numbers", "a spreadsheet", "save the sheet as CSV"},
     {"zip", "a zip archive", "unzip it, and give the files that were in it"},
     {"tar tgz 7z rar", "an archive", "unpack it, and give the files that were in it"},
     {"xz lzma lz4 lzo snappy deflate", "a kind of compressed file",
      "decompress it, or compress it with gzip, zstd or bzip2"},
     {"avro", "an Avro file", "convert it to Parquet"},
     {"arrow arrows feather ipc", "an Arrow file", "convert it to Parquet"}}};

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
  return Ending(CompressionOf(path) == Compression::kNone ? path : path.substr(0, path.rfind('.')));
}

bool IsAmongWords(std::string_view words, const std::string& word) {
  return word.find(' ') == std::string::npos &&
         Str(" {} ", words).find(Str(" {} ", word)) != std::string::npos;
}

const UnreadableKind* FindUnreadableKind(std::string_view path) {
  const std::string ending = InnerEnding(path);
  const auto* kind = std::ranges::find_if(kUnreadableKinds, [&](const UnreadableKind& each) {
    return IsAmongWords(each.endings, ending);
  });
  return kind == kUnreadableKinds.end() ? nullptr : kind;
}

}  // namespace

Compression CompressionOf(std::string_view path) {
  const std::string ending = Ending(path);
  if (ending == "gz" || ending == "gzip") return Compression::kGzip;
  if (ending == "bz2" || ending == "bzip2") return Compression::kBzip2;
  return ending == "zst" || ending == "zstd" ? Compression::kZstd : Compression::kNone;
}

std::optional<Format> FormatOf(std::string_view path) {
  constexpr std::array<std::pair<std::string_view, Format>, 10> kEndings = {
      {{"parquet", Format::kParquet},
       {"parq", Format::kParquet},
       {"pq", Format::kParquet},
       {"orc", Format::kOrc},
       {"csv", Format::kCsv},
       {"tsv", Format::kTsv},
       {"tab", Format::kTsv},
       {"jsonl", Format::kJsonl},
       {"ndjson", Format::kJsonl},
       {"json", Format::kJsonl}}};
  const std::string ending = InnerEnding(path);
  for (const auto& [name, format] : kEndings) {
    if (name == ending) return format;
  }
  return std::nullopt;
}

std::string_view NameOf(Format format) {
  constexpr std::array kNames = {"parquet", "csv", "tsv", "jsonl", "delta", "orc"};
  return kNames.at(static_cast<std::size_t>(format));
}

bool IsDelimited(Format format) { return format == Format::kCsv || format == Format::kTsv; }

bool IsText(Format format) { return IsDelimited(format) || format == Format::kJsonl; }

bool HasPlainTextEnding(std::string_view path) {
  return IsAmongWords(kPlainTextEndings, InnerEnding(path));
}

bool HasUnreadableEnding(std::string_view path) { return FindUnreadableKind(path) != nullptr; }

void RequireReadableEnding(const std::string& path) {
  if (const UnreadableKind* kind = FindUnreadableKind(path)) {
    throw Error(ErrorKind::kUnsupported,
                Str("{} is {}, which lakekey does not read", path, kind->description), kind->hint);
  }
}

bool HasReadOnlyEnding(std::string_view path) {
  return FormatOf(path) == Format::kOrc || CompressionOf(path) == Compression::kBzip2;
}

void RequireNoFileEnding(const std::string& path) {
  const bool is_plain_text = HasPlainTextEnding(path);
  const bool is_writable = (FormatOf(path) || is_plain_text) && !HasReadOnlyEnding(path);
  if (is_writable) {
    throw Error(
        ErrorKind::kUsage, Str("{} is named as a file, not as a table or a folder", path),
        is_plain_text
            ? "leave out the ending for a table; for a file, end the name in "
              ".csv, .tsv or .jsonl, or give -o a --format"
            : "leave out the ending; merge and cdc take the table first, and then the source");
  }
  if (!HasReadOnlyEnding(path) && !HasUnreadableEnding(path) &&
      CompressionOf(path) == Compression::kNone && !IsAmongWords(kOtherFileEndings, Ending(path))) {
    return;
  }
  throw Error(ErrorKind::kUnsupported,
              Str("cannot write {}: lakekey writes no .{} file{}", path, Ending(path),
                  CompressionOf(path) == Compression::kNone || HasReadOnlyEnding(path)
                      ? "s"
                      : " without a format before that ending"),
              "end the name in .parquet, .csv, .tsv or .jsonl (text may add .gz or .zst), or "
              "leave out the ending for a Delta table");
}

}  // namespace lakekey::io
