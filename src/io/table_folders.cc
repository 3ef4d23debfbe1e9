#include "io/table_folders.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/uri.h>

#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "io/command_text.h"
#include "io/file_names.h"
#include "io/pipes.h"
#include "storage/names.h"
#include "table/snapshot.h"

namespace lakekey::io {
namespace {

namespace fs = std::filesystem;

// The log's text for a partition value, where a live file is in that folder. Spark names the folder
// of a timestamp in its own time zone.
std::optional<std::string> LoggedValue(const table::Snapshot& snapshot, const table::Field& column,
                                       const std::string& folder) {
  for (const table::FilePtr& file : snapshot.files()) {
    const std::string path = "/" + arrow::util::UriUnescape(file->path);
    if (path.find(Str("/{}/", folder)) == std::string::npos) continue;
    for (const auto& [name, value] : file->partition_values) {
      if (name == column.physical_name) return value.value_or("");
    }
  }
  return std::nullopt;
}

std::string PartitionTerm(const table::Field& column, const std::string& value) {
  const std::string name = SqlColumn(column.name);
  if (value.empty() || value == "__HIVE_DEFAULT_PARTITION__") return name + " IS NULL";
  const bool is_number = arrow::is_integer(column.type->id()) && ParseInteger(value);
  return Str("{} = {}", name, is_number ? value : Quote(value, '\''));
}

// SQL for the partition whose folders `below` names. Empty if it names none.
std::string PartitionFilter(const catalog::TableFolder& table) {
  if (table.below.find('=') == std::string::npos) return "";
  const table::SnapshotPtr snapshot = catalog::OpenTable(Context(), table.path);
  const table::Definition& definition = *snapshot->definition();
  std::vector<std::string> terms;
  for (const std::string folder : fs::path(table.below)) {
    const std::size_t equals = folder.find('=');
    if (equals == std::string::npos || HasWildcard(folder)) continue;
    const std::string name = arrow::util::UriUnescape(folder.substr(0, equals));
    for (const std::size_t position : definition.partition_columns()) {
      const table::Field& column = definition.columns()[position];
      if (!EqualsIgnoreCase(name, column.physical_name) && !EqualsIgnoreCase(name, column.name))
        continue;
      terms.push_back(PartitionTerm(
          column, LoggedValue(*snapshot, column, folder)
                      .value_or(arrow::util::UriUnescape(folder.substr(equals + 1)))));
    }
  }
  return Join(terms, " AND ");
}

// "t is a Delta table", or "t/day=1 is inside t, a Delta table".
std::string DescribePlace(const catalog::TableFolder& table) {
  const char* description = catalog::FormatOfTable(table).description;
  if (table.below.empty()) return Str("{} is {}", table.path, description);
  return Str("{} is inside {}, {}", storage::JoinPath(table.path, table.below), table.path,
             description);
}

[[noreturn]] void ThrowOutputInTable(const catalog::TableFolder& table) {
  Message hint = "choose a path outside the table";
  if (table.kind == catalog::TableKind::kIceberg) {
    hint += ", or to write to the table, name it as iceberg://CATALOG.NAMESPACE.TABLE";
  } else if (table.kind == catalog::TableKind::kDelta && table.below.empty()) {
    hint += Msg(", or leave out `--format` to write to the table");
  } else if (table.kind == catalog::TableKind::kDelta) {
    hint += Msg("; to change its rows, use merge, or dedup with `--in-place` and `--where`");
  }
  throw Error(ErrorKind::kUsage,
              DescribePlace(table) + ", where an output could destroy data or be vacuumed", hint);
}

}  // namespace

void ThrowNotPlainFiles(const catalog::TableFolder& table) {
  if (table.kind == catalog::TableKind::kIceberg) {
    throw Error(ErrorKind::kUsage,
                DescribePlace(table) + ", and only its catalog knows which of its files count",
                catalog::IcebergFolderHint(table.path));
  }
  if (table.kind != catalog::TableKind::kDelta) {
    throw Error(ErrorKind::kUnsupported,
                DescribePlace(table) +
                    ", which lakekey does not read; its files can hold removed or uncommitted rows",
                Str("export its rows with {}, as Parquet files or a Delta table",
                    catalog::FormatOfTable(table).reader));
  }
  const std::string filter = PartitionFilter(table);
  throw Error(
      ErrorKind::kUsage,
      DescribePlace(table) + ", and its files can hold removed or uncommitted rows",
      Msg("give the table itself as the source{}, as in: `lakekey cat {}`{}",
          filter.empty() ? "" : Msg(", and join any `--where` of yours to this one with AND"),
          table.path, Flag("--where", filter)));
}

void RequirePlainFiles(const std::string& source) {
  // For the catalog's own account of a table that it lacks.
  if (catalog::IsBareName(source) && !catalog::IsIcebergName(source)) storage::PhysicalPath(source);
  if (catalog::IsBareName(source) && catalog::IsIcebergName(source))
    catalog::OpenTable(Context(), source);
  if (const auto table = catalog::FindEnclosingTable(source)) ThrowNotPlainFiles(*table);
}

void RequireOutsideTables(const std::string& output) {
  if (IsPipe(output)) return;
  if (const auto table = catalog::FindEnclosingTable(output)) ThrowOutputInTable(*table);
}

void RequirePlaceForCheckpoint(const std::string& folder) {
  const auto table = catalog::FindEnclosingTable(folder);
  if (!table) return;
  const std::string name = table->below.substr(0, table->below.find('/'));

  if (table->kind != catalog::TableKind::kDelta || !IsHidden(name) ||
      catalog::IsReservedFolder(name))
    ThrowOutputInTable(*table);
}

void RequirePlaceForTable(const std::string& path) {
  if (catalog::IsBareName(path)) return;
  RequireNoFileEnding(path);
  const auto table = catalog::FindEnclosingTable(path);
  // A concurrent writer may have just made the table itself.
  if (table && (table->kind != catalog::TableKind::kDelta || !table->below.empty())) {
    ThrowOutputInTable(*table);
  }
}

}  // namespace lakekey::io
