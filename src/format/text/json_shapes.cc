#include "format/text/json_shapes.h"

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "format/text/plain_text.h"

namespace lakekey::format {
namespace {

namespace simd = hwy::HWY_NAMESPACE;

constexpr std::size_t kLanes = 16;
// A value is scanned only if this much of the text is left, so short ones need no other bound.
constexpr std::ptrdiff_t kValueMargin = 64;
constexpr simd::FixedTag<std::int8_t, kLanes> kByteTag;

auto LoadBytes(const char* at) {
  return simd::LoadU(kByteTag, reinterpret_cast<const std::int8_t*>(at));
}

template <typename Mask>
std::size_t LanesBeforeFirst(Mask mask) {
  return std::countr_zero(simd::BitsFromMask(kByteTag, mask) | (std::uint64_t{1} << kLanes));
}

std::uint64_t DigitsAt(const char* at) {
  const auto bytes = LoadBytes(at);
  return simd::BitsFromMask(kByteTag, simd::And(simd::Gt(bytes, simd::Set(kByteTag, '0' - 1)),
                                                simd::Lt(bytes, simd::Set(kByteTag, '9' + 1))));
}

// These return the end of a valid value, or null. What follows it is checked by the next match.
[[gnu::always_inline]] inline const char* SkipJsonNumber(const char* at) {
  const std::uint64_t others = ~(DigitsAt(at) | (DigitsAt(at + kLanes) << kLanes));
  const auto digits_end = [others](std::size_t from) {
    return from + std::countr_zero(others >> from);
  };
  const std::size_t whole = *at == '-' ? 1 : 0;
  std::size_t end = std::countr_zero(others & ~whole);
  if (end == whole || (end > whole + 1 && at[whole] == '0')) return nullptr;
  if (at[end] == '.') {
    const std::size_t fraction = end + 1;
    end = digits_end(fraction);
    if (end == fraction) return nullptr;
  }
  if (at[end] == 'e' || at[end] == 'E') [[unlikely]] {
    const std::size_t exponent = end + (at[end + 1] == '-' || at[end + 1] == '+' ? 2 : 1);
    end = digits_end(exponent);
    if (end == exponent || end > exponent + 3) return nullptr;
  }
  return end < 2 * kLanes ? at + end : nullptr;
}

// Surrogates are left to the parser, which checks that they come in pairs.
const char* SkipJsonEscape(const char* at) {
  if (std::string_view(R"("\/bfnrt)").find(at[1]) != std::string_view::npos) return at + 2;
  unsigned code = 0;
  if (at[1] != 'u' || std::from_chars(at + 2, at + 6, code, 16).ptr != at + 6) return nullptr;
  return code >= 0xD800 && code <= 0xDFFF ? nullptr : at + 6;
}

const char* SkipJsonString(const char* begin, const char* end) {
  bool is_ascii = true;
  for (const char* at = begin + 1; end - at >= std::ptrdiff_t{2 * kLanes};) {
    const auto bytes = LoadBytes(at);
    // Bytes beyond ASCII are negative. One is enough to know that the string must be validated.
    auto unusual = simd::Lt(bytes, simd::Set(kByteTag, ' '));
    if (!is_ascii) unusual = simd::And(unusual, simd::Gt(bytes, simd::Set(kByteTag, -1)));
    const std::size_t plain =
        LanesBeforeFirst(simd::Or(unusual, simd::Or(simd::Eq(bytes, simd::Set(kByteTag, '"')),
                                                    simd::Eq(bytes, simd::Set(kByteTag, '\\')))));
    if (plain == kLanes) {
      at += kLanes;
      continue;
    }
    at += plain;
    if (*at == '"') [[likely]] {
      const std::string_view text(begin, at);
      return is_ascii || types::ValidUtf8Prefix(text) == text.size() ? at + 1 : nullptr;
    }
    if (*at == '\\') {
      at = SkipJsonEscape(at);
      if (at == nullptr) return nullptr;
    } else if (static_cast<std::int8_t>(*at) < 0) {
      is_ascii = false;
    } else {
      return nullptr;
    }
  }
  return nullptr;
}

const char* SkipJsonScalar(const char* at, const char* end) {
  if (*at == '"') return SkipJsonString(at, end);
  if (*at <= '9') return SkipJsonNumber(at);
  if (std::memcmp(at, "null", 4) == 0 || std::memcmp(at, "true", 4) == 0) return at + 4;
  return std::memcmp(at, "false", 5) == 0 ? at + 5 : nullptr;
}

}  // namespace

std::uint32_t JsonShapes::Child(std::uint32_t parent, std::string_view text, std::size_t column,
                                Then then) {
  // Keys that are data make ever more shapes, and a search among them would not pay.
  constexpr std::size_t kMaxNodes = 4096;
  constexpr int kMaxChildren = 12;
  constexpr std::size_t kMaxTextBytes = 256;
  std::uint32_t last = 0;
  int children = 0;
  for (std::uint32_t at = nodes_[parent].child; at != 0; at = nodes_[at].sibling, ++children) {
    if (std::string_view(nodes_[at].text.data(), nodes_[at].size) == text) return at;
    last = at;
  }
  if (nodes_.size() == kMaxNodes || children == kMaxChildren || text.size() > kMaxTextBytes)
    return 0;
  const auto added = static_cast<std::uint32_t>(nodes_.size());
  (last == 0 ? nodes_[parent].child : nodes_[last].sibling) = added;
  nodes_.push_back({.text = std::string(text).append(kLanes, '\0'),
                    .size = static_cast<std::uint32_t>(text.size()),
                    .column = static_cast<std::uint32_t>(column),
                    .then = then});
  return added;
}

void JsonShapes::Learn(std::string_view line, std::span<const types::JsonReader::Member> members,
                       std::span<const std::size_t> columns, bool skips_rest) {
  const auto is_nested = [](const auto& member) {
    return member.json.starts_with('{') || member.json.starts_with('[');
  };
  if (!line.ends_with('\n') || std::ranges::any_of(members.first(columns.size()), is_nested))
    return;
  values_.resize(std::max(values_.size(), columns.size()));
  std::uint32_t node = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::size_t key_end = line.find('"', line.find('"') + 1);
    const std::string_view before = line.substr(0, line.find_first_not_of(": \t", key_end + 1));
    if (before.find('\\') != std::string_view::npos ||
        !line.substr(before.size()).starts_with(members[i].json))
      return;
    const bool is_last = skips_rest && i + 1 == columns.size();
    node = Child(node, before, columns[i], is_last ? Then::kLastValue : Then::kValue);
    if (node == 0 || is_last) return;
    line.remove_prefix(before.size() + members[i].json.size());
  }
  if (!skips_rest) Child(node, line, 0, Then::kEnd);
}

std::size_t JsonShapes::Match(std::string_view text) {
  const char* at = text.data();
  const char* const end = at + text.size();
  const Node* const nodes = nodes_.data();
  Value* value = values_.data();
  for (std::uint32_t next = nodes->child; next != 0;) {
    const Node& node = nodes[next];
    if (end - at < node.size + kValueMargin) return 0;
    const bool is_equal =
        node.size <= kLanes
            ? LanesBeforeFirst(simd::Ne(LoadBytes(at), LoadBytes(node.text.data()))) >= node.size
            : std::memcmp(at, node.text.data(), node.size) == 0;
    if (!is_equal) {
      next = node.sibling;
      continue;
    }
    at += node.size;
    if (node.then != Then::kEnd) {
      const char* const after = SkipJsonScalar(at, end);
      if (after == nullptr) return 0;
      *value++ = {node.column, {at, after}};
      at = after;
      next = node.child;
      if (node.then == Then::kValue) continue;
      const std::string_view rest(at, end);
      const std::size_t line_break = FindLineBreak(rest);
      // An LF may follow a last CR in the next window.
      if (line_break + 1 >= rest.size()) return 0;
      at += SkipLineBreak(rest, line_break);
    }
    value_count_ = value - values_.data();
    return at - text.data();
  }
  return 0;
}

}  // namespace lakekey::format
