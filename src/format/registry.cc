#include "format/registry.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "format/avro/container.h"
#include "format/columnar_source.h"
#include "format/parquet/writer.h"
#include "format/text/source.h"
#include "format/text/writer.h"

namespace lakekey::format {
namespace {

// Adapts the reader of a format that takes no options.
template <auto kOpen>
std::unique_ptr<types::RowSource> OpenBinary(const Context& context, std::string name,
                                             std::vector<NamedInput> files, Format /*format*/,
                                             const TextOptions& /*options*/) {
  return kOpen(context, std::move(name), std::move(files));
}

}  // namespace

std::span<const FileFormat> AllFormats() {
  static const std::vector<FileFormat> kFormats = {
      {.id = Format::kParquet,
       .family = Family::kBinary,
       .name = "parquet",
       .endings = {"parquet", "parq", "pq"},
       .open = OpenBinary<OpenParquet>,
       .create = CreateParquetFile,
       .magic = "PAR1",
       .title = "Parquet",
       .description = "a Parquet file"},
      {.id = Format::kOrc,
       .family = Family::kBinary,
       .name = "orc",
       .endings = {"orc"},
       .open = OpenBinary<OpenOrc>,
       .magic = "ORC",
       .title = "ORC",
       .description = "an ORC file",
       .confirm_magic = HasOrcPostscript},
      {.id = Format::kAvro,
       .family = Family::kBinary,
       .name = "avro",
       .endings = {"avro"},
       .open = OpenBinary<avro::OpenContainerFiles>,
       .magic = avro::kContainerMagic,
       .title = "Avro",
       .description = "an Avro file"},
      {Format::kCsv, Family::kDelimited, "csv", {"csv"}, OpenText, CreateTextFile},
      {Format::kTsv, Family::kDelimited, "tsv", {"tsv", "tab"}, OpenText, CreateTextFile},
      {Format::kJsonl,
       Family::kJson,
       "jsonl",
       {"jsonl", "ndjson", "json"},
       OpenText,
       CreateTextFile},
      {Format::kDelta, Family::kTable, "delta"}};
  return kFormats;
}

const FileFormat& Describe(Format format) {
  const auto found = std::ranges::find(AllFormats(), format, &FileFormat::id);
  Require(found != AllFormats().end(), "every format is in the registry");
  return *found;
}

std::optional<Format> FormatWithEnding(std::string_view ending) {
  for (const FileFormat& entry : AllFormats()) {
    if (std::ranges::count(entry.endings, ending) > 0) return entry.id;
  }
  return std::nullopt;
}

std::optional<Format> DetectFormat(const storage::InputFile& file) {
  constexpr std::int64_t kMaxMagicBytes = 8;
  std::string head(std::min(file.size(), kMaxMagicBytes), '\0');
  file.ReadAt(0, head.size(), head.data());
  for (const FileFormat& entry : AllFormats()) {
    if (entry.magic.empty() || !head.starts_with(entry.magic)) continue;
    if (entry.confirm_magic == nullptr || entry.confirm_magic(file)) return entry.id;
  }
  return std::nullopt;
}

std::unique_ptr<types::RowSource> OpenFiles(const Context& context, std::string name,
                                            std::vector<NamedInput> files, Format format,
                                            const TextOptions& options) {
  // The data files of a table format are Parquet.
  if (Describe(format).family == Family::kTable) format = Format::kParquet;
  return Describe(format).open(context, std::move(name), std::move(files), format, options);
}

}  // namespace lakekey::format
