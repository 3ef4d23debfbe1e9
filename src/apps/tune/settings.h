#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace lakekey::tune {

inline constexpr std::int64_t kMiB = 1 << 20;
inline constexpr std::int64_t kGiB = 1 << 30;

/// Spark's configuration.
struct Settings {
  std::map<std::string, std::string> values;

  std::string Text(const std::string& name) const;
  /// A count, or a size such as "512m" in bytes. A bare number counts `unit`s.
  std::optional<std::int64_t> Amount(const std::string& name, std::int64_t unit = 1) const;
  bool Flag(const std::string& name, bool otherwise) const;
};

/// Whether the setting names a run or its machines, and so differs between any two runs.
bool IsRunSpecific(std::string_view name);

/// Redacts secrets: returns "(hidden)" unless the value is known to be safe to show.
std::string Redacted(std::string_view name, const std::string& value);

}  // namespace lakekey::tune
