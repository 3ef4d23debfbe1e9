#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace lakekey::table {

/// The named numbers in which a cursor keeps how far it has read. Their owner commits them
/// atomically with the rows: in the target table, a stream's checkpoint or Postgres.
class Positions {
 public:
  virtual ~Positions() = default;

  virtual std::optional<std::int64_t> Get(const std::string& name) const = 0;
  /// Those whose names start with `prefix`, by their whole names.
  virtual std::map<std::string, std::int64_t> List(const std::string& prefix) const = 0;
  /// A value is never negative. Nothing erases the name.
  virtual void Set(const std::string& name, std::optional<std::int64_t> value) = 0;

  void Erase(const std::string& name) { Set(name, std::nullopt); }
  void EraseAll(const std::string& prefix) {
    for (const auto& [name, value] : List(prefix)) Erase(name);
  }
};

/// Positions that their owner loads and stores whole.
class MemoryPositions final : public Positions {
 public:
  std::optional<std::int64_t> Get(const std::string& name) const override;
  std::map<std::string, std::int64_t> List(const std::string& prefix) const override;
  void Set(const std::string& name, std::optional<std::int64_t> value) override;

  std::map<std::string, std::int64_t> values;
};

/// A hash of a text, as a value for Positions.
std::int64_t Digest(std::string_view text);

}  // namespace lakekey::table
