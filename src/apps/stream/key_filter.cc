#include "apps/stream/key_filter.h"

#include "apps/stream/key_store.h"
#include "keys/hash.h"

namespace lakekey::stream {
namespace {

std::uint64_t FilterBitsOf(std::string_view key) {
  constexpr int kBitsPerKey = 5;
  std::uint64_t hash = keys::HashBytes(key);
  std::uint64_t bits = 0;
  for (int i = 0; i < kBitsPerKey; ++i, hash >>= 6) bits |= std::uint64_t{1} << (hash & 63);
  return bits;
}

}  // namespace

std::uint64_t& KeyFilter::WordOf(std::string_view key) const {
  return memory_.data<std::uint64_t>()[(KeyStore::HashOf(key) * words_) >> 32];
}

void KeyFilter::Add(std::string_view key) {
  std::uint64_t& word = WordOf(key);
  const std::uint64_t before = word;
  word |= FilterBitsOf(key);
  if (word != before) ++keys_;
}

bool KeyFilter::MayContain(std::string_view key) const {
  return (FilterBitsOf(key) & ~WordOf(key)) == 0;
}

}  // namespace lakekey::stream
