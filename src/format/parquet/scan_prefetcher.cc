#include "format/parquet/scan_prefetcher.h"

#include <algorithm>
#include <utility>

#include "lakekey/error.h"
#include "storage/remote.h"

namespace lakekey::format {

ScanPrefetcher::ScanPrefetcher(const Context& context, const types::RowSource& source,
                               std::size_t columns, std::function<std::int64_t(std::size_t)> bytes,
                               std::function<void(std::size_t, const Use&)> open)
    : context_(context),
      source_(source),
      share_(std::min(1.0, static_cast<double>(columns) /
                               static_cast<double>(source.column_names().size() + 1))),
      bytes_(std::move(bytes)),
      open_(std::move(open)),
      announced_(source.parts().size()) {}

void ScanPrefetcher::From(std::size_t part, const RowSet& wanted) {
  constexpr std::size_t kMaxParts = 64;
  const std::vector<types::Part>& parts = source_.parts();
  std::vector<std::size_t> chosen;
  {
    const std::scoped_lock lock(mutex_);
    std::size_t end = part;
    for (auto left = static_cast<double>(storage::ReadAheadBytes());
         left > 0 && end < std::min(parts.size(), part + kMaxParts); ++end) {
      const types::Part& next = parts[end];
      left -= static_cast<double>(bytes_(next.file)) * share_ * static_cast<double>(next.rows) /
              static_cast<double>(source_.files()[next.file].rows);
    }
    // Opening a file waits for its footer, so many are opened at once, when half have been read.
    if (announced_[part] && announced_[(part + end - 1) / 2]) return;
    for (std::size_t i = part; i < end; ++i) {
      if (!announced_[i]) chosen.push_back(i);
      announced_[i] = true;
    }
  }
  storage::ParallelRequests(context_, source_.files()[parts[part].file].name, chosen.size(),
                            [&](std::size_t i) {
                              try {
                                Announce(parts[chosen[i]], wanted);
                              } catch (const Error&) {
                                return;  // The part's own reader reports the error.
                              }
                            });
}

void ScanPrefetcher::Announce(const types::Part& part, const RowSet& wanted) const {
  const RowId end = part.first + part.rows;
  const std::int64_t count = wanted.Count(part.first, end);
  if (count == 0) return;
  const RowId base = source_.files()[part.file].first;
  open_(part.file, [&](const ParquetReader& reader, std::span<const int> fields) {
    if (IsSparse(count, part.rows)) {
      std::vector<std::int64_t> rows;
      wanted.ForEach(part.first, end, [&](RowId row) { rows.push_back(row - base); });
      return reader.PrefetchRows(fields, rows);
    }
    // A part of many row groups can be of any size, so only the first is fetched now.
    const std::vector<std::int64_t>& groups = reader.row_group_rows();
    RowId first = base;
    for (std::size_t group = 0; group < groups.size(); first += groups[group++]) {
      if (first >= part.first && groups[group] > 0) return reader.Prefetch(group, fields);
    }
  });
}

}  // namespace lakekey::format
