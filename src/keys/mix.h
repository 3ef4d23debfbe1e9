#pragma once

#include <cstddef>
#include <cstdint>

namespace lakekey::keys {

/// Mixes each word into its hash, with the widest SIMD instructions that the processor has.
void MixInto(const std::uint64_t* words, std::uint64_t* hashes, std::size_t count);

}  // namespace lakekey::keys
