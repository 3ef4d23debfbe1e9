#pragma once

#include <set>
#include <string>

#include "lakekey/options.h"

namespace lakekey::io {

/// Guards the replacement of a local folder of files, which deletes all that is in it. The folder
/// may hold only data files that reading it would take, and Hadoop's notes about them: an empty
/// _SUCCESS, and their checksum files.
class FolderReplacement {
 public:
  /// Throws if the folder holds anything else. It need not exist.
  FolderReplacement(std::string folder, Format format);

  /// Call this last. It throws if a file has arrived or changed meanwhile, and gives the new folder
  /// a _SUCCESS if the old one has it.
  void Finish(const std::string& new_folder) const;

 private:
  /// The path, size and time of each file.
  std::set<std::string> DescribeFiles() const;

  std::string folder_;
  Format format_;
  std::set<std::string> files_;
};

}  // namespace lakekey::io
