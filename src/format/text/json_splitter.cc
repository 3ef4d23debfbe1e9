#include "format/text/json_splitter.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/error.h"
#include "format/text/byte_masks.h"
#include "types/text/strings.h"

namespace lakekey::format {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";

TextError BadJsonAt(const Window& window, std::size_t at, std::string_view why) {
  return {window.offset + static_cast<std::int64_t>(at), ErrorKind::kBadInput,
          Str("bad JSON: {}", why), kJsonHint};
}

// A wrong encoding explains more than the syntax error that it causes.
void RequireUtf8Line(const Window& window, std::size_t at) {
  const std::size_t end = at + FindLineBreak(window.text.substr(at));
  if (end < window.text.size() || window.is_last) window.RequireUtf8(end);
}

// The next token's place, or nothing if the window may end before it or inside it.
std::optional<std::size_t> NextToken(const Window& window, std::size_t at) {
  at = SkipJsonSpace(window.text, at);
  if (at + kByteOrderMark.size() > window.text.size() && !window.is_last) return std::nullopt;
  return at;
}

// NextToken inside an array, which must not end with the file.
std::optional<std::size_t> NextInArray(const Window& window, std::size_t at) {
  const auto next = NextToken(window, at);
  if (next == window.text.size())
    throw BadJsonAt(window, at, "the file ends before its array is closed");
  return next;
}

// The first element of the arrays from `at` on, or the end of the file.
std::optional<std::size_t> FirstElement(const Window& window, std::size_t at) {
  while (true) {
    auto next = NextToken(window, at);
    if (!next || *next == window.text.size()) return next;
    if (window.text[*next] != '[') throw BadJsonAt(window, *next, "more follows the array");
    next = NextInArray(window, *next + 1);
    if (!next || window.text[*next] != ']') return next;
    at = *next + 1;
  }
}

std::optional<std::size_t> NextElement(const Window& window, std::size_t at) {
  const auto next = NextInArray(window, at);
  if (!next) return next;
  if (window.text[*next] == ',') return NextInArray(window, *next + 1);
  if (window.text[*next] == ']') return FirstElement(window, *next + 1);
  throw BadJsonAt(window, *next, "a comma or the array's closing bracket is missing");
}

}  // namespace

ObjectEnd FindObjectEnd(std::string_view text) {
  ObjectEnd end{.size = text.size()};
  std::size_t depth = 0;
  std::size_t escaped = std::string_view::npos;
  bool in_string = false;
  // Returns whether the object goes on after this byte.
  const auto take = [&](std::size_t at) {
    const char c = text[at];
    if (in_string && (c == '\n' || c == '\r' || c == '\t')) {
      end = {ObjectEnd::Kind::kBroken, at};
    } else if (in_string) {
      if (at == escaped) return true;
      if (c == '\\') escaped = at + 1;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' && depth++ > 0) {
      const char before = text[text.find_last_not_of(kJsonSpace, at - 1)];
      if (before != ':' && before != ',' && before != '[') end = {ObjectEnd::Kind::kBroken, at};
    } else if (c == '}' && --depth == 0) {
      end = {ObjectEnd::Kind::kClosed, at + 1};
    }
    return end.kind == ObjectEnd::Kind::kNotReached;
  };
  ForEachBlock(text, [&](const char* block, std::size_t at) {
    for (std::uint64_t marks = MaskOf(block, '"', '\\', '{', '}', '\n', '\r', '\t'); marks != 0;
         marks &= marks - 1) {
      if (!take(at + std::countr_zero(marks))) return false;
    }
    return true;
  });
  return end;
}

bool IsPrettyPrinted(std::string_view object) {
  const std::size_t next = object.find_first_not_of(" \t", 1);
  return object.starts_with('{') && next != std::string_view::npos &&
         (object[next] == '\n' || object[next] == '\r');
}

std::size_t SkipJsonSpace(std::string_view text, std::size_t at) {
  while (true) {
    at = std::min(text.find_first_not_of(kJsonSpace, at), text.size());
    if (!text.substr(at).starts_with(kByteOrderMark)) return at;
    at += kByteOrderMark.size();
  }
}

std::size_t SkipArrayStart(const Window& window) { return FirstElement(window, 0).value_or(0); }

std::size_t ForEachObject(const Window& window, bool is_array,
                          const std::function<void(std::string_view, std::int64_t)>& visit) {
  std::size_t at = is_array ? 0 : NextToken(window, 0).value_or(0);
  while (at < std::min(window.stop, window.text.size())) {
    const std::string_view rest = window.text.substr(at);
    const std::int64_t offset = window.offset + static_cast<std::int64_t>(at);
    if (!rest.starts_with('{')) {
      if (!NextToken(window, at)) break;
      RequireUtf8Line(window, at);
      throw NotAnObject(rest, offset);
    }
    const ObjectEnd end = FindObjectEnd(rest);
    if (end.kind == ObjectEnd::Kind::kNotReached && !window.is_last) break;
    if (end.kind != ObjectEnd::Kind::kClosed) {
      RequireUtf8Line(window, at);
      const bool is_broken = end.kind == ObjectEnd::Kind::kBroken;
      throw BadJsonAt(window, is_broken && IsPrettyPrinted(rest) ? at + end.size : at,
                      is_broken && rest[end.size] != '{'
                          ? "a string is not closed, or holds a control character"
                          : "an object is not closed, or a comma is missing");
    }
    const auto next =
        is_array ? NextElement(window, at + end.size) : NextToken(window, at + end.size);
    if (!next) break;
    visit(rest.substr(0, end.size), offset);
    at = *next;
  }
  return at;
}

TextError NotAnObject(std::string_view text, std::int64_t offset) {
  const std::string_view line = text.substr(0, FindLineBreak(text));
  return {offset, ErrorKind::kBadInput,
          Str("bad JSON: {} is not an object", types::QuoteValue(line)), kJsonHint};
}

}  // namespace lakekey::format
