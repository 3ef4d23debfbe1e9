#include <arrow/util/compression.h>

#include <utility>

#include "apps/spark/job.h"
#include "base/arrow_status.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "format/compression.h"

namespace lakekey::cluster {
namespace {

std::int64_t NextNumber(Unpacker& bytes) {
  std::string_view rest = bytes.rest();
  const auto number = ReadVarint<std::uint64_t>(rest);
  if (!number) throw CorruptCache();
  bytes = Unpacker(rest);
  return static_cast<std::int64_t>(*number);
}

// Spark's own LZ4 cannot shrink random hexadecimal keys, which zstd halves.
void PackSection(std::string& out, std::string plain) {
  Pack<std::uint64_t>(out, plain.size());
  PackText(out, format::Compress(std::move(plain), format::Compression::kZstd));
}

std::string NextSection(Unpacker& bytes) {
  std::string plain(bytes.Next<std::uint64_t>(), '\0');
  const std::string_view packed = bytes.Text();
  const auto codec = Ok(arrow::util::Codec::Create(arrow::Compression::ZSTD));
  Ok(codec->Decompress(std::ssize(packed), reinterpret_cast<const std::uint8_t*>(packed.data()),
                       std::ssize(plain), reinterpret_cast<std::uint8_t*>(plain.data())),
     "a shuffled block");
  return plain;
}

}  // namespace

void BlockWriter::Add(std::string_view key, std::string_view order, RowId row,
                      const PartialGroup* partial) {
  if (records_++ == 0) first_row_ = last_row_ = row;
  keys_ += key;
  orders_ += order;
  AppendVarint(numbers_, key.size());
  AppendVarint(numbers_, order.size());
  AppendVarint(numbers_,
               ((row - std::exchange(last_row_, row)) * 2) + (partial != nullptr ? 1 : 0));
  if (partial == nullptr) return;
  AppendVarint(numbers_, partial->rows);
  AppendVarint(numbers_, partial->tied);
  AppendVarint(numbers_, partial->equals.size());
  RowId previous = 0;
  for (const RowId equal : partial->equals)
    AppendVarint(numbers_, equal - std::exchange(previous, equal));
}

std::string BlockWriter::Finish() {
  std::string block;
  Pack(block, first_row_);
  Pack(block, records_);
  for (std::string* section : {&keys_, &orders_, &numbers_})
    PackSection(block, std::exchange(*section, {}));
  records_ = 0;
  return block;
}

RowId FirstRowOf(std::string_view block) { return Unpacker(block).Next<RowId>(); }

std::int64_t RecordsIn(std::string_view block) {
  return Unpacker(block.substr(sizeof(RowId))).Next<std::int64_t>();
}

void ReadBlock(
    std::string_view block,
    const std::function<void(std::string_view, std::string_view, RowId, PartialGroup*)>& visit) {
  Unpacker sections(block);
  auto row = sections.Next<RowId>();
  const auto records = sections.Next<std::int64_t>();
  const std::string key_bytes = NextSection(sections);
  const std::string order_bytes = NextSection(sections);
  const std::string number_bytes = NextSection(sections);
  Unpacker keys(key_bytes);
  Unpacker orders(order_bytes);
  Unpacker numbers(number_bytes);
  for (std::int64_t i = 0; i < records; ++i) {
    const std::string_view key = keys.Bytes(NextNumber(numbers));
    const std::string_view order = orders.Bytes(NextNumber(numbers));
    const std::int64_t step = NextNumber(numbers);
    row += step / 2;
    if (step % 2 == 0) {
      visit(key, order, row, nullptr);
      continue;
    }
    PartialGroup partial{NextNumber(numbers), NextNumber(numbers)};
    partial.equals.resize(NextNumber(numbers));
    RowId previous = 0;
    for (RowId& equal : partial.equals) equal = previous += NextNumber(numbers);
    visit(key, order, row, &partial);
  }
}

}  // namespace lakekey::cluster
