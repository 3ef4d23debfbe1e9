#include "commands/profile/subject.h"

#include "base/text.h"
#include "commands/profile/key_finder.h"

namespace lakekey::profile {

std::string SubjectOf(std::string_view table, std::string_view column) {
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
