#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "base/packing.h"
#include "format/avro/schema.h"
#include "lakekey/error.h"

namespace lakekey::format::avro {

/// How deep the values of a recursive type may nest.
inline constexpr int kMaxValueDepth = 1000;

/// Bytes or a schema that are not valid Avro, or that pass a limit. The message names no place,
/// which callers catch it to add.
class DecodeError : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void ThrowMalformed(std::string_view problem);
[[noreturn]] void ThrowOverLimit(std::string_view problem);

/// Reads Avro's binary encoding from bytes that it borrows. Every read checks its bounds, and
/// throws DecodeError.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes)
      : begin_(bytes.data()), at_(begin_), end_(begin_ + bytes.size()) {}

  std::int64_t position() const { return at_ - begin_; }
  std::int64_t remaining() const { return end_ - at_; }
  /// The weight of the items and recursions that have been read.
  std::int64_t expansion() const { return expansion_; }

  std::int64_t Long() {
    const bool is_short = at_ != end_ && static_cast<unsigned char>(*at_) < 0x80;
    const std::uint64_t zigzag = is_short ? static_cast<unsigned char>(*at_++) : LongVarint();
    return static_cast<std::int64_t>((zigzag >> 1U) ^ (0 - (zigzag & 1U)));
  }
  template <typename Integer = std::int32_t>
  Integer Int() {
    const std::int64_t value = Long();
    if (!std::in_range<Integer>(value)) ThrowMalformed("an int is out of range");
    return static_cast<Integer>(value);
  }
  bool Boolean() {
    const char byte = Fixed(1).front();
    if (byte != 0 && byte != 1) ThrowMalformed("a boolean is neither 0 nor 1");
    return byte == 1;
  }
  /// A float, a double or a part of a duration.
  template <typename Value>
  Value LittleEndian() {
    return Load<Value>(Fixed(sizeof(Value)).data());
  }
  std::string_view Fixed(std::int64_t size) {
    if (size < 0 || size > remaining()) ThrowMalformed("a value runs past the end");
    return {std::exchange(at_, at_ + size), static_cast<std::size_t>(size)};
  }
  std::string_view Bytes() { return Fixed(Long()); }
  /// The value of a fixed, or of bytes.
  std::string_view Bytes(const Node& node) {
    return node.type == Type::kFixed ? Fixed(node.size) : Bytes();
  }
  /// Bytes that must be UTF-8.
  std::string_view String();
  /// Ticks that must lie within a day.
  std::int64_t TimeOfDay(const Node& node);

  const std::string& Symbol(const Node& node) { return node.symbols[Index(node.symbols.size())]; }
  /// The place among a union's fields of the branch that follows, or kNullBranch.
  int Branch(const Node& node) { return node.branches[Index(node.branches.size())]; }

  /// Calls read() for each item of an array or entry of a map, of which `weight` is the weight.
  void ForEachItem(std::int64_t weight, const auto& read) {
    while (const std::int64_t count = Long()) {
      // A negative count is followed by the block's size in bytes.
      if (count < 0) Long();
      for (std::int64_t left = count; left != 0; left += count < 0 ? 1 : -1) {
        Expand(weight);
        read();
      }
    }
  }
  /// Calls read(record) for the record that a recursion stands for.
  void Recurse(const Node& node, const auto& read) {
    Expand(node.target->weight);
    depth_ += node.target->depth;
    if (depth_ > kMaxValueDepth) ThrowOverLimit("a value nests too deep");
    read(*node.target);
    depth_ -= node.target->depth;
  }
  /// Counts bytes of output that take no bytes of input, such as an array of a billion nulls has,
  /// and throws once they are out of all proportion.
  void Expand(std::int64_t weight) {
    constexpr std::int64_t kFreeBytes = 1 << 20;
    constexpr std::int64_t kMaxRatio = 1024;
    expansion_ += weight;
    if (expansion_ > kFreeBytes + (kMaxRatio * position()))
      ThrowOverLimit("its values expand to over 1,024 times their size");
  }

  void Skip(const Node& node);
  /// Throws if any bytes are left, which shows that the schema is not the writer's.
  void RequireEnd() const;

 private:
  std::uint64_t LongVarint();
  std::size_t Index(std::size_t count) {
    const auto index = static_cast<std::size_t>(Long());
    if (index >= count) ThrowMalformed("a union or an enum has no such member");
    return index;
  }

  const char* begin_;
  const char* at_;
  const char* end_;
  std::int64_t expansion_ = 0;
  int depth_ = 0;
};

}  // namespace lakekey::format::avro
