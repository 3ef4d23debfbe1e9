#include "format/avro/encoder.h"

#include <libdeflate.h>

#include <memory>
#include <new>

#include "base/numbers.h"
#include "base/text.h"
#include "format/avro/container.h"

namespace lakekey::format::avro {
namespace {

std::string Deflated(std::string_view bytes) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string out(libdeflate_deflate_compress_bound(compressor.get(), bytes.size()), '\0');
  out.resize(libdeflate_deflate_compress(compressor.get(), bytes.data(), bytes.size(), out.data(),
                                         out.size()));
  return out;
}

}  // namespace

void Encoder::Long(std::int64_t number) {
  const auto doubled = static_cast<std::uint64_t>(number) << 1U;
  AppendVarint(bytes_, number < 0 ? ~doubled : doubled);
}

void Encoder::Bytes(std::string_view bytes) {
  Long(std::ssize(bytes));
  bytes_ += bytes;
}

bool Encoder::Present(bool is_present) {
  Long(is_present ? 1 : 0);
  return is_present;
}

void Encoder::OptionalLong(std::optional<std::int64_t> number) {
  if (Present(number.has_value())) Long(*number);
}

void Encoder::OptionalBytes(const std::optional<std::string>& bytes) {
  if (Present(bytes.has_value())) Bytes(*bytes);
}

std::string FormatContainer(std::string_view schema_json,
                            std::map<std::string, std::string> metadata, std::string_view records,
                            std::int64_t count) {
  constexpr std::size_t kSyncBytes = 16;
  const std::string sync_marker = NewUuid().substr(0, kSyncBytes);
  metadata["avro.schema"] = schema_json;
  metadata["avro.codec"] = "deflate";
  Encoder file;
  file.Fixed(kContainerMagic);
  file.Array(metadata, [&](const auto& item) {
    file.Bytes(item.first);
    file.Bytes(item.second);
  });
  file.Fixed(sync_marker);
  if (count > 0) {
    file.Long(count);
    file.Bytes(Deflated(records));
    file.Fixed(sync_marker);
  }
  return file.bytes();
}

}  // namespace lakekey::format::avro
