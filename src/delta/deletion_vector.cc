#include "delta/deletion_vector.h"

#include <zlib.h>

#include <algorithm>
#include <limits>
#include <random>

#include "base/error.h"
#include "base/numbers.h"
#include "delta/log.h"
#include "storage/remote.h"

namespace lakekey::delta {
namespace {

constexpr std::string_view kZ85Digits =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
constexpr std::size_t kEncodedIdLength = 20;
// 1681511377, little-endian.
constexpr std::string_view kMagic = "\xD1\xD3\x39\x64";
constexpr char kFileVersion = 1;

std::uint32_t Checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string FileName(std::string_view id) {
  std::string name = "deletion_vector_";
  for (std::size_t i = 0; i < id.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) name += '-';
    name += Str("{:02x}", static_cast<std::uint8_t>(id[i]));
  }
  return name + ".bin";
}

std::string ReadStored(const std::string& path, const DeletionVector& vector) {
  constexpr std::int64_t kMaxBytes = std::numeric_limits<std::uint32_t>::max();
  const std::int64_t offset = vector.offset.value_or(1);
  // An object is not asked for its size. If it is too short, the read fails.
  const auto file = storage::OpenKnown(
      path, {.size = std::min(offset, kMaxBytes) + std::min(vector.size_bytes, kMaxBytes) + 8});
  if (offset < 0 || offset > file->size() || vector.size_bytes > file->size() - offset - 8) {
    table::ThrowDamaged(path, "it ends before the deletion vector does");
  }
  std::string framed(vector.size_bytes + 8, '\0');
  file->ReadAt(offset, framed.size(), framed.data());
  std::string bytes = framed.substr(4, vector.size_bytes);
  if (ReadBigEndian(framed.substr(0, 4)) != bytes.size())
    table::ThrowDamaged(path, "a size differs from the log's");
  if (ReadBigEndian(std::string_view(framed).substr(4 + bytes.size(), 4)) != Checksum(bytes)) {
    table::ThrowDamaged(path, "a checksum does not match");
  }
  return bytes;
}

}  // namespace

std::vector<std::string> AddFile::DeleteFiles(const std::string& table) const {
  const auto file = deletion_vector ? DeletionVectorPath(table, *deletion_vector) : std::nullopt;
  return file ? std::vector{*file} : std::vector<std::string>();
}

table::RowBitmap AddFile::ReadDeletedRows(const std::string& table, std::int64_t rows) const {
  if (!deletion_vector) return {};
  const DeletionVector& vector = *deletion_vector;
  const auto file = DeletionVectorPath(table, vector);
  const std::string name =
      file ? *file : Str("the deletion vector of {} in {}", path, LogPath(table, ""));
  if (vector.size_bytes < std::ssize(kMagic)) table::ThrowDamaged(name, "the log gives it no size");
  const std::string bytes =
      file ? ReadStored(*file, vector) : DecodeZ85(vector.path_or_inline).value_or("");
  if (std::ssize(bytes) < vector.size_bytes || !bytes.starts_with(kMagic)) {
    table::ThrowDamaged(name, "it is not a portable Roaring bitmap");
  }
  auto deleted = table::RowBitmap::Deserialize(
      std::string_view(bytes).substr(kMagic.size(), vector.size_bytes - kMagic.size()));
  if (!deleted) table::ThrowDamaged(name, "its bitmap is malformed");
  if (deleted->size() != vector.cardinality) {
    table::ThrowDamaged(
        name, Str("it deletes {} rows, and the log says {}", deleted->size(), vector.cardinality));
  }
  if (!deleted->AllBelow(rows)) {
    table::ThrowDamaged(name, Str("it deletes a row beyond the {} of {}", rows, path));
  }
  return *std::move(deleted);
}

std::optional<std::string> DeletionVectorPath(const std::string& table,
                                              const DeletionVector& vector) {
  const std::string_view text = vector.path_or_inline;
  if (vector.storage_type == "i") return std::nullopt;
  if (vector.storage_type == "p") return ResolvePath(table, text);
  if (vector.storage_type == "u" && text.size() >= kEncodedIdLength) {
    const std::size_t prefix = text.size() - kEncodedIdLength;
    if (const auto id = DecodeZ85(text.substr(prefix))) {
      return storage::JoinPath(table, storage::JoinPath(text.substr(0, prefix), FileName(*id)));
    }
  }
  table::ThrowDamaged(LogPath(table, ""),
                      Str("{}{} does not locate a deletion vector", vector.storage_type, text));
}

DeletionVectorFile::DeletionVectorFile() : bytes_(1, kFileVersion) {
  std::random_device random;
  std::string id;
  for (int i = 0; i < 4; ++i) AppendBigEndian<std::uint32_t>(id, random());
  // The version and variant bits of a random UUID.
  id[6] = static_cast<char>((id[6] & 0x0F) | 0x40);
  id[8] = static_cast<char>((id[8] & 0x3F) | 0x80);
  name_ = FileName(id);
  encoded_id_ = EncodeZ85(id);
}

DeletionVector DeletionVectorFile::Add(const table::RowBitmap& deleted) {
  const std::string bitmap = std::string(kMagic) + deleted.Serialize();
  const std::int64_t offset = std::ssize(bytes_);
  if (offset + std::ssize(bitmap) > std::numeric_limits<std::int32_t>::max()) {
    throw Error(ErrorKind::kLimit, "the deletion vectors of one commit pass 2 GB",
                Msg("work on part of the table at a time, with `--where`"));
  }
  AppendBigEndian<std::uint32_t>(bytes_, bitmap.size());
  bytes_ += bitmap;
  AppendBigEndian<std::uint32_t>(bytes_, Checksum(bitmap));
  return {.storage_type = "u",
          .path_or_inline = encoded_id_,
          .offset = offset,
          .size_bytes = std::ssize(bitmap),
          .cardinality = deleted.size()};
}

std::string EncodeZ85(std::string_view bytes) {
  Require(bytes.size() % 4 == 0, "z85 encodes whole words");
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(4)) {
    const std::uint32_t word = ReadBigEndian(bytes.substr(0, 4));
    for (std::uint32_t unit = 85 * 85 * 85 * 85; unit > 0; unit /= 85) {
      text += kZ85Digits[word / unit % 85];
    }
  }
  return text;
}

std::optional<std::string> DecodeZ85(std::string_view text) {
  if (text.size() % 5 != 0) return std::nullopt;
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(5)) {
    std::uint64_t word = 0;
    // Rust's writers put a '#' before the last word for each byte that it lacks. No whole word
    // starts with one.
    const std::size_t lacking = text.size() == 5 ? text.find_first_not_of('#') : 0;
    if (lacking > 3) return std::nullopt;
    for (const char digit : text.substr(lacking, 5 - lacking)) {
      const std::size_t value = kZ85Digits.find(digit);
      if (value == std::string_view::npos) return std::nullopt;
      word = (word * 85) + value;
    }
    if (word >> (32 - (8 * lacking)) != 0) return std::nullopt;
    AppendBigEndian<std::uint32_t>(bytes, word);
    bytes.erase(bytes.size() - 4, lacking);
  }
  return bytes;
}

}  // namespace lakekey::delta
