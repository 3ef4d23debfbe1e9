#pragma once

// What a store says of a table's files. Metadata cannot show that one was lost or overwritten.

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/context.h"
#include "table/data_file.h"

namespace lakekey::table {

/// The state of a data file and of its deletion vector's file.
struct FileStamp {
  std::uint64_t data = 0;        ///< Changes whenever the data file is written.
  std::uint64_t rows = 0;        ///< Changes whenever either file is written.
  std::int64_t modified_ms = 0;  ///< Of the data file.
  std::string missing;           ///< The path of one that does not exist.
};

/// Looks each file up once. Threads may share it.
class FileStamps {
 public:
  explicit FileStamps(std::string table) : table_(std::move(table)) {}

  /// One for each of `files`.
  std::vector<FileStamp> Find(const Context& context, std::span<const FilePtr> files);
  /// The same, but a missing file is kNotFound.
  std::vector<FileStamp> Require(const Context& context, std::span<const FilePtr> files);
  /// Makes the next call ask the store again.
  void Clear();

  /// A checksum of both files' bytes, which unlike their stamp survives a copy. It is 0 if they no
  /// longer have that stamp.
  std::uint64_t Checksum(const DataFile& file, const FileStamp& stamp);
  /// Spares Checksum the reading of files with this stamp.
  void RememberChecksum(const FileStamp& stamp, std::uint64_t checksum);

 private:
  struct State {
    std::uint64_t stamp = 0;
    std::int64_t modified_ms = 0;
  };

  std::string table_;
  std::mutex mutex_;
  // By path. Nothing stands for a missing file.
  std::unordered_map<std::string, std::optional<State>> states_;
  std::unordered_map<std::uint64_t, std::uint64_t> checksums_;  // By FileStamp::rows.
};

}  // namespace lakekey::table
