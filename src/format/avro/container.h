#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "format/avro/cursor.h"
#include "format/file_format.h"
#include "types/row_source.h"

namespace lakekey::format::avro {

inline constexpr std::string_view kContainerMagic = "Obj\x01";
/// The most bytes of one block, as it is stored and once it is decompressed.
inline constexpr std::int64_t kMaxBlockBytes = 1 << 30;

/// The layout of an object container file. Its errors name the file.
class Container {
 public:
  /// Consecutive blocks, of about a megabyte together.
  struct Segment {
    std::int64_t offset = 0;
    std::int64_t size = 0;
    std::int64_t records = 0;
  };

  /// Reads the header, and the size and the sync marker of each block.
  Container(const Context& context, const storage::InputFile& file, std::string name)
      : Container(&context, file, std::move(name)) {}
  /// Without a context it cannot be cancelled.
  Container(const Context* context, const storage::InputFile& file, std::string name);

  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  const std::string& schema_json() const { return metadata_.at("avro.schema"); }
  /// Random, and so the same only in a copy of the file, or in what it has grown to.
  const std::string& sync_marker() const { return sync_marker_; }
  std::shared_ptr<const Schema> ParseSchema() const;
  /// None is without records.
  const std::vector<Segment>& segments() const { return segments_; }

  /// Calls read(cursor), which must take one record, for each. Threads may call it at once.
  void Read(const storage::InputFile& file, const Segment& segment,
            const std::function<void(Cursor&)>& read) const;

 private:
  /// Returns where the blocks start.
  std::int64_t ReadHeader(const storage::InputFile& file);
  void FindSegments(const Context* context, const storage::InputFile& file, std::int64_t offset);
  Error NamingFile(const DecodeError& error) const;

  std::string name_;
  std::map<std::string, std::string> metadata_;
  std::string codec_;
  std::string sync_marker_;
  std::vector<Segment> segments_;
};

/// Each segment is a part. A column that a file lacks is NULL there.
std::unique_ptr<types::RowSource> OpenContainerFiles(const Context& context, std::string name,
                                                     std::vector<NamedInput> files);

}  // namespace lakekey::format::avro
