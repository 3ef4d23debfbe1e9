#include <arrow/type.h>

#include "catalog/catalog.h"
#include "index/declarations.h"
#include "lakekey/table.h"
#include "table/snapshot.h"

namespace lakekey {
namespace {

// The properties still show a declaration of a later lakekey.
std::vector<std::string> DescribeKeys(const table::Definition& table) {
  try {
    return index::DescribeAll(index::ReadOwnDeclarations(table, true));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    return {};
  }
}

}  // namespace

TableReport DescribeTable(const DescribeOptions& options, const Resources& resources) {
  const table::SnapshotPtr snapshot =
      catalog::OpenTable(Context(resources), options.table, options.version);
  const table::Definition& table = *snapshot->definition();
  const table::FormatVersion format = table.format();
  const table::Properties& properties = table.properties();
  TableReport report{.id = table.id(),
                     .version = snapshot->version().number(),
                     .files = std::ssize(snapshot->files()),
                     .rows = 0,
                     .partition_by = table.partition_by(),
                     .reader_version = format.reader_version,
                     .writer_version = format.writer_version,
                     .features = format.features,
                     .properties = {properties.begin(), properties.end()},
                     .format = format.name,
                     .keys = DescribeKeys(table)};
  for (const table::Field& column : table.columns()) {
    report.columns.emplace_back(column.name, column.type->ToString());
  }
  for (const table::FilePtr& file : snapshot->files()) {
    report.bytes += file->size;
    const auto rows = report.rows ? file->RecordedRows() : std::nullopt;
    report.rows = rows ? std::optional(*report.rows + *rows - file->DeletedRows()) : std::nullopt;
  }
  return report;
}

}  // namespace lakekey
