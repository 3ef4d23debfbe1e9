#include "table/data_file.h"

#include <algorithm>
#include <tuple>

#include "format/parquet/reader.h"

namespace lakekey::table {

std::vector<std::string> DataFile::Paths(const std::string& table) const {
  std::vector<std::string> paths = DeleteFiles(table);
  paths.insert(paths.begin(), Locate(table));
  return paths;
}

std::int64_t DataFile::CountRows(const std::string& table) const {
  const auto recorded = RecordedRows();
  return recorded ? *recorded : format::ParquetReader(Locate(table)).rows();
}

RowBitmap DataFile::ReadLiveRows(const std::string& table, std::int64_t rows) const {
  return RowBitmap::Range(0, rows).Without(ReadDeletedRows(table, rows));
}

bool InInputOrder(const FilePtr& a, const FilePtr& b) {
  return std::tie(a->modified_ms, a->path) < std::tie(b->modified_ms, b->path);
}

std::vector<FilePtr> Sorted(std::vector<FilePtr> files) {
  std::ranges::sort(files, InInputOrder);
  return files;
}

std::int64_t TotalSize(std::span<const FilePtr> files) {
  std::int64_t bytes = 0;
  for (const FilePtr& file : files) bytes += file->size;
  return bytes;
}

}  // namespace lakekey::table
