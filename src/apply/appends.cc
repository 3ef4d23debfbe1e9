#include "apply/appends.h"

#include <algorithm>

#include "base/error.h"

namespace lakekey::apply {

io::Input OpenAppends(const Context& context, const table::SnapshotPtr& source,
                      table::SnapshotId since, const table::OnChangeCommit& on_change) {
  // Commits give the order of arrival, whatever the writers' clocks said.
  std::vector<table::FilePtr> files;
  for (const table::SnapshotId version : source->VersionsSince(since)) {
    auto added = table::ReadAppends(*source, version, on_change);
    std::ranges::sort(added, {}, &table::DataFile::path);
    for (const table::FilePtr& file : added) {
      const std::string path = file->Locate(source->path());
      if (!storage::For(path).Stat(path))
        throw Error(ErrorKind::kNotFound, Str("{} has been vacuumed", path));
      files.push_back(file);
    }
  }
  return io::OpenInput(context, source, std::move(files));
}

}  // namespace lakekey::apply
