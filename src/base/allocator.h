#pragma once

namespace lakekey {

/// Gives freed memory back to the system. The allocators would keep it, and a step that maps its
/// own memory cannot use it.
void ReleaseFreedMemory();

}  // namespace lakekey
