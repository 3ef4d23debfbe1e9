#include "base/allocator.h"

#include <arrow/memory_pool.h>
#include <malloc.h>

namespace lakekey {

void ReleaseFreedMemory() {
  arrow::default_memory_pool()->ReleaseUnused();
  malloc_trim(0);
}

}  // namespace lakekey
