#include "index/row_copies.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <set>

#include "base/error.h"
#include "base/numbers.h"
#include "base/packing.h"
#include "base/ranges.h"
#include "base/tasks.h"
#include "index/row_block.h"
#include "keys/hash.h"
#include "keys/projection.h"
#include "table/file_stamps.h"
#include "types/batch.h"

namespace lakekey::index {
namespace {

constexpr int kRowCopyVersion = 1;
constexpr std::int64_t kBlockRows = 16;
// A smaller file has only a few pages.
constexpr std::int64_t kLeastCopiedRows = 16'384;
// With wider rows a page has few of them, and a block would be large.
constexpr std::int64_t kMaxCopiedRowBytes = 4096;
// Reading one row from a copy costs about as much as scanning this many.
constexpr std::int64_t kScannedRowsPerFetch = 24;

bool IsForced(const Context& context) { return context.stress().Forces("row-copies"); }

std::uint64_t BlockSeed(std::int64_t id, std::int64_t block) {
  return static_cast<std::uint64_t>(id) + static_cast<std::uint64_t>(block);
}

class CopyWriter {
 public:
  CopyWriter(const std::string& path, std::int64_t id, SchemaPtr schema)
      : file_(storage::For(path).Create(path, storage::Durability::kCache)),
        id_(id),
        schema_(std::move(schema)),
        rest_(types::Concatenate(schema_, {})) {}

  void Add(BatchPtr batch) {
    if (rest_->num_rows() > 0) {
      const std::int64_t lacking = std::min(kBlockRows - rest_->num_rows(), batch->num_rows());
      rest_ = types::Concatenate(schema_, std::array{rest_, batch->Slice(0, lacking)});
      if (rest_->num_rows() < kBlockRows) return;
      AddBlock(*rest_, 0, kBlockRows);
      batch = batch->Slice(lacking);
    }
    batch =
        arrow::RecordBatch::Make(schema_, batch->num_rows(), Map(batch->columns(), types::Decode));
    std::int64_t first = 0;
    for (; first + kBlockRows <= batch->num_rows(); first += kBlockRows)
      AddBlock(*batch, first, kBlockRows);
    rest_ = batch->Slice(first);
  }

  std::int64_t Close() {
    if (rest_->num_rows() > 0) AddBlock(*rest_, 0, rest_->num_rows());
    Pack<std::uint64_t>(starts_, file_->size() + blocks_.size());
    file_->Write(blocks_);
    file_->Write(starts_);
    file_->Close();
    return file_->size();
  }

 private:
  void AddBlock(const arrow::RecordBatch& batch, std::int64_t first, std::int64_t count) {
    constexpr std::size_t kBufferBytes = 256 << 10;
    const std::size_t start = blocks_.size();
    Pack<std::uint64_t>(starts_, file_->size() + start);
    PackRowBlock(batch, first, count, blocks_);
    const std::size_t size = blocks_.size() - start;
    blocks_.append(kChecksumBytes, '\0');
    AppendChecksum(&blocks_[start], size, BlockSeed(id_, next_block_++));
    if (blocks_.size() < kBufferBytes) return;
    file_->Write(blocks_);
    blocks_.clear();
  }

