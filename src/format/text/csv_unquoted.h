#pragma once

#include <cstddef>
#include <cstdint>

namespace lakekey::format {

/// The separators that a CsvSplitter has found, up to some block.
struct CsvSeparators {
  std::uint32_t* ends;
  std::uint32_t* last_fields;
  std::size_t fields = 0;
  std::size_t records = 0;
  std::uint64_t after_cr = 0;  ///< 1 if the last byte was a CR.
};

/// Whether the processor can run SplitUnquotedBlocks.
bool HasWideVectors();

/// Adds the separators of the whole blocks from `at` to `end`, with AVX2, and returns where it
/// stopped: there, or at a block with a quote. Each array needs room for one entry for each byte.
std::size_t SplitUnquotedBlocks(const char* text, std::size_t at, std::size_t end, char delimiter,
                                char quote, CsvSeparators& found);

}  // namespace lakekey::format
