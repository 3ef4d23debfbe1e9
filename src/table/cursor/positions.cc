#include "table/cursor/positions.h"

#include "keys/hash.h"

namespace lakekey::table {

std::optional<std::int64_t> MemoryPositions::Get(const std::string& name) const {
  const auto found = values.find(name);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

std::map<std::string, std::int64_t> MemoryPositions::List(const std::string& prefix) const {
  auto found = values;
  std::erase_if(found, [&](const auto& entry) { return !entry.first.starts_with(prefix); });
  return found;
}

void MemoryPositions::Set(const std::string& name, std::optional<std::int64_t> value) {
  values.erase(name);
  if (value) values[name] = *value;
}

std::int64_t Digest(std::string_view text) {
  return static_cast<std::int64_t>(keys::HashBytes(text) >> 1);
}

}  // namespace lakekey::table
