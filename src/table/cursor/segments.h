#pragma once

// A table's record of source files, as a small log-structured merge tree in the table's folder.
// One number names a whole state of it, so it commits with the rows and follows a restore.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakekey/message.h"
#include "table/cursor/file_record.h"

namespace lakekey::table {

inline constexpr const char* kProgressFolder = "_lakekey_progress";

/// How the names of the positions that hold a segment's number end.
inline constexpr const char* kSegmentPosition = "sourceFiles";

/// The state that one segment and those below it hold. For one thread at a time.
class Segments final : public FileStore {
 public:
  /// Without `newest` there is nothing yet. A lost or damaged segment is kConflict with `way_on`.
  Segments(std::string table, std::optional<std::int64_t> newest, Message way_on);
  ~Segments() override;

  std::string Get(const std::string& key) const override;
  KeyValues Scan(const std::string& prefix, std::size_t most) const override;

  /// Writes a segment with the changes into `table`, and returns its number. Only a commit of that
  /// number gives it effect. In another table than this state's, it holds everything.
  std::int64_t Write(const std::string& table, const KeyValues& changes) const;

  /// Makes the same number name this state in another table.
  void CopyTo(const std::string& table) const;

  /// The files of this state, by their names in kProgressFolder.
  std::vector<std::string> FileNames() const;
  static std::string PathOf(const std::string& table, std::int64_t number);
  /// The number of a segment's file, or nothing for another name.
  static std::optional<std::int64_t> NumberOf(const std::string& name);

 private:
  class Segment;

  std::string table_;
  Message way_on_;
  std::vector<std::unique_ptr<Segment>> segments_;  // The newest first.
};

}  // namespace lakekey::table
