#include "commands/diff/sides.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "commands/diff/versions.h"
#include "io/endings.h"
#include "io/file_names.h"
#include "io/pipes.h"
#include "query/lake_table.h"
#include "storage/storage.h"
#include "types/memory_source.h"

namespace lakekey::diff {
namespace {

bool IsTableSource(const Source& source) {
  return source.stream == nullptr && source.path != "-" && catalog::IsTable(source.path);
}

io::Input WithOwnTypes(const Context& context, const io::Input& input, const TextOptions& text) {
  return io::WithTypes(context, input, query::ForColumns(text, input.rows->column_names()));
}

io::Input OpenSide(const Context& context, Source source) {
  const bool is_table = IsTableSource(source);
  if (source.version && !is_table) {
    throw Error(ErrorKind::kUsage, Str("{} is not a table, so it has no versions", source.path),
                Msg("`--from` is for a table as A, and `--to` for a table as B"));
  }
  if (is_table || source.stream != nullptr) {
    const Source plain{.path = source.path, .stream = source.stream, .version = source.version};
    return WithOwnTypes(context, io::OpenInput(context, plain), source.text);
  }
  if (io::IsPipe(source.path)) return io::OpenInput(context, source);
  // --input-format is for the side whose names do not tell.
  if (const auto named = io::FormatOf(source.path)) source.format = named;
  const auto listed = io::ListFiles(Context(), source.path, source.format).format;
  return query::OpenLakeFiles(context, source, format::IsText(listed.value_or(Format::kCsv)));
}

Sides OpenVersions(const Context& context, const DiffOptions& options) {
  const std::string& path = options.source.path;
  const Both<table::SnapshotPtr> versions = {
      catalog::OpenTable(context, path, options.source.version),
      catalog::OpenTable(context, path, options.other.version)};
  // A few changes are read without opening the other files.
  constexpr std::int64_t kManyRows = 1 << 19;
  const bool is_few = options.where.empty() && CountRowsInOtherFiles(versions) < kManyRows;
  const auto open = [&](std::size_t side, const Source& source) {
    const table::Parts parts = is_few ? table::Parts::kFiles : table::Parts::kRowGroups;
    return WithOwnTypes(context, io::OpenInput(context, versions[side], parts), source.text);
  };
  return {{open(kBefore, options.source), open(kAfter, options.other)}, true};
}

}  // namespace

Sides OpenSides(const Context& context, const DiffOptions& options) {
  const Source& a = options.source;
  const Source& b = options.other;
  const bool has_other = !b.path.empty() || b.stream != nullptr;
  RefuseIf(!has_other && !a.version, "there is nothing to compare with",
           "give a second source, or an earlier version of the table with `--from`");
  RefuseIf(a.path == "-" && b.path == "-", "only one side can be standard input",
           "write the other to a file");
  Sides sides;
  if (IsTableSource(a) &&
      (!has_other || (IsTableSource(b) && storage::IsSamePlace(a.path, b.path)))) {
    sides = OpenVersions(context, options);
  } else {
    sides.inputs[kBefore] = OpenSide(context, a);
    sides.inputs[kAfter] = OpenSide(context, b);
  }
  for (const std::size_t side : kSides) {
    io::Input& input = sides.inputs[side];
    const io::Input& other = sides.inputs[1 - side];
    if (!input.IsBlank() || other.IsBlank()) continue;
    const keys::Projection columns(context, *other.rows,
                                   keys::AllColumns(*other.rows, types::View::kWritten));
    input = {types::OpenBatches(input.rows->name(), columns.schema(), {}),
             format::IsText(other.format) ? other.format : Format::kParquet};
  }
  const types::RowSource& after = *sides.inputs[kAfter].rows;
  for (const auto& [column, type] : a.text.types) {
    if (!FindName(sides.inputs[kBefore].rows->column_names(), column))
      RequireName(after.column_names(), column, after.name());
  }
  return sides;
}

}  // namespace lakekey::diff
