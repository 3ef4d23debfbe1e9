#include "sql/postgres/texts/bytes.h"

#include <arrow/util/base64.h>
#include <arrow/util/string.h>
#include <libdeflate.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "sql/postgres/error.h"
#include "sql/postgres/numbers/numeric.h"
#include "sql/postgres/texts/characters.h"
#include "sql/postgres/texts/runtime.h"
#include "types/text/json.h"

namespace lakekey::sql::postgres {
namespace {

using datum::Bytes;
using datum::BytesView;

constexpr std::string_view kEncodingBlanks = " \t\n\r";

[[noreturn]] void ThrowBadEncoding(const std::string& message) {
  throw PgError(PgError::kBadValue, message);
}

std::string DecodeHex(std::string_view text) {
  const auto digit = [&] {
    if (text.empty()) ThrowBadEncoding("invalid hexadecimal data: odd number of digits");
    const std::string_view c = TakeCharacter(text);
    if (HexValue(c[0]) < 0) ThrowBadEncoding(Str("invalid hexadecimal digit: \"{}\"", c));
    return HexValue(c[0]);
  };
  std::string bytes;
  for (std::size_t at = 0; (at = text.find_first_not_of(kEncodingBlanks)) < text.size();) {
    text.remove_prefix(at);
    const int high = digit();
    bytes += static_cast<char>((16 * high) + digit());
  }
  return bytes;
}

std::string DecodeEscapes(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    if (text[0] != '\\' || text.starts_with("\\\\")) {
      bytes += text[0];
      text.remove_prefix(text[0] == '\\' ? 2 : 1);
      continue;
    }
    if (text.size() < 4 || text.find_first_not_of("01234567", 1) < 4 || text[1] > '3') {
      throw PgError(PgError::kBadText, "invalid input syntax for type bytea");
    }
    bytes += static_cast<char>(std::stoi(std::string(text.substr(1, 3)), nullptr, 8));
    text.remove_prefix(4);
  }
  return bytes;
}

// Postgres reads on after padding, and then keeps as few bytes of each later group.
std::string DecodeBase64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::uint32_t group = 0;
  int filled = 0;
  int kept = 3;
  while (!text.empty()) {
    const std::string_view c = TakeCharacter(text);
    if (kEncodingBlanks.find(c) != std::string_view::npos) continue;
    const std::size_t value = c == "=" ? 0 : kDigits.find(c);
    if (value == std::string_view::npos) {
      ThrowBadEncoding(Str("invalid symbol \"{}\" found while decoding base64 sequence", c));
    }
    if (c == "=" && kept == 3) {
      if (filled < 2) ThrowBadEncoding("unexpected \"=\" while decoding base64 sequence");
      kept = filled - 1;
    }
    group = (group << 6U) | value;
    if (++filled < 4) continue;
    for (int i = 0; i < kept; ++i) bytes += static_cast<char>(group >> (16 - (8 * i)));
    filled = 0;
  }
  if (filled != 0) ThrowBadEncoding("invalid base64 end sequence");
  return bytes;
}

Bytes DecodeBytes(std::string_view text, std::string_view format) {
  if (EqualsIgnoreCase(format, "hex")) return {DecodeHex(text)};
  if (EqualsIgnoreCase(format, "base64")) return {DecodeBase64(text)};
  if (EqualsIgnoreCase(format, "escape")) return {DecodeEscapes(text)};
  ThrowBadEncoding(Str("unrecognized encoding: \"{}\"", format));
}

std::string EncodeBytes(BytesView blob, std::string_view format) {
  if (EqualsIgnoreCase(format, "hex")) return HexDigits(blob.bytes);
  std::string text;
  if (EqualsIgnoreCase(format, "base64")) {
    constexpr std::size_t kBytesInLine = 57;
    for (std::size_t at = 0; at < blob.bytes.size(); at += kBytesInLine) {
      text += arrow::util::base64_encode(blob.bytes.substr(at, kBytesInLine));
      if (at + kBytesInLine <= blob.bytes.size()) text += '\n';
    }
    return text;
  }
  if (!EqualsIgnoreCase(format, "escape")) {
    ThrowBadEncoding(Str("unrecognized encoding: \"{}\"", format));
  }
  for (const unsigned char c : blob.bytes) {
    text += c == 0 || c >= 0x80 ? Str("\\{:03o}", c)
                                : std::string(c == '\\' ? 2 : 1, static_cast<char>(c));
  }
  return text;
}

void RequireUtf8Name(std::string_view encoding) {
  const std::string name = ReplaceAll(ReplaceAll(Lower(encoding), "-", ""), "_", "");
  if (name != "utf8" && name != "unicode") Refuse(Str("the encoding \"{}\"", encoding), "use UTF8");
}

BytesView ConvertTo(std::string_view text, std::string_view encoding) {
  RequireUtf8Name(encoding);
  return {text};
}

std::string_view ConvertFrom(BytesView blob, std::string_view encoding) {
  RequireUtf8Name(encoding);
  const std::size_t valid = types::ValidUtf8Prefix(blob.bytes.substr(0, blob.bytes.find('\0')));
  if (valid == blob.bytes.size()) return blob.bytes;
  throw PgError("22021", Str("invalid byte sequence for encoding \"UTF8\": 0x{}",
                             HexDigits(blob.bytes.substr(valid, 1))));
}

Bytes Digest(BytesView blob, std::string_view algorithm) {
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  std::size_t size = 0;
  Require(
      EVP_Q_digest(nullptr, std::string(algorithm).c_str(), nullptr, blob.bytes.data(),
                   blob.bytes.size(), reinterpret_cast<unsigned char*>(digest.data()), &size) == 1,
      "OpenSSL has SHA-2");
  return {digest.substr(0, size)};
}

