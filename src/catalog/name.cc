#include "catalog/name.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "catalog/catalog.h"

namespace lakekey::catalog {

std::string Name::dotted() const {
  return Str("{}.{}{}{}", catalog, schema, table.empty() ? "" : ".", table);
}

bool IsBareName(std::string_view path) {
  return storage::IsName(path) &&
         path.find_first_not_of('/', path.find('/', NamedCatalogOf(path).scheme().size())) ==
             std::string_view::npos;
}

bool IsPart(std::string_view part) {
  return !part.empty() && std::ranges::none_of(part, [](unsigned char c) {
    return c <= ' ' || c == 0x7f || std::string_view("./:@?").find(c) != std::string_view::npos;
  });
}

Name ParseName(std::string_view path) {
  const NamedCatalog& catalog = NamedCatalogOf(path);
  path.remove_prefix(catalog.scheme().size());
  const std::size_t slash = std::min(path.find('/'), path.size());
  std::vector<std::string> parts = {""};
  for (const char c : path.substr(0, slash)) {
    if (c == '.') {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  if (parts.size() < 2 || parts.size() > 3 || !std::ranges::all_of(parts, IsPart)) {
    throw catalog.MalformedName();
  }
  parts.resize(3);
  const std::size_t below = std::min(path.find_first_not_of('/', slash), path.size());
  return {catalog.scheme(), parts[0], parts[1], parts[2], std::string(path.substr(below))};
}

}  // namespace lakekey::catalog
