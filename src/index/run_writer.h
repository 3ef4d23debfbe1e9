#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "index/run.h"
#include "keys/encoding.h"
#include "keys/partitions.h"

namespace lakekey::index {

/// Sorts entries within the memory limit, and writes them as a run.
class RunWriter {
 public:
  RunWriter(const Context& context, std::int64_t rows);

  /// `orders` is empty or as long as `keys`. Each worker may call this at once.
  void Add(std::size_t worker, const keys::EncodedRows& keys, const keys::EncodedRows& orders,
           std::span<const std::int64_t> rows);
  /// May be called once. Returns the size of the file.
  std::int64_t Write(const std::string& path, const RunLabel& label);

 private:
  const Context& context_;
  std::int64_t rows_;
  // A large run is held as several ranges of hashes. Each is freed once it is written, so the
  // system can use its memory for the pages of the file.
  int range_bits_;
  std::optional<Context> range_context_;  // With one range's share of the memory limit.
  std::vector<std::unique_ptr<keys::Partitions>> ranges_;
};

}  // namespace lakekey::index
