#include <arrow/type.h>

#include "catalog/catalog.h"
#include "lakekey/table.h"
#include "table/snapshot.h"

namespace lakekey {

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
                     .format = format.name};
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
