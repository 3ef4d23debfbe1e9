#include "format/unsupported.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "format/registry.h"

namespace lakekey::format {
namespace {

struct Signature {
  std::string_view mark;  // Endings, or the magic bytes at `offset`.
  std::string_view description;
  const char* hint;
  std::size_t offset = 0;
};

constexpr auto kEndings = std::to_array<Signature>({
    {"xlsx,xlsm,xlsb", "an Excel workbook (xlsx)", "save the sheet as CSV"},
    {"xls,ods,numbers", "a spreadsheet", "save the sheet as CSV"},
    {"zip", "a zip archive", "unzip it, and give the files that were in it"},
    {"tar,tgz,7z,rar", "an archive", "unpack it, and give the files that were in it"},
    {"xz,lzma,lz4,lzo,snappy,deflate", "a kind of compressed file",
     "decompress it, or compress it with gzip, zstd or bzip2"},
    {"arrow,arrows,feather,ipc", "an Arrow file", "convert it to Parquet"},
});

constexpr const char* kSheetHint = "save each sheet as CSV";
constexpr const char* kArchiveHint = "unpack it first; lakekey reads gzip, zstd and bzip2 itself";
constexpr const char* kExportHint = "export its rows as CSV, JSON or Parquet";

constexpr auto kSignatures = std::to_array<Signature>({
    {"PK\x03\x04", "a zip archive", kArchiveHint},
    {"PK\x05\x06", "a zip archive", kArchiveHint},
    {"\xd0\xcf\x11\xe0", "an Excel workbook (xls) or another Office file", kSheetHint},
    {"ARROW1", "an Arrow (Feather) file", kExportHint},
    {"SQLite format 3", "a SQLite database", kExportHint},
    {"DUCK", "a DuckDB database", kExportHint, 8},
    {"%PDF-", "a PDF document", kExportHint},
    {"\xfd\x37zXZ", "compressed with xz", kArchiveHint},
    {"\x04\x22\x4d\x18", "compressed with LZ4", kArchiveHint},
    {"sNaPpY", "compressed with Snappy", kArchiveHint, 4},
    {"\x1f\x8b", "compressed twice", kArchiveHint},
    {"7z\xbc\xaf", "a 7z archive", kArchiveHint},
    {"Rar!\x1a", "a RAR archive", kArchiveHint},
    {"ustar", "a tar archive", kArchiveHint, 257},
});

std::optional<UnsupportedKind> BinaryKindOf(std::string_view head) {
  // A header may start with ORCID, but text has no such control characters. A PDF may have none.
  const bool is_binary = std::ranges::any_of(head, [](unsigned char c) { return c < '\t'; });
  if (!is_binary && !head.starts_with("%PDF-")) return std::nullopt;
  for (const FileFormat& entry : AllFormats()) {
    if (entry.magic.empty() || !head.starts_with(entry.magic)) continue;
    return {{entry.description,
             Msg("add `--input-format {}`, and unpack it if it is compressed", entry.name)}};
  }
  const auto* found = std::ranges::find_if(kSignatures, [&](const Signature& signature) {
    return head.substr(std::min(signature.offset, head.size())).starts_with(signature.mark);
  });
  if (found == kSignatures.end()) return std::nullopt;
  // An office document is a zip archive, whose first entries have telling names.
  const auto has = [&](std::string_view name) {
    return head.starts_with("PK") && head.find(name) != std::string_view::npos;
  };
  if (has("opendocument.spreadsheet")) return {{"a spreadsheet (ods)", kSheetHint}};
  if (has("xl/") || has("[Content_Types].xml") || has("docProps/") || has("_rels/"))
    return {{"an Excel workbook (xlsx) or another Office file in a zip archive", kSheetHint}};
  return {{found->description, found->hint}};
}

}  // namespace

std::optional<UnsupportedKind> UnsupportedKindWithEnding(std::string_view ending) {
  for (const Signature& kind : kEndings) {
    if (FindName(SplitList(kind.mark), ending)) return {{kind.description, kind.hint}};
  }
  return std::nullopt;
}

void RefuseBinaryFormats(std::string_view head, const std::string& name) {
  if (const auto kind = BinaryKindOf(head.substr(0, kSignatureBytes))) {
    throw Error(ErrorKind::kUnsupported, Str("{} is not text: it is {}", name, kind->description),
                kind->hint);
  }
}

}  // namespace lakekey::format