  std::unique_ptr<storage::OutputFile> file_;
  std::int64_t id_;
  SchemaPtr schema_;
  BatchPtr rest_;  // Too few for a block.
  std::int64_t next_block_ = 0;
  std::string blocks_;
  std::string starts_;
};

std::int64_t WriteCopy(const Context& context, const table::DefinitionPtr& definition,
                       const table::FilePtr& file, const std::string& path, std::int64_t id) {
  const table::TableSource source(context, definition, {file}, table::Parts::kFiles);
  const keys::Projection columns(context, source, keys::AllColumns(source));
  const RowSet all = RowSet::All(source.size());
  CopyWriter writer(path, id, definition->schema());
  for (std::size_t part = 0; part < source.parts().size(); ++part)
    columns.ReadPart(part, all, [&](const BatchPtr& batch, RowIds /*rows*/) { writer.Add(batch); });
  return writer.Close();
}

// Its calls throw CorruptCache or Error. A wrong start gives a block that fails its checksum.
class CopyReader {
 public:
  CopyReader(const CacheFile& copy, const types::SourceFile& rows, SchemaPtr schema)
      : file_(storage::For(copy.path).Open(copy.path)),
        id_(copy.sequence),
        rows_(rows),
        blocks_(DivideUp(rows.rows, kBlockRows)),
        starts_offset_(file_->size() - ((blocks_ + 1) * kStartBytes)),
        reader_(std::move(schema)) {
    if (starts_offset_ < 0) throw CorruptCache();
  }

  // The first of `rows`, which ascend, up to about `max_bytes`.
  BatchPtr Read(RowIds rows, std::int64_t max_bytes) {
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < rows.size() && bytes <= max_bytes; ++i) {
      const std::int64_t position = rows[i] - rows_.first;
      const std::int64_t block = position / kBlockRows;
      if (block != loaded_) LoadBlock(block);
      const std::int64_t count = std::min(kBlockRows, rows_.rows - (block * kBlockRows));
      reader_.Add(block_, count, position % kBlockRows);
      bytes += std::ssize(block_) / count;
    }
    return reader_.Finish();
  }

 private:
  static constexpr std::int64_t kStartBytes = sizeof(std::int64_t);

  // Blocks are asked for in ascending order.
  void LoadBlock(std::int64_t block) {
    constexpr std::int64_t kStartsAtOnce = 512;
    if (block + 1 >= first_start_ + std::ssize(starts_)) {
      first_start_ = block;
      starts_.resize(std::min(kStartsAtOnce, blocks_ + 1 - block));
      file_->ReadAt(starts_offset_ + (block * kStartBytes), starts_.size() * kStartBytes,
                    reinterpret_cast<char*>(starts_.data()));
    }
    const std::int64_t begin = starts_[block - first_start_];
    const std::int64_t end = starts_[block - first_start_ + 1];
    if (begin < 0 || end < begin || end > starts_offset_) throw CorruptCache();
    const auto size = static_cast<std::size_t>(end - begin);
    if (buffer_.size() < size) buffer_.resize(size);
    file_->ReadAt(begin, size, buffer_.data());
    block_ = VerifyChecksum({buffer_.data(), size}, BlockSeed(id_, block));
    loaded_ = block;
  }

