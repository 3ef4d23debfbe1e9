#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/packing.h"

// The bytes of a run, which docs/key-index.md describes. Its reader and its writer share these.
namespace lakekey::index::layout {

/// Followed by the key's bytes and then the order's.
struct Header {
  std::uint32_t row;  ///< In the run's files, laid end to end.
  std::uint32_t key_size;
  std::uint32_t order_size;
};

inline std::size_t SizeOf(const Header& header) {
  return sizeof(Header) + std::size_t{header.key_size} + header.order_size;
}

struct Segment {
  std::uint32_t prefix;  ///< The top bits of its keys' hashes. Several segments may share them.
  std::uint32_t head_bytes;
  std::uint64_t offset;
};

inline constexpr int kBlockBits = 6;
inline constexpr std::size_t kBlocks = 1 << kBlockBits;

/// The segment's prefix, and below it the block's number.
inline std::uint64_t BlockOf(std::uint64_t hash, int segment_bits) {
  return hash >> (64 - kBlockBits - segment_bits);
}

/// What checksums are seeded with. The head counts as the block after the last.
inline std::uint64_t Seed(std::uint64_t run, std::uint32_t prefix, std::size_t block) {
  return run + (std::uint64_t{prefix} << (kBlockBits + 1)) + block;
}

/// A key sets four bits in one word of its segment's Bloom filter.
inline std::size_t FilterWord(std::uint64_t hash, std::size_t words) {
  return ((hash >> 24) & 0xffff) * words >> 16;
}
inline std::uint64_t FilterBits(std::uint64_t hash) {
  return (1ULL << (hash & 63)) | (1ULL << ((hash >> 6) & 63)) | (1ULL << ((hash >> 12) & 63)) |
         (1ULL << ((hash >> 18) & 63));
}

/// Copies run this far past the end of what they read and write.
inline constexpr std::size_t kSlack = 8;

/// The leading bytes that all entries of a segment have in common, such as sizes, the dashes of a
/// UUID and the high bytes of a time. They are stored once.
class CommonBytes {
 public:
  static constexpr std::size_t kMaxBytes = 128;

  /// `varies` has a byte for each of `sample`, which is zero if that one is common.
  CommonBytes(std::string_view sample, std::string_view varies) : size_(sample.size()) {
    std::memcpy(sample_.data(), sample.data(), size_);
    for (std::size_t i = 0; i < size_; ++i) {
      if (varies[i] == 0) continue;
      if (spans_.empty() || spans_.back().at + spans_.back().size < i ||
          spans_.back().size == kSlack) {
        spans_.push_back({i, 0});
      }
      ++spans_.back().size;
      ++kept_;
    }
  }

  std::size_t size() const { return size_; }
  /// The bytes saved on each entry.
  std::size_t saved() const { return size_ - kept_; }

  char* Squeeze(const char* entry, std::size_t size, char* out) const {
    for (const Span& span : spans_) {
      std::memcpy(out, entry + span.at, kSlack);
      out += span.size;
    }
    if (size > size_) std::memcpy(out, entry + size_, size - size_);
    return out + size - size_;
  }

  /// Restores the next entry of a block into `entry`, and takes it off the block.
  Header Expand(std::string_view& block, std::string& entry) const {
    if (block.size() < kept_) throw CorruptCache();
    char* out = entry.data();
    const char* in = block.data();
    for (const Span& span : spans_) {
      std::memcpy(out + span.at, in, kSlack);
      std::memcpy(out + span.at + span.size, &sample_[span.at + span.size], kSlack);
      in += span.size;
    }
    const auto header = Load<Header>(out);
    const std::size_t rest = SizeOf(header) - size_;
    if (rest > block.size() - kept_) throw CorruptCache();
    if (rest > 0) {
      if (entry.size() < SizeOf(header)) entry.resize(SizeOf(header));
      std::memcpy(entry.data() + size_, in, rest);
    }
    block.remove_prefix(kept_ + rest);
    return header;
  }

  /// Readies a buffer for Expand, which rewrites only the bytes near those that vary.
  void Prime(std::string& entry) const { entry.assign(sample_.data(), sample_.size()); }

 private:
  struct Span {
    std::size_t at;
    std::size_t size;
  };

  std::array<char, kMaxBytes + kSlack> sample_ = {};
  std::size_t size_;
  std::size_t kept_ = 0;
  std::vector<Span> spans_;
};

}  // namespace lakekey::index::layout
