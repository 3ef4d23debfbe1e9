#include "format/parquet/page_compressor.h"

#include <arrow/buffer.h>
#include <arrow/util/compression.h>

#include <algorithm>
#include <cstdint>

#include "base/arrow_status.h"
#include "format/parquet/snappy.h"

namespace lakekey::format {

StoredPage MakeStoredPage(PageHeader header, std::string_view front, std::string_view rest) {
  header.compressed_bytes = front.size() + rest.size();
  header.checksum = Crc32(rest, Crc32(front));
  const std::string start = SerializePageHeader(header).append(front);
  std::shared_ptr<arrow::Buffer> bytes =
      Ok(arrow::AllocateBuffer(std::ssize(start) + std::ssize(rest)));
  std::ranges::copy(rest, std::ranges::copy(start, bytes->mutable_data_as<char>()).out);
  return {header, std::move(bytes)};
}

PageCompressor::PageCompressor()
    : codec_(Ok(arrow::util::Codec::Create(arrow::Compression::SNAPPY))) {}

PageCompressor::~PageCompressor() = default;

std::string_view PageCompressor::Search(std::string_view page) {
  const auto* in = reinterpret_cast<const std::uint8_t*>(page.data());
  compressed_.resize(
      std::max<std::size_t>(compressed_.size(), codec_->MaxCompressedLen(std::ssize(page), in)));
  const std::int64_t size =
      Ok(codec_->Compress(std::ssize(page), in, std::ssize(compressed_),
                          reinterpret_cast<std::uint8_t*>(compressed_.data())));
  return {compressed_.data(), static_cast<std::size_t>(size)};
}

StoredPage PageCompressor::Compress(PageHeader::Kind kind, std::size_t values,
                                    std::string_view page, PlainValues plain) {
  constexpr int kPagesBetweenTrials = 31;
  constexpr std::size_t kMinTrialBytes = 1024;
  constexpr double kAllowedGrowth = 8.0 / 7;
  const PageHeader header{.kind = kind, .values = values, .uncompressed_bytes = page.size()};
  if (kind == PageHeader::Kind::kDictionary || page.size() <= kMinTrialBytes)
    return MakeStoredPage(header, {}, Search(page));
  const auto size = static_cast<double>(page.size());
  if (pages_until_trial_ == 0) {
    const std::string_view body = Search(page);
    pages_until_trial_ = kPagesBetweenTrials;
    trial_ratio_ = static_cast<double>(body.size()) / size;
    tries_numbers_ = tries_values_ = true;
    return MakeStoredPage(header, {}, body);
  }
  --pages_until_trial_;
  if (trial_ratio_ * kAllowedGrowth > 1)
    return MakeStoredPage(header, SnappyLiteralHeader(page.size()), page);
  const auto is_small = [&](std::string_view body) {
    return static_cast<double>(body.size()) <= size * trial_ratio_ * kAllowedGrowth;
  };
  if (tries_numbers_ && plain.kind == PlainValues::Kind::kNumbers) {
    const std::string_view body =
        SnappyCompressNumbers(page, (page.size() - plain.begin) / 8, compressed_);
    tries_numbers_ = is_small(body);
    if (tries_numbers_) return MakeStoredPage(header, {}, body);
  }
  if (tries_values_ && plain.kind != PlainValues::Kind::kOther) {
    const std::string_view body = SnappyCompressValues(page, plain, compressed_);
    tries_values_ = is_small(body);
    if (tries_values_) return MakeStoredPage(header, {}, body);
  }
  return MakeStoredPage(header, {}, Search(page));
}

}  // namespace lakekey::format
