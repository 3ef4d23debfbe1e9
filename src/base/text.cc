#include "base/text.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "base/error.h"

namespace lakekey {
namespace {

bool IsQuote(char c) { return c == '"' || c == '\'' || c == '`'; }

std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (from == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

bool EqualsIgnoreCase(std::string_view a, std::string_view b) {
  return a.size() == b.size() && Lower(a) == Lower(b);
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t begin = text.find_first_not_of(kSpace);
  if (begin == std::string_view::npos) return {};
  return text.substr(begin, text.find_last_not_of(kSpace) - begin + 1);
}

std::string Join(std::span<const std::string> items, std::string_view separator) {
  std::string joined;
  for (const std::string& item : items) {
    if (&item != items.data()) joined += separator;
    joined += item;
  }
  return joined;
}

std::string ReplaceAll(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::vector<std::string> SplitList(std::string_view list) {
  std::vector<std::string> items;
  if (Trim(list).empty()) return items;
  std::size_t begin = 0;
  int depth = 0;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const char c = list[i];
    if (IsQuote(c)) {
      const std::size_t close = list.find(c, i + 1);
      if (close != std::string_view::npos) i = close;
    } else if (c == '(' || c == '[' || c == '{') {
      ++depth;
    } else if (c == ')' || c == ']' || c == '}') {
      --depth;
    } else if (c == ',' && depth <= 0) {
      items.emplace_back(Trim(list.substr(begin, i - begin)));
      begin = i + 1;
    }
  }
  items.emplace_back(Trim(list.substr(begin)));
  return items;
}

std::vector<std::string> SplitName(std::string_view name, std::string_view quotes) {
  const auto is_quote = [&](char c) { return quotes.find(c) != std::string_view::npos; };
  std::vector<std::string> parts(1);
  char open = 0;
  for (const char c : name) {
    if (open == 0 ? is_quote(c) : c == open) open = open == 0 ? c : 0;
    if (c == '.' && open == 0) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  for (std::string& part : parts) {
    part = std::string(Trim(part));
    if (!part.empty() && is_quote(part[0])) part = Unquote(part);
  }
  return parts;
}

std::string Unquote(std::string_view text) {
  if (text.size() < 2 || !IsQuote(text.front()) || text.back() != text.front()) {
    return std::string(text);
  }
  std::string inner;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    // A lone quote inside means that the outer two are not a pair, as in "a" || "b".
    if (text[i] == text.front() && (++i + 1 == text.size() || text[i] != text.front())) {
      return std::string(text);
    }
    inner += text[i];
  }
  return inner;
}

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string ShellWord(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,/=:+@%";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(text);
  }
  return "'" + ReplaceAll(std::string(text), "'", "'\\''") + "'";
}

std::string Printable(std::string_view text, std::string_view kept) {
  std::string safe;
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (byte(i) == 0xc2 && i + 1 < text.size() && byte(i + 1) >= 0x80 && byte(i + 1) < 0xa0) {
      safe += Str("\\u{:04x}", byte(++i));
    } else if ((byte(i) < 0x20 || byte(i) == 0x7f) && kept.find(text[i]) == std::string::npos) {
      safe += Str("\\u{:04x}", byte(i));
    } else {
      safe += text[i];
    }
  }
  return safe;
}

std::optional<std::size_t> FindName(std::span<const std::string> names, std::string_view name) {
  if (const auto exact = std::ranges::find(names, name); exact != names.end()) {
    return exact - names.begin();
  }
  const auto alike = [&](const std::string& other) { return EqualsIgnoreCase(other, name); };
  if (std::ranges::count_if(names, alike) != 1) return std::nullopt;
  return std::ranges::find_if(names, alike) - names.begin();
}

std::optional<std::string> NearestName(std::span<const std::string> names, std::string_view name) {
  std::optional<std::string> nearest;
  std::size_t least = std::min(name.size(), (name.size() / 3) + 2);
  for (const std::string& other : names) {
    const std::size_t distance = EditDistance(Lower(other), Lower(name));
    if (distance < least) {
      least = distance;
      nearest = other;
    }
  }
  return nearest;
}

bool HasNames(std::span<const std::string> names, std::span<const std::string> wanted) {
  return std::ranges::all_of(wanted,
                             [&](const auto& name) { return FindName(names, name).has_value(); });
}

bool MayMention(std::string_view text, const std::string& name) {
  const auto is_word = [](char c) { return IsLetter(c) || IsDigit(c) || c == '_'; };
  const std::string padded = " " + Lower(text) + " ";
  for (std::size_t at = 1; (at = padded.find(Lower(name), at)) < padded.size() - name.size();
       ++at) {
    if (!is_word(padded[at - 1]) && !is_word(padded[at + name.size()])) return true;
  }
  return false;
}

bool IsSameName(std::string_view a, std::string_view b) {
  return EqualsIgnoreCase(Unquote(a), Unquote(b));
}

std::size_t RequireName(std::span<const std::string> names, std::string_view name,
                        const Message& where) {
  if (const auto found = FindName(names, name)) return *found;
  const std::size_t dot = name.find('.');
  if (dot != std::string_view::npos && FindName(names, name.substr(0, dot))) {
    std::string alias(name);
    std::ranges::replace(alias, '.', '_');
    throw Error(ErrorKind::kUsage,
                Msg("{} has no column \"{}\", and a nested field cannot stand here", where, name),
                Msg("make it a column first, and use {}: `lakekey sql {} -o OUT`", alias,
                    Str("SELECT *, {} AS {} FROM SOURCE", name, alias)));
  }
  constexpr std::size_t kListed = 20;
  const auto nearest = NearestName(names, name);
  throw Error(ErrorKind::kUsage, Msg("{} has no column \"{}\"", where, name),
              nearest
                  ? Str("did you mean \"{}\"?", *nearest)
                  : Str("its columns are: {}{}", Join(names.first(std::min(names.size(), kListed))),
                        names.size() > kListed ? ", ..." : ""));
}

std::string Grouped(std::int64_t number) {
  std::string text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string Counted(std::int64_t number, std::string_view noun) {
  return Str("{} {}{}", Grouped(number), noun, number == 1 ? "" : "s");
}

std::string ByteSize(std::int64_t bytes) {
  if (bytes < 1000) return Counted(bytes, "byte");
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB", "PB", "EB"};
  double size = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; size >= 1000; ++unit) size /= 1000;
  return Str("{:.1f} {}", size, kUnits.at(unit));
}

std::string NewUuid() {
  thread_local std::random_device random;
  const auto bits = [](unsigned mask) { return random() & mask; };
  return Str("{:08x}-{:04x}-4{:03x}-{:04x}-{:04x}{:08x}", random(), bits(0xffff), bits(0xfff),
             bits(0x3fff) | 0x8000U, bits(0xffff), random());
}

}  // namespace lakekey
