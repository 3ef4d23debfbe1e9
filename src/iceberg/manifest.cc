#include "iceberg/manifest.h"

#include "base/error.h"
#include "base/packing.h"
#include "iceberg/schema.h"

namespace lakekey::iceberg {

void Counts::Add(std::int32_t id, std::int64_t count) {
  Pack(packed, id);
  Pack(packed, count);
}

std::optional<std::int64_t> Counts::Find(std::int32_t id) const {
  for (Unpacker in(packed); !in.rest().empty();) {
    const auto next = in.Next<std::int32_t>();
    if (const auto count = in.Next<std::int64_t>(); next == id) return count;
  }
  return std::nullopt;
}

std::vector<std::pair<std::int32_t, std::int64_t>> Counts::All() const {
  std::vector<std::pair<std::int32_t, std::int64_t>> all;
  for (Unpacker in(packed); !in.rest().empty();) {
    const auto id = in.Next<std::int32_t>();
    all.emplace_back(id, in.Next<std::int64_t>());
  }
  return all;
}

void Bounds::Add(std::int32_t id, std::string_view bound) {
  Pack(packed, id);
  Pack(packed, static_cast<std::uint32_t>(bound.size()));
  packed += bound;
}

std::optional<std::string_view> Bounds::Find(std::int32_t id) const {
  for (Unpacker in(packed); !in.rest().empty();) {
    const auto next = in.Next<std::int32_t>();
    if (const auto bound = in.Bytes(in.Next<std::uint32_t>()); next == id) return bound;
  }
  return std::nullopt;
}

std::vector<std::pair<std::int32_t, std::string_view>> Bounds::All() const {
  std::vector<std::pair<std::int32_t, std::string_view>> all;
  for (Unpacker in(packed); !in.rest().empty();) {
    const auto id = in.Next<std::int32_t>();
    all.emplace_back(id, in.Bytes(in.Next<std::uint32_t>()));
  }
  return all;
}

std::string Entry::Identity() const {
  return IsVector() ? Str("{}@{}", path, content_offset.value_or(0)) : path;
}

std::string Entry::PartitionKey() const {
  std::string key;
  Pack(key, spec_id);
  for (const Value& value : partition) AppendIdentity(value, key);
  return key;
}

std::optional<std::string_view> Entry::OnlyDataFile() const {
  if (referenced_data_file) return *referenced_data_file;
  const auto lower = lower_bounds.Find(kDeletePathId);
  return lower == upper_bounds.Find(kDeletePathId) ? lower : std::nullopt;
}

void Entry::RequireParquet() const {
  if (format == "PARQUET") return;
  throw Error(
      ErrorKind::kUnsupported,
      Str("{} is in the format {}, and in Iceberg tables lakekey reads only Parquet", path, format),
      "set the table's write.format.default to parquet, and rewrite its files");
}

}  // namespace lakekey::iceberg
