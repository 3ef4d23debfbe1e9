#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "storage/storage.h"

namespace lakekey::storage {

class Descriptor;

/// New files that need not be durable until all of them are written. A disk then works on them at
/// once, and each folder is synced once. Thread-safe.
class SyncGroup {
 public:
  /// As Storage::Create. The file is durable after its Close and a later Sync.
  std::unique_ptr<OutputFile> Create(const std::string& path);
  /// Once it has failed, it always does: a second fsync would succeed without the lost bytes.
  void Sync();

 private:
  class File;

  void Add(std::shared_ptr<Descriptor> file);
  void SyncHeld();

  std::mutex mutex_;
  std::vector<std::shared_ptr<Descriptor>> files_;  // A new descriptor could miss a write error.
  std::set<std::string> folders_;
  std::exception_ptr failure_;
};

}  // namespace lakekey::storage
