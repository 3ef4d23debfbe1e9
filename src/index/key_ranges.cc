#include "index/key_ranges.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "keys/encoding.h"
#include "table/file_bounds.h"

namespace lakekey::index {
namespace {

// The encoded bounds of one column of the key.
struct KeyRange {
  int column = 0;
  table::FileBounds bounds;
  keys::EncodedRows lower;
  keys::EncodedRows upper;
  std::vector<bool> is_reached;  // By file.

  // `values` are sorted.
  void Reach(const std::vector<std::string_view>& values) {
    for (std::int64_t file = 0; file < std::ssize(is_reached); ++file) {
      const auto first = std::ranges::lower_bound(values, lower[file]);
      if (first != values.end() && (bounds.upper->IsNull(file) || *first <= upper[file]))
        is_reached[file] = true;
    }
  }
};

}  // namespace

std::vector<bool> FilesWithoutKeys(const table::TableSource& table, const keys::Projection& key,
                                   const RowSet& rows) {
  return FilesWithoutKeys(table, key.names(), key, rows);
}

std::vector<bool> FilesWithoutKeys(const table::TableSource& table,
                                   const std::vector<std::string>& parts,
                                   const keys::Projection& key, const RowSet& rows) {
  const std::int64_t files = std::ssize(table.files());
  std::vector<KeyRange> ranges;
  for (int column = 0; column < key.schema()->num_fields(); ++column) {
    if (!FindName(table.column_names(), parts[column])) continue;
    const auto bounds = table::ReadBounds(table, parts[column]);
    if (!bounds) continue;
    ranges.push_back({column, *bounds, keys::EncodedRows({&bounds->lower, 1}, files),
                      keys::EncodedRows({&bounds->upper, 1}, files), std::vector<bool>(files)});
  }
  std::vector<bool> ruled_out(files);
  if (ranges.empty()) return ruled_out;
  std::mutex mutex;
  key.ForEach(rows, "reading keys", [&](const BatchPtr& batch, RowIds ids) {
    for (KeyRange& range : ranges) {
      const ArrayPtr column = batch->column(range.column);
      const keys::EncodedRows encoded({&column, 1}, batch->num_rows());
      std::vector<std::string_view> values(ids.size());
      for (std::size_t i = 0; i < ids.size(); ++i) values[i] = encoded[i];
      std::ranges::sort(values);
      const std::scoped_lock lock(mutex);
      range.Reach(values);
      // Bounds say nothing of NULL.
      if (column->ComputeLogicalNullCount() > 0) range.is_reached.assign(files, true);
    }
  });
  for (std::int64_t file = 0; file < files; ++file) {
    ruled_out[file] =
        std::ranges::any_of(ranges, [&](const KeyRange& range) { return !range.is_reached[file]; });
  }
  return ruled_out;
}

}  // namespace lakekey::index
