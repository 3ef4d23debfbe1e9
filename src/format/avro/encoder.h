// Avro's binary encoding, and small container files that are made in memory.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace lakekey::format::avro {

/// Appends values. The caller keeps to the schema.
class Encoder {
 public:
  void Long(std::int64_t number);
  void Boolean(bool flag) { bytes_ += static_cast<char>(flag); }
  /// Bytes or a string.
  void Bytes(std::string_view bytes);
  /// A fixed, a float or a double.
  void Fixed(std::string_view bytes) { bytes_ += bytes; }

  /// The branch of a union of null and another type. Returns `is_present`.
  bool Present(bool is_present);
  void OptionalLong(std::optional<std::int64_t> number);
  void OptionalBytes(const std::optional<std::string>& bytes);

  /// An array, with write(item) for each item.
  template <typename Items, typename Write>
  void Array(const Items& items, const Write& write) {
    if (!items.empty()) Long(std::ssize(items));
    for (const auto& item : items) write(item);
    Long(0);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// A container file with one deflated block, which holds `count` encoded records.
std::string FormatContainer(std::string_view schema_json,
                            std::map<std::string, std::string> metadata, std::string_view records,
                            std::int64_t count);

}  // namespace lakekey::format::avro
