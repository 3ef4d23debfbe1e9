#include "format/text/cell_cache.h"

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>

#include <algorithm>
#include <utility>

#include "base/ranges.h"

namespace lakekey::format {
namespace {

std::int64_t BytesHeldBy(const arrow::Array& cells) {
  constexpr std::int64_t kArrayBytes = 1024;
  std::int64_t bytes = kArrayBytes;
  for (const auto& buffer : cells.data()->buffers) bytes += buffer ? buffer->capacity() : 0;
  return bytes;
}

}  // namespace

std::vector<const CellCache::Batches*> CellCache::Find(std::size_t part,
                                                       std::span<const CellRequest> requests) {
  const auto length = [](const ArrayPtr& cells) { return cells->length(); };
  const std::scoped_lock lock(mutex_);
  std::vector<const Batches*> found;
  for (const CellRequest& request : requests) {
    const auto column = columns_.find(KeyOf(part, request));
    if (column == columns_.end()) return {};
    found.push_back(&column->second);
    if (!std::ranges::equal(*found.front(), *found.back(), {}, length, length)) return {};
  }
  return found;
}

void CellCache::Read(const TextFile& file, const TextPart& bytes, std::size_t part,
                     std::span<const CellRequest> requests, const CellVisitor& visit) {
  if (const auto found = Find(part, requests); !found.empty()) {
    for (std::size_t i = 0; i < found.front()->size(); ++i) {
      visit(Map(found, [i](const Batches* column) { return (*column)[i]; }),
            (*found.front())[i]->length());
    }
    return;
  }
  std::unique_lock lock(mutex_);
  // The part's own size stands for that of its cells until they are known.
  const std::int64_t reserved = bytes.end - bytes.begin;
  if (2 * requests.size() > file.columns().size() || reserved > room_bytes_) {
    lock.unlock();
    return file.Read(bytes, requests, visit);
  }
  room_bytes_ -= reserved;
  lock.unlock();
  std::vector<Batches> columns(requests.size());
  file.Read(bytes, requests, [&](std::vector<ArrayPtr> cells, std::int64_t rows) {
    for (std::size_t i = 0; i < cells.size(); ++i) columns[i].push_back(cells[i]);
    visit(std::move(cells), rows);
  });
  lock.lock();
  room_bytes_ += reserved;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    std::int64_t held = 0;
    for (const ArrayPtr& cells : columns[i]) held += BytesHeldBy(*cells);
    if (held <= room_bytes_ &&
        columns_.try_emplace(KeyOf(part, requests[i]), std::move(columns[i])).second)
      room_bytes_ -= held;
  }
}

}  // namespace lakekey::format
