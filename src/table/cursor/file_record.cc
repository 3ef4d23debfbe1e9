#include "table/cursor/file_record.h"

#include <algorithm>
#include <utility>

#include "base/pack_fields.h"
#include "keys/hash.h"

// The keys, by their first byte:
//   c, size, head, serial   the entry's place, and its facts if it is gone
//   f, place                the facts of an entry that is not gone
//   g, hash of a place      the `c` key of the entry that left it last
//   i, id                   the `c` key of the entry of that inode
//   s                       the summary
//   z, low bits of a size   says that there has been an entry of such a size
// A `g` or `i` key may be stale, so the entry that it leads to is checked.
namespace lakekey::table {
namespace {

constexpr const char* kSummaryKey = "s";
// These bound the work for one file, however many equal files or daily folders there have been.
constexpr std::size_t kMaxEqualFiles = 64;
constexpr std::size_t kMaxKnownSources = 16;

template <typename... Numbers>
std::string IndexKey(char tag, Numbers... numbers) {
  std::string key(1, tag);
  (Pack(key, __builtin_bswap64(static_cast<std::uint64_t>(numbers))), ...);
  return key;
}

std::string ContentKey(const FileEntry& entry) {
  return IndexKey('c', entry.file_size, entry.head, ~entry.serial);
}

// Only the low bits, so that a growing log does not add a key for each size that it has had.
std::string SizeKey(std::int64_t size) { return IndexKey('z', size & 0xffff); }

FileEntry UnpackEntry(std::string place, std::string_view facts) {
  FileEntry entry;
  Unpacker in(facts);
  UnpackFields(in, static_cast<FileFacts&>(entry));
  entry.place = std::move(place);
  return entry;
}

}  // namespace

FileRecord::FileRecord(const FileStore& store) : store_(store) {
  const std::string bytes = store.Get(kSummaryKey);
  Unpacker in(bytes);
  if (!bytes.empty()) UnpackFields(in, summary_);
}

std::string FileRecord::Get(const std::string& key) const {
  const auto changed = changes_.find(key);
  return changed != changes_.end() ? changed->second : store_.Get(key);
}

KeyValues FileRecord::Scan(const std::string& prefix, std::size_t most) const {
  KeyValues found = store_.Scan(prefix, most);
  for (auto change = changes_.lower_bound(prefix);
       change != changes_.end() && change->first.starts_with(prefix) && most > 0; ++change) {
    if (change->second.empty()) {
      found.erase(change->first);
    } else {
      found[change->first] = change->second;
      --most;
    }
  }
  return found;
}

void FileRecord::NoteSource(KnownSource source) {
  std::vector<KnownSource>& sources = summary_.sources;
  source.was_read_again |=
      std::erase_if(sources, [&](const KnownSource& known) { return known.id == source.id; }) > 0;
  sources.insert(sources.begin(), std::move(source));
  sources.resize(std::min(sources.size(), kMaxKnownSources));
}

const FileRecord::EntriesByPlace& FileRecord::Present(const std::string& prefix) {
  if (prefix_ == prefix) return present_;
  present_.clear();
  for (const auto& [key, facts] : Scan('f' + prefix, SIZE_MAX))
    present_.emplace(key.substr(1), UnpackEntry(key.substr(1), facts));
  prefix_ = prefix;
  return present_;
}

std::optional<FileEntry> FileRecord::FindPresent(const std::string& place) const {
  if (prefix_ && place.starts_with(*prefix_)) {
    const auto found = present_.find(place);
    return found != present_.end() ? std::optional(found->second) : std::nullopt;
  }
  const std::string facts = Get('f' + place);
  return facts.empty() ? std::nullopt : std::optional(UnpackEntry(place, facts));
}

std::optional<FileEntry> FileRecord::FromContentIndex(const std::string& value) const {
  if (value.empty()) return std::nullopt;
  Unpacker in(value);
  const std::string place(in.Text());
  return in.rest().empty() ? FindPresent(place) : UnpackEntry(place, in.rest());
}

std::optional<FileEntry> FileRecord::Follow(const std::string& pointer_key) const {
  const std::string content_key = Get(pointer_key);
  return content_key.empty() ? std::nullopt : FromContentIndex(Get(content_key));
}

std::optional<FileEntry> FileRecord::FindGone(const std::string& place) const {
  const auto entry = Follow(IndexKey('g', keys::HashBytes(place)));
  return entry && entry->is_gone && entry->place == place ? entry : std::nullopt;
}

std::optional<FileEntry> FileRecord::FindById(std::uint64_t id) const {
  const auto entry = id != 0 ? Follow(IndexKey('i', id)) : std::nullopt;
  return entry && entry->id == id ? entry : std::nullopt;
}

bool FileRecord::HasFileOfSize(std::int64_t size) const { return !Get(SizeKey(size)).empty(); }

std::vector<FileEntry> FileRecord::FindByContent(std::int64_t size, std::uint64_t head) const {
  std::vector<FileEntry> entries;
  for (const auto& [key, value] : Scan(IndexKey('c', size, head), kMaxEqualFiles)) {
    if (entries.size() == kMaxEqualFiles) break;
    if (auto entry = FromContentIndex(value)) entries.push_back(std::move(*entry));
  }
  return entries;
}

void FileRecord::Put(FileEntry& entry) {
  if (entry.serial == 0) entry.serial = ++summary_.last_serial;
  entry.is_gone = false;
  if (entry.IsVersion1()) summary_.migrated_kind = entry.kind;
  std::string& facts = changes_['f' + entry.place] = {};
  PackFields(facts, static_cast<const FileFacts&>(entry));
  if (prefix_ && entry.place.starts_with(*prefix_)) present_[entry.place] = entry;
  if (!entry.HasRows()) return;
  ++summary_.files_with_rows;
  PackText(changes_[ContentKey(entry)] = {}, entry.place);
  changes_[SizeKey(entry.file_size)] = "z";
  if (entry.id != 0) changes_[IndexKey('i', entry.id)] = ContentKey(entry);
}

void FileRecord::Erase(const FileEntry& entry) {
  if (entry.HasRows()) {
    --summary_.files_with_rows;
    changes_[ContentKey(entry)].clear();
  }
  if (entry.is_gone) return;
  changes_['f' + entry.place].clear();
  present_.erase(entry.place);
}

void FileRecord::PutGone(FileEntry entry) {
  if (!entry.HasRows()) return;
  ++summary_.files_with_rows;
  summary_.last_gone = entry.place;
  entry.is_gone = true;
  PackFields(changes_[ContentKey(entry)] = {},
             std::tie(entry.place, static_cast<const FileFacts&>(entry)));
  changes_[IndexKey('g', keys::HashBytes(entry.place))] = ContentKey(entry);
}

KeyValues FileRecord::Changes() const {
  KeyValues changes = changes_;
  PackFields(changes[kSummaryKey], summary_);
  return changes;
}

void FileRecord::ForgetChanges() { changes_.clear(); }

}  // namespace lakekey::table
