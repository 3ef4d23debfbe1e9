#include "commands/profile/identifier_names.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace lakekey::profile {

bool LooksLikeIdentifier(std::string_view name) {
  const std::string lower = Lower(name);
  const std::string word = lower.substr(lower.find_last_of("_ -") + 1);
  return word == "id" || word == "no" || word == "nr" || word == "pk" || word == "sk" ||
         name.ends_with("Id") || name.ends_with("ID") ||
         std::ranges::any_of(std::array{"key", "code", "number", "num", "uuid", "guid", "sku"},
                             [&](const char* ending) { return word.ends_with(ending); });
}

std::string EntityOf(std::string_view table, std::string_view column) {
  if (!LooksLikeIdentifier(column)) return {};
  std::string name = Lower(column);
  if (const std::size_t bar = name.find('_');
      bar <= 2 && name.ends_with("key") && name.size() > bar + 4) {
    name.erase(0, bar + 1);
  } else if (name == "id" || name == "key" || name == "code") {
    std::string owner = Lower(table);
    if (owner.starts_with("dim_")) owner.erase(0, 4);
    if (owner.ends_with("ies")) owner.replace(owner.size() - 3, 3, "y");
    if (owner.ends_with("sses")) owner.resize(owner.size() - 2);
    if (owner.ends_with('s') && !owner.ends_with("ss") && !owner.ends_with("us")) owner.pop_back();
    name.insert(0, owner);
  }
  std::erase(name, '_');
  return name;
}

}  // namespace lakekey::profile
