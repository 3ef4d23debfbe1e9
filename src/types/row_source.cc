#include "types/row_source.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "types/batch.h"
#include "types/rejects.h"

namespace lakekey::types {

void SelectRows(const RowSet& wanted, RowId first, std::int64_t count, std::vector<RowId>& rows,
                std::vector<std::int32_t>& selection) {
  rows.resize(wanted.Count(first, first + count));
  selection.resize(std::ssize(rows) == count ? 0 : rows.size());
  if (selection.empty()) {
    std::iota(rows.begin(), rows.end(), first);
    return;
  }
  wanted.ForEach(first, first + count,
                 [row = rows.data(), pick = selection.data(), first](RowId each) mutable {
                   *row++ = each;
                   *pick++ = static_cast<std::int32_t>(each - first);
                 });
}

void Scan::ReadSome(std::size_t part, const RowSet& wanted, const RowsVisitor& visit) const {
  std::vector<RowId> rows;
  std::vector<std::int32_t> selection;
  Read(part, [&](const BatchPtr& batch, RowId first) {
    SelectRows(wanted, first, RowCount(batch), rows, selection);
    if (!rows.empty()) visit(selection.empty() ? batch : TakeRows(batch, selection), rows);
  });
}

BatchPtr Scan::Take(std::size_t part, std::span<const RowId> rows) const {
  std::vector<BatchPtr> pieces;
  Read(part, [&](const BatchPtr& batch, RowId first) {
    std::vector<std::int32_t> positions;
    for (; !rows.empty() && rows.front() < first + RowCount(batch); rows = rows.subspan(1)) {
      positions.push_back(static_cast<std::int32_t>(rows.front() - first));
    }
    if (!positions.empty()) pieces.push_back(TakeRows(batch, positions));
  });
  return Concatenate(schema(), pieces);
}

RowSource::RowSource() : rejects_(std::make_shared<Rejects>(*this)) {}

RowSet RowSource::LiveRows() const { return rejects_->WithoutExcluded(RowSet::All(size())); }

std::size_t RowSource::PartOf(RowId row) const {
  return std::ranges::upper_bound(parts_, row, {}, &Part::first) - parts_.begin() - 1;
}

void RowSource::AddFile(std::string name, std::span<const std::int64_t> part_rows) {
  SourceFile file{.name = std::move(name), .first = size()};
  for (const std::int64_t rows : part_rows) {
    if (rows > 0) parts_.push_back({files_.size(), file.first + file.rows, rows});
    file.rows += rows;
  }
  files_.push_back(std::move(file));
}

}  // namespace lakekey::types
