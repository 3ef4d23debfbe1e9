#include "apply/side_tables.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/catalog.h"

namespace lakekey::apply {
namespace {

std::optional<std::string> SideTableOf(const std::string& table, const std::string& prefix) {
  if (!catalog::IsBareName(table)) return std::nullopt;
  std::string name = catalog::ParseName(table).table;
  if (name.ends_with("@main")) name.erase(name.rfind('@'));
  // Each branch has its own.
  std::replace_if(
      std::ranges::find(name, '@'), name.end(), [](char c) { return !IsLetter(c) && !IsDigit(c); },
      '_');
  return catalog::SideTable(table, prefix + name);
}

}  // namespace

std::optional<std::string> StateTableOf(const std::string& table) {
  return SideTableOf(table, "lakekey_state_");
}

std::optional<std::string> SegmentTableOf(const std::string& table) {
  return SideTableOf(table, "lakekey_files_");
}

}  // namespace lakekey::apply
