// A second table format and a catalog for it, which share nothing with Delta: the metadata is in
// memory, version ids are random, columns are found by field id, and commits go through a server.

#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "table/snapshot.h"

namespace lakekey::test {

/// The server of one table.
struct MemoryServer {
  enum class Fault : std::uint8_t { kNone, kRefuse, kLoseReply, kLoseRequest };

  std::string folder;  ///< Of the data files.
  table::SnapshotPtr head;
  /// These two strike the next commit: the rival runs first, and then the fault happens.
  std::function<void()> rival;
  Fault fault = Fault::kNone;
};

/// The server of a name such as mem://main.shop.orders.
MemoryServer& ServerOf(const std::string& name);

}  // namespace lakekey::test