  std::shared_ptr<storage::InputFile> file_;
  std::int64_t id_;
  const types::SourceFile& rows_;
  std::int64_t blocks_;
  std::int64_t starts_offset_;
  RowBlockReader reader_;
  std::int64_t first_start_ = 0;
  std::vector<std::int64_t> starts_;
  std::int64_t loaded_ = -1;
  std::string buffer_;
  std::string_view block_;
};

// False if `read` finds the copy damaged.
template <typename Read>
bool TryToRead(const Read& read) {
  try {
    read();
    return true;
  } catch (const CorruptCache&) {
    return false;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

RowCopies::RowCopies(const Context& context, const table::Snapshot& snapshot)
    : context_(context), snapshot_(snapshot), cache_dir_(context, *snapshot.definition(), "rows") {}

std::vector<CacheFile> RowCopies::ListCopies() const {
  if (storage::IsRemote(snapshot_.path())) return {};
  return cache_dir_.List(kRowCopyEnding);
}

std::vector<std::optional<std::int64_t>> RowCopies::CopyIds() const {
  const table::Definition& table = *snapshot_.definition();
  std::vector<std::optional<std::int64_t>> ids(snapshot_.files().size());
  // An object store would take a request for each row.
  if (storage::IsRemote(table.path()) || !FitsRowBlocks(*table.schema())) return ids;
  const std::string subject = Str("{} format {} {}", cache_dir_.title(), kRowCopyVersion,
                                  DescribeColumns(table, table.column_names()));
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const table::FilePtr& file = snapshot_.files()[i];
    const std::int64_t rows = file->RecordedRows().value_or(0);
    const bool pays = rows >= kLeastCopiedRows && file->size / rows <= kMaxCopiedRowBytes;
    if (rows == 0 || !(pays || IsForced(context_))) continue;
    std::string facts = subject;
    PackText(facts, file->path);
    Pack(facts, rows);
    Pack(facts, snapshot_.stamps().Find(context_, {&file, 1}).front().data);
    ids[i] = static_cast<std::int64_t>(keys::HashBytes(facts) >> 1);
  }
  return ids;
}

RowSet RowCopies::Read(const table::TableSource& table, const RowSet& rows,
                       const types::RowsVisitor& visit) const {
  RowSet others = rows.Copy();
  const std::vector<CacheFile> copies = ListCopies();
  if (copies.empty()) return others;
  const auto ids = CopyIds();
  constexpr std::int64_t kMaxBatchBytes = 8 << 20;
  const std::int64_t batch_bytes =
      std::min(kMaxBatchBytes, context_.memory_limit_bytes() / 32 / context_.threads());
  ParallelFor(context_, ids.size(), [&](std::size_t i, std::size_t /*worker*/) {
    if (!ids[i]) return;
    const auto copy =
        std::ranges::lower_bound(copies, *ids[i], std::greater(), &CacheFile::sequence);
    if (copy == copies.end() || copy->sequence != *ids[i]) return;
    const types::SourceFile& file = table.files()[i];
    const std::int64_t count = rows.Count(file.first, file.first + file.rows);
    if (count == 0 || (count * kScannedRowsPerFetch > file.rows && !IsForced(context_))) return;
    const std::vector<RowId> wanted = rows.Between(file.first, file.first + file.rows);
    std::optional<CopyReader> reader;
    for (RowIds left = wanted; !left.empty();) {
      BatchPtr batch;
      const bool is_intact = TryToRead([&] {
        if (!reader) reader.emplace(*copy, file, table.definition()->schema());
        batch = reader->Read(left, batch_bytes);
      });
      if (!is_intact) return cache_dir_.Remove(copy->path);
      const RowIds read = left.first(batch->num_rows());
      visit(batch, read);
      for (const RowId row : read) others.Remove(row);
      left = left.subspan(read.size());
    }
  });
  return others;
}

std::vector<CacheFile> RowCopies::FindLive() const {
  std::vector<CacheFile> copies = ListCopies();
  if (copies.empty()) return copies;
  const auto ids = CopyIds();
  std::set<std::optional<std::int64_t>> unseen(ids.begin(), ids.end());
  std::erase_if(copies, [&](const CacheFile& copy) { return unseen.erase(copy.sequence) == 0; });
  return copies;
}

std::int64_t RowCopies::Update() const {
  std::atomic<std::int64_t> bytes = 0;
  try {
    const auto ids = CopyIds();
    std::set<std::optional<std::int64_t>> lacking(ids.begin(), ids.end());
    lacking.erase(std::nullopt);
    for (const CacheFile& copy : ListCopies()) {
      if (lacking.erase(copy.sequence) == 0) cache_dir_.Remove(copy.path);
    }
    if (lacking.empty()) return 0;
    ParallelFor(context_, ids.size(), [&](std::size_t i, std::size_t /*worker*/) {
      if (!lacking.contains(ids[i])) return;
      bytes += WriteCopy(context_, snapshot_.definition(), snapshot_.files()[i],
                         cache_dir_.NewPath(*ids[i], kRowCopyEnding), *ids[i]);
    });
  } catch (const Error& error) {
    context_.Warn(
        Msg("the copies of rows beside the key index are not up to date, which only "
            "costs time: {}",
            error.message()));
  }
  return bytes;
}

}  // namespace lakekey::index
