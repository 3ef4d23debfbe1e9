#include "table/file_stamps.h"

#include "base/error.h"
#include "base/packing.h"
#include "keys/hash.h"
#include "storage/remote.h"

namespace lakekey::table {
namespace {

// An object's tag stands for its content. A local file has only its times, of which no program can
// set the second one back.
std::uint64_t StampOf(const storage::Entry& entry) {
  std::string facts = entry.tag;
  Pack(facts, entry.size);
  if (entry.tag.empty()) {
    Pack(facts, entry.modified_ms);
    Pack(facts, entry.changed_ns);
  }
  return keys::HashBytes(facts);
}

std::uint64_t ChainHash(std::uint64_t earlier, std::uint64_t next) {
  std::string both;
  Pack(both, earlier);
  Pack(both, next);
  return keys::HashBytes(both);
}

}  // namespace

std::vector<FileStamp> FileStamps::Find(const Context& context, std::span<const FilePtr> files) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::vector<std::string>> paths;
  paths.reserve(files.size());
  std::vector<std::string> unknown;
  for (const FilePtr& file : files) {
    for (const std::string& path : paths.emplace_back(file->Paths(table_))) {
      if (const auto [known, is_new] = states_.try_emplace(path); is_new || !known->second)
        unknown.push_back(path);
    }
  }
  const auto entries = storage::StatAll(context, table_, unknown);
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    if (const auto& entry = entries[i]) states_[unknown[i]] = {StampOf(*entry), entry->modified_ms};
  }
  std::vector<FileStamp> stamps(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    FileStamp& stamp = stamps[i];
    for (const std::string& path : paths[i]) {
      const std::optional<State>& state = states_[path];
      if (!state) {
        stamp.missing = path;
        break;
      }
      stamp.rows = ChainHash(stamp.rows, state->stamp);
      if (&path != paths[i].data()) continue;
      stamp.data = state->stamp;
      stamp.modified_ms = state->modified_ms;
    }
  }
  return stamps;
}

std::vector<FileStamp> FileStamps::Require(const Context& context, std::span<const FilePtr> files) {
  std::vector<FileStamp> stamps = Find(context, files);
  for (const FileStamp& stamp : stamps) {
    if (stamp.missing.empty()) continue;
    throw Error(ErrorKind::kNotFound,
                Str("{} is missing, although the log of {} lists it", stamp.missing, table_),
                "put the file back from a copy; if a vacuum removed it, use a later version");
  }
  return stamps;
}

void FileStamps::Clear() {
  const std::scoped_lock lock(mutex_);
  states_.clear();
  checksums_.clear();
}

std::uint64_t FileStamps::Checksum(const DataFile& file, const FileStamp& stamp) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = checksums_.find(stamp.rows); known != checksums_.end())
    return known->second;
  std::uint64_t checksum = 0;
  std::uint64_t stamp_now = 0;
  for (const std::string& path : file.Paths(table_)) {
    storage::Storage& store = storage::For(path);
    checksum = ChainHash(checksum, keys::HashBytes(store.ReadAll(path)));
    stamp_now = ChainHash(stamp_now, StampOf(store.Stat(path).value_or(storage::Entry())));
  }
  return checksums_[stamp.rows] = stamp_now == stamp.rows ? checksum : 0;
}

void FileStamps::RememberChecksum(const FileStamp& stamp, std::uint64_t checksum) {
  const std::scoped_lock lock(mutex_);
  checksums_[stamp.rows] = checksum;
}

}  // namespace lakekey::table
