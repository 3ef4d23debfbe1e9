#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

#include "base/error.h"

namespace lakekey::serve {

/// Objects of zero bytes that all processes share which are forked from now on. A page takes memory
/// only once it is used.
template <typename T>
std::shared_ptr<T> MapShared(std::size_t count) {
  const std::size_t bytes = count * sizeof(T);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) ThrowErrno("map", "shared memory");
  return {static_cast<T*>(memory), [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace lakekey::serve
