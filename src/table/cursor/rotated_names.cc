#include "table/cursor/rotated_names.h"

#include <algorithm>

#include "base/text.h"
#include "format/compression.h"

namespace lakekey::table {
namespace {

constexpr std::string_view kNameDigits = "0123456789";

std::string_view NamePart(std::string_view path) { return path.substr(FolderPart(path).size()); }

std::string Digits(std::string_view path) {
  std::string digits(NamePart(WithoutCompression(path)));
  std::erase_if(digits, [](char c) { return kNameDigits.find(c) == std::string_view::npos; });
  return digits;
}

// The name with one mark in the place of each number.
std::string Shape(std::string_view path) {
  std::string shape(FolderPart(path));
  for (const char c : NamePart(WithoutCompression(path))) {
    const bool is_digit = kNameDigits.find(c) != std::string_view::npos;
    if (!is_digit || !shape.ends_with('\0')) shape += is_digit ? '\0' : c;
  }
  return shape;
}

std::string_view Before(std::string_view path, std::size_t in_name) {
  return in_name == std::string_view::npos ? path
                                           : path.substr(0, FolderPart(path).size() + in_name);
}

}  // namespace

std::string_view FolderPart(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

std::string_view WithoutCompression(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  return dot != std::string_view::npos &&
                 format::CompressionWithEnding(Lower(path.substr(dot + 1))) !=
                     format::Compression::kNone
             ? path.substr(0, dot)
             : path;
}

std::string_view RotationStem(std::string_view path) {
  path = WithoutCompression(path);
  return Before(path, NamePart(path).rfind('.'));
}

std::string_view ChainStem(std::string_view path) {
  return Before(path, NamePart(path).find_first_of(".0123456789"));
}

std::string WithoutNumber(std::string_view path) {
  std::string name(NamePart(path));
  if (const std::size_t last = name.find_last_of(kNameDigits); last != std::string::npos) {
    const std::size_t before = name.find_last_not_of("0123456789.-_", last);
    name.erase(before + 1, last - before);
  }
  return std::string(FolderPart(path)) + name;
}

bool IsNumberedName(std::string_view rotated, std::string_view path) {
  rotated = WithoutCompression(rotated);
  if (!rotated.starts_with(path)) return false;
  const std::string_view number = rotated.substr(path.size());
  return number.find_first_of(".-_") == 0 && number.find_first_of(kNameDigits) == 1 &&
         number.find_first_not_of("0123456789.-_:TZ") == std::string_view::npos;
}

bool HasNumberAtEnd(std::string_view path) {
  const std::string_view name = NamePart(WithoutCompression(path));
  return name.find('.') != std::string_view::npos &&
         name.find_last_of(kNameDigits) == name.size() - 1;
}

bool HaveSameShape(std::string_view a, std::string_view b) { return Shape(a) == Shape(b); }

bool IsBackupName(std::string_view other, std::string_view path) {
  return Digits(other) == Digits(path);
}

}  // namespace lakekey::table
