#include "apply/ingested_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/packing.h"
#include "keys/hash.h"

namespace lakekey::apply {
namespace {

std::uint64_t HashFile(const std::string& path) {
  constexpr std::int64_t kPieceBytes = 1 << 20;
  const auto file = storage::For(path).Open(path);
  std::string piece;
  std::string hashes;
  for (std::int64_t at = 0; at < file->size(); at += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, file->size() - at));
    file->ReadAt(at, piece.size(), piece.data());
    Pack(hashes, keys::HashBytes(piece));
  }
  return keys::HashBytes(hashes);
}

}  // namespace

bool IngestedFiles::AddIfNew(const std::string& path, const storage::Entry& entry) {
  return AddIfNew(path, entry, storage::Canonical(path));
}

std::string IngestedFiles::Id(const std::string& name) const {
  return Str("{}v1:{}", scope_, name);
}

bool IngestedFiles::AddIfNew(const std::string& path, const storage::Entry& entry,
                             const std::string& name) {
  // A fingerprint's high bits hash the size and time, which spares reading an untouched file. Its
  // low bits hash the content, so a file that was only copied is not applied again.
  constexpr std::int64_t kContentBits = 0xffff'ffff;
  const std::string state = Str("{} {}{}", entry.size, entry.modified_ms, entry.tag);
  const auto stamp = static_cast<std::int64_t>(keys::HashBytes(state) >> 1) & ~kContentBits;
  const std::optional<std::int64_t> known = Fingerprint(name);
  if (known && (*known & ~kContentBits) == stamp) return false;
  const auto content = static_cast<std::int64_t>(HashFile(path) & kContentBits);
  if (known && (*known & kContentBits) == content) return false;
  added_[Id(name)] = stamp | content;
  return true;
}

void IngestedFiles::RecordIn(table::Positions& positions) const {
  for (const auto& [id, fingerprint] : added_) positions.Set(id, fingerprint);
}

}  // namespace lakekey::apply
