#pragma once

#include <cstdint>
#include <exception>
#include <future>
#include <list>
#include <memory>
#include <mutex>

#include "storage/storage.h"

namespace lakekey::storage {

/// Lets threads write many small objects without waiting for each to arrive. Its destructor waits
/// for them, and reports nothing.
class WriteBehind {
 public:
  /// A file whose Close may return before it is written.
  std::unique_ptr<OutputFile> Wrap(std::unique_ptr<OutputFile> file);
  /// Waits for every file that was closed, and throws if any has ever failed.
  void Wait();

 private:
  class File;
  struct Closing {
    std::int64_t bytes;
    std::future<void> done;
  };

  void Close(const std::shared_ptr<OutputFile>& file);
  void Collect(bool waits);

  std::mutex mutex_;
  std::list<Closing> closing_;
  std::int64_t bytes_ = 0;
  std::exception_ptr failure_;
};

}  // namespace lakekey::storage
