#include "query/checksums.h"

#include <arrow/type.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/tasks.h"
#include "format/parquet/reader.h"
#include "storage/storage.h"

namespace lakekey::query {
namespace {

// Row groups of a file, each with the names of some columns.
using ChunkNames = std::vector<std::pair<std::size_t, std::vector<std::string>>>;

void VerifyChunks(const Context& context, const std::string& path, const ChunkNames& chunks) {
  const format::ParquetReader reader(path);
  ParallelFor(context, chunks.size(), [&](std::size_t i, std::size_t /*worker*/) {
    context.CheckCancelled();
    const auto& [group, names] = chunks[i];
    std::vector<int> fields;
    for (const std::string& name : names) fields.push_back(reader.schema()->GetFieldIndex(name));
    if (group >= reader.row_group_rows().size() || std::ranges::count(fields, -1) > 0) {
      throw Error(ErrorKind::kBadInput, Str("{} changed while it was read", path),
                  "run the query again once the file is complete");
    }
    reader.VerifyChecksums(group, fields);
  });
}

}  // namespace

void ChecksumVerifier::Verify(const Context& context, const sql::ReadLog::RowGroups& read) {
  std::vector<std::pair<std::string, ChunkNames>> pending;
  for (const auto& [path, groups] : read) {
    std::set<std::string> used;
    for (const auto& [files, columns] : expected_) {
      if (!files->paths.contains(path)) continue;
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (columns[i] && !files->columns[i].empty()) used.insert(files->columns[i]);
      }
    }
    if (used.empty()) continue;
    const storage::Entry now = storage::For(path).Stat(path).value_or(storage::Entry());
    VerifiedChunks& known = verified_[path];
    const std::pair size_and_time(now.size, now.changed_ns);
    if (known.size_and_time != size_and_time) known = {size_and_time, {}};
    ChunkNames chunks;
    for (const std::size_t group : groups) {
      std::vector<std::string> names;
      std::ranges::set_difference(used, known.columns[group], std::back_inserter(names));
      if (!names.empty()) chunks.emplace_back(group, std::move(names));
    }
    if (!chunks.empty()) pending.emplace_back(path, std::move(chunks));
  }

  // Threads take whole files if there are enough for all, and otherwise share each file.
  constexpr int kFilesPerThread = 4;
  Resources resources = context.resources();
  resources.threads = 1;
  const Context one_thread(resources);
  const bool by_file = std::ssize(pending) >= std::int64_t{kFilesPerThread} * context.threads();
  ParallelFor(by_file ? context : one_thread, pending.size(),
              [&](std::size_t i, std::size_t /*worker*/) {
                VerifyChunks(by_file ? one_thread : context, pending[i].first, pending[i].second);
              });
  for (const auto& [path, chunks] : pending) {
    for (const auto& [group, names] : chunks) {
      verified_[path].columns[group].insert(names.begin(), names.end());
    }
  }
}

}  // namespace lakekey::query
