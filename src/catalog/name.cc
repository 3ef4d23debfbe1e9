#include "catalog/name.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "catalog/catalog.h"
#include "catalog/rest/rest_catalog.h"

namespace lakekey::catalog {
namespace {

bool AreParts(std::string_view dotted) {
  for (std::size_t dot = 0; (dot = dotted.find('.')) != std::string_view::npos;
       dotted.remove_prefix(dot + 1)) {
    if (!IsPart(dotted.substr(0, dot))) return false;
  }
  return IsPart(dotted);
}

std::optional<Name> Split(std::string_view scheme, std::string_view text) {
  const bool is_iceberg = scheme == rest::kScheme;
  const std::string_view dotted = text.substr(0, is_iceberg ? text.find('@') : text.size());
  const std::string_view ref = text.substr(dotted.size());
  const auto dots = std::ranges::count(dotted, '.');
  if (!AreParts(dotted) || dots < 1 || (dots > 2 && !is_iceberg) ||
      (!ref.empty() && (dots < 2 || !AreParts(ref.substr(1)))))
    return std::nullopt;
  const std::size_t first = dotted.find('.');
  const std::size_t last = dots > 1 ? dotted.rfind('.') : dotted.size();
  return Name{scheme, std::string(dotted.substr(0, first)),
              std::string(dotted.substr(first + 1, last - first - 1)),
              dots > 1 ? std::string(text.substr(last + 1)) : ""};
}

}  // namespace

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

bool IsWellFormed(const Name& name) {
  const std::optional<Name> parsed = Split(name.scheme, name.dotted());
  return parsed && parsed->catalog == name.catalog && parsed->schema == name.schema &&
         parsed->table == name.table;
}

Name ParseName(std::string_view path) {
  const NamedCatalog& catalog = NamedCatalogOf(path);
  path.remove_prefix(catalog.scheme().size());
  const std::size_t slash = std::min(path.find('/'), path.size());
  std::optional<Name> name = Split(catalog.scheme(), path.substr(0, slash));
  if (!name) throw catalog.MalformedName();
  name->below = path.substr(std::min(path.find_first_not_of('/', slash), path.size()));
  return std::move(*name);
}

Name ParseLakeName(std::string_view path) {
  Name name = ParseName(path);
  if (name.scheme == rest::kScheme && IsPart(name.table))
    name.schema += '.' + std::exchange(name.table, "");
  return name;
}

}  // namespace lakekey::catalog
