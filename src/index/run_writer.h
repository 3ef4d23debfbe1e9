#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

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
  /// Returns the size of the file.
  std::int64_t Write(const std::string& path, const RunLabel& label);

 private:
  const Context& context_;
  keys::Partitions partitions_;
};

}  // namespace lakekey::index
