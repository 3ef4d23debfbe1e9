#include "apply/batch_spool.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "base/arrow_status.h"
#include "types/batch.h"

namespace lakekey::apply {

BatchSpool::Held BatchSpool::Hold(BatchPtr batch) {
  const std::int64_t size = types::ByteCount(batch);
  return Hold(std::move(batch), size);
}

BatchSpool::Held BatchSpool::Hold(BatchPtr batch, std::int64_t size) {
  {
    const std::scoped_lock lock(mutex_);
    room_bytes_ -= size;
    if (room_bytes_ >= 0 && !context_.stress().spill) return {std::move(batch)};
    if (!file_) file_ = std::make_unique<storage::SpillFile>(context_);
  }
  const auto bytes =
      Ok(arrow::ipc::SerializeRecordBatch(*batch, arrow::ipc::IpcWriteOptions::Defaults()));
  return {.offset = file_->Append(std::string_view(*bytes)),
          .bytes = static_cast<std::size_t>(bytes->size())};
}

BatchPtr BatchSpool::Load(const Held& held) const {
  if (held.batch) return held.batch;
  const std::shared_ptr<arrow::Buffer> bytes =
      Ok(arrow::AllocateBuffer(static_cast<std::int64_t>(held.bytes)));
  file_->ReadAt(held.offset, held.bytes, bytes->mutable_data_as<char>());
  arrow::io::BufferReader stream(bytes);
  const arrow::ipc::DictionaryMemo none;
  return Ok(
      arrow::ipc::ReadRecordBatch(schema_, &none, arrow::ipc::IpcReadOptions::Defaults(), &stream));
}

}  // namespace lakekey::apply
