#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <tuple>
#include <vector>

#include "format/text/text_file.h"

namespace lakekey::format {

/// The cells of the few columns that a command reads alone, as it does its key and order, and then
/// reads again. It keeps what comes first, until it is full. Threads may share it.
class CellCache {
 public:
  explicit CellCache(std::int64_t max_bytes) : room_bytes_(max_bytes) {}

  /// TextFile::Read, which it spares if it has all of those cells. `part` tells the parts apart.
  void Read(const TextFile& file, const TextPart& bytes, std::size_t part,
            std::span<const CellRequest> requests, const CellVisitor& visit);

 private:
  using Key = std::tuple<std::size_t, std::size_t, bool, bool, bool>;
  using Batches = std::vector<ArrayPtr>;

  static Key KeyOf(std::size_t part, const CellRequest& request) {
    return {part, request.column, request.verbatim, request.as_json, request.presence};
  }
  /// Empty unless it has every column, and in batches of the same lengths.
  std::vector<const Batches*> Find(std::size_t part, std::span<const CellRequest> requests);

  std::mutex mutex_;
  std::map<Key, Batches> columns_;  // An entry never changes.
  std::int64_t room_bytes_;
};

}  // namespace lakekey::format