std::int64_t Crc32(BytesView blob) {
  return libdeflate_crc32(0, blob.bytes.data(), blob.bytes.size());
}

std::int64_t CountBits(BytesView blob) {
  std::int64_t count = 0;
  for (const unsigned char byte : blob.bytes) count += std::popcount(byte);
  return count;
}

// The `width` bits at that index, where a byte's lowest bit comes first.
std::int32_t GetBits(BytesView blob, std::int64_t index, std::int32_t width) {
  const std::int64_t count = std::ssize(blob.bytes) * 8 / width;
  if (index < 0 || index >= count) {
    throw PgError("2202E", Str("index {} out of valid range, 0..{}", index, count - 1));
  }
  return (blob.bytes[index * width / 8] >> (index * width % 8)) & ((1 << width) - 1);
}

Bytes SetBits(BytesView blob, std::int64_t index, std::int32_t width, std::int32_t value) {
  const std::int32_t change = GetBits(blob, index, width) ^ (value & 0xFF);
  if (width == 1 && value != 0 && value != 1) ThrowBadEncoding("new bit must be 0 or 1");
  Bytes result{std::string(blob.bytes)};
  char& byte = result.bytes[index * width / 8];
  byte = static_cast<char>(byte ^ (change << (index * width % 8)));
  return result;
}

std::int32_t FindBytes(BytesView blob, BytesView part) {
  return static_cast<std::int32_t>(blob.bytes.find(part.bytes) + 1);
}

BytesView TrimBytes(BytesView blob, BytesView unwanted, std::string_view function) {
  std::string_view rest = blob.bytes;
  if (function != "ltrim") rest = rest.substr(0, rest.find_last_not_of(unwanted.bytes) + 1);
  if (function == "rtrim") return {rest};
  return {rest.substr(std::min(rest.find_first_not_of(unwanted.bytes), rest.size()))};
}

Bytes ReversedBytes(BytesView blob) { return {{blob.bytes.rbegin(), blob.bytes.rend()}}; }

Bytes BytesOfInteger(std::int64_t number, std::int32_t size) {
  std::string bytes;
  AppendBigEndian<std::int64_t>(bytes, number);
  return {bytes.substr(bytes.size() - size)};
}

std::int64_t IntegerOfBytes(BytesView blob, std::int32_t size) {
  if (std::ssize(blob.bytes) > size) ThrowIntegerOverflow(8 * size);
  const int unused = 64 - (8 * size);
  return static_cast<std::int64_t>(ReadBigEndian(blob.bytes) << unused) >> unused;
}

// Gets each value and then its delimiter.
std::optional<Bytes> JoinBytes(const std::vector<std::optional<BytesView>>& items) {
  std::optional<Bytes> joined;
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (!items[i]) continue;
    if (!joined) {
      joined.emplace();
    } else if (items[i + 1]) {
      joined->bytes += items[i + 1]->bytes;
    }
    joined->bytes += items[i]->bytes;
  }
  return joined;
}

constexpr auto kBytesRuntime = std::array{
    Scalar<ReadBytea>("pg_bytea_in"),
    Scalar<ReadUuid>("pg_uuid_in"),
    Scalar<DecodeBytes>("pg_decode"),
    Scalar<EncodeBytes>("pg_encode"),
    Scalar<ConvertTo>("pg_convert_to"),
    Scalar<ConvertFrom>("pg_convert_from"),
    Scalar<Digest>("pg_digest"),
    Scalar<Crc32>("pg_crc32"),
    Scalar<CountBits>("pg_bytea_bit_count"),
    Scalar<GetBits>("pg_bytea_bits"),
    Scalar<SetBits>("pg_bytea_set_bits"),
    Scalar<FindBytes>("pg_bytea_position"),
    Scalar<TrimBytes>("pg_bytea_trim"),
    Scalar<ReversedBytes>("pg_bytea_reverse"),
    Scalar<BytesOfInteger>("pg_int_to_bytea"),
    Scalar<IntegerOfBytes>("pg_bytea_to_int"),
    Scalar<JoinBytes>("pg_string_agg"),
};

}  // namespace

Bytes ReadBytea(std::string_view text) {
  return {text.starts_with("\\x") ? DecodeHex(text.substr(2)) : DecodeEscapes(text)};
}

std::string HexDigits(std::string_view bytes) { return Lower(arrow::HexEncode(bytes)); }

// A hyphen may follow any group of four digits but the last.
std::string ReadUuid(std::string_view text) {
  const bool has_braces = text.starts_with('{') && text.ends_with('}');
  std::string_view rest = has_braces ? text.substr(1, text.size() - 2) : text;
  std::string digits;
  while (digits.size() < 32 && !rest.empty() && HexValue(rest[0]) >= 0) {
    digits += LowerAscii(rest[0]);
    rest.remove_prefix(1);
    if (digits.size() % 4 == 0 && digits.size() < 32 && rest.starts_with('-'))
      rest.remove_prefix(1);
  }
  if (digits.size() < 32 || !rest.empty()) {
    throw PgError(PgError::kBadText, Str("invalid input syntax for type uuid: \"{}\"", text));
  }
  for (const int at : {20, 16, 12, 8}) digits.insert(at, "-");
  return digits;
}

std::span<const RuntimeFunction> BytesRuntime() { return kBytesRuntime; }

}  // namespace lakekey::sql::postgres
