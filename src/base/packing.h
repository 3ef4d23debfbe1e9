#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// Little-endian records for the files that lakekey keeps for itself.
namespace lakekey {

template <typename T>
T Load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
void Store(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

/// memcpy, without the call for the lengths that keys tend to have. Returns the end of the copy.
inline char* CopyBytes(std::string_view bytes, char* out) {
  const std::size_t size = bytes.size();
  if (size >= 8 && size <= 16) {
    std::memcpy(out, bytes.data(), 8);
    std::memcpy(out + size - 8, bytes.data() + size - 8, 8);
  } else if (size > 16 && size <= 48) {
    std::memcpy(out, bytes.data(), 16);
    std::memcpy(out + (size / 2) - 8, bytes.data() + (size / 2) - 8, 16);
    std::memcpy(out + size - 16, bytes.data() + size - 16, 16);
  } else if (size > 0) {
    std::memcpy(out, bytes.data(), size);
  }
  return out + size;
}

/// Equality, without the call for the lengths that keys tend to have.
inline bool SameBytes(std::string_view a, std::string_view b) {
  if (a.size() != b.size() || a.size() < 8 || a.size() > 16) return a == b;
  const auto differs = [&](std::size_t at) {
    return Load<std::uint64_t>(&a[at]) ^ Load<std::uint64_t>(&b[at]);
  };
  return (differs(0) | differs(a.size() - 8)) == 0;
}

/// As a.compare(b), without the call where the first eight bytes differ.
inline int CompareBytes(std::string_view a, std::string_view b) {
  if (a.size() >= 8 && b.size() >= 8) {
    const auto x = Load<std::uint64_t>(a.data());
    const auto y = Load<std::uint64_t>(b.data());
    if (x != y) return __builtin_bswap64(x) < __builtin_bswap64(y) ? -1 : 1;
  }
  return a.compare(b);
}

template <typename T>
void Pack(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

inline void PackText(std::string& out, std::string_view text) {
  Pack<std::uint64_t>(out, text.size());
  out += text;
}

/// Bytes that fail their checksum, or end too soon.
struct CorruptCache {};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(std::size_t count) {
    if (count > rest_.size()) throw CorruptCache();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }
  template <typename T>
  T Next() {
    return Load<T>(Bytes(sizeof(T)).data());
  }
  std::string_view Text() { return Bytes(Next<std::uint64_t>()); }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

inline constexpr std::size_t kChecksumBytes = 8;

/// Writes the checksum of `size` bytes just after them. `seed` ties them to their place.
void AppendChecksum(char* bytes, std::size_t size, std::uint64_t seed);
void AppendChecksum(std::string& bytes, std::uint64_t seed);
/// The bytes without their checksum. Throws CorruptCache.
std::string_view VerifyChecksum(std::string_view checked, std::uint64_t seed);

}  // namespace lakekey
