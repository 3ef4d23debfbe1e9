#include "io/folder_replacement.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "format/registry.h"
#include "io/file_names.h"
#include "storage/storage.h"

namespace lakekey::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuccessMarker = "_SUCCESS";

bool IsReplaceable(const fs::directory_entry& item, Format format) {
  const std::string name = item.path().filename();
  const auto is_data = [&](std::string_view file) {
    return !IsHidden(file) && FormatOf(file) == format;
  };
  if (item.is_directory()) return !IsHidden(name) && name.find('=') != std::string::npos;
  if (!item.is_regular_file()) return false;
  if (name == kSuccessMarker) return item.file_size() == 0;
  if (name.starts_with('.') && item.path().extension() == ".crc") {
    const std::string subject = item.path().stem().string().substr(1);
    return subject == kSuccessMarker || is_data(subject);
  }
  return is_data(name);
}

}  // namespace

FolderReplacement::FolderReplacement(std::string folder, Format format)
    : folder_(std::move(folder)), format_(format), files_(DescribeFiles()) {}

std::set<std::string> FolderReplacement::DescribeFiles() const {
  std::set<std::string> files;
  if (!fs::exists(folder_)) return files;
  for (const fs::directory_entry& item : fs::recursive_directory_iterator(folder_)) {
    if (!IsReplaceable(item, format_)) {
      throw Error(ErrorKind::kExists,
                  Str("{} holds more than {} files, such as {}", folder_, format::NameOf(format_),
                      item.path().string()),
                  "overwriting would delete that too; move it out, or choose another output");
    }
    if (item.is_directory()) continue;
    files.insert(Str("{} {} {}", item.path().string(), item.file_size(),
                     item.last_write_time().time_since_epoch().count()));
  }
  return files;
}

void FolderReplacement::Finish(const std::string& new_folder) const {
  if (!std::ranges::includes(files_, DescribeFiles())) {
    throw Error(
        ErrorKind::kConflict,
        Str("a file in {} was added or changed while the folder was being replaced", folder_),
        "run the command again once nothing else writes there");
  }
  if (fs::exists(storage::JoinPath(folder_, kSuccessMarker))) {
    storage::Local().Put(storage::JoinPath(new_folder, kSuccessMarker), "",
                         storage::Durability::kDurable);
  }
}

}  // namespace lakekey::io
