#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// Parquet's hybrid of run-length encoding (RLE) and bit-packing, for levels and dictionary indices.
// Readers throw ParquetException.
namespace lakekey::format {

[[noreturn]] void ThrowTruncatedPage();

std::uint32_t TakeVarint(std::string_view& bytes);

/// `bytes` has kPagePadding.
void DecodeHybrid(std::string_view bytes, int bit_width, std::span<std::uint32_t> values);
/// Whether the first `count` values, of one bit each, are one run of ones.
bool IsRunOfOnes(std::string_view bytes, std::size_t count);

void EncodeHybrid(std::span<const std::uint32_t> values, int bit_width, std::string& out);
void EncodeRun(std::uint32_t value, std::size_t count, int bit_width, std::string& out);

}  // namespace lakekey::format
