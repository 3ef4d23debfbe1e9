#include "base/packing.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace lakekey {

void AppendChecksum(char* bytes, std::size_t size, std::uint64_t seed) {
  Store<std::uint64_t>(bytes + size, XXH3_64bits(bytes, size) ^ seed);
}

void AppendChecksum(std::string& bytes, std::uint64_t seed) {
  bytes.resize(bytes.size() + kChecksumBytes);
  AppendChecksum(bytes.data(), bytes.size() - kChecksumBytes, seed);
}

std::string_view VerifyChecksum(std::string_view checked, std::uint64_t seed) {
  if (checked.size() < kChecksumBytes) throw CorruptCache();
  const std::size_t size = checked.size() - kChecksumBytes;
  if (Load<std::uint64_t>(checked.data() + size) != (XXH3_64bits(checked.data(), size) ^ seed)) {
    throw CorruptCache();
  }
  return checked.substr(0, size);
}

}  // namespace lakekey
