#include "apply/side_tables.h"

#include "catalog/catalog.h"

namespace lakekey::apply {
namespace {

std::optional<std::string> SideTableOf(const std::string& table, const std::string& prefix) {
  if (!catalog::IsBareName(table)) return std::nullopt;
  const std::string name = catalog::ParseName(table).table;
  return catalog::SideTable(table, prefix + name.substr(0, name.find('@')));
}

}  // namespace

std::optional<std::string> StateTableOf(const std::string& table) {
  return SideTableOf(table, "lakekey_state_");
}

std::optional<std::string> SegmentTableOf(const std::string& table) {
  return SideTableOf(table, "lakekey_files_");
}

}  // namespace lakekey::apply
