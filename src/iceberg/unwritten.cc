// Iceberg tables are read-only.

#include "base/error.h"
#include "iceberg/data_file.h"
#include "table/committer.h"

namespace lakekey::iceberg {
namespace {

[[noreturn]] void RefuseWriting(const Definition& table) {
  throw Error(ErrorKind::kUnsupported,
              Str("{} is an Iceberg table, which lakekey does not write", table.path()),
              "write to a Delta table");
}

class ReadingCodec final : public table::FileCodec {
 public:
  explicit ReadingCodec(const Definition& table) : table_(table) {}

  table::FileLayout Layout() const override { return {}; }
  table::Partition PartitionOf(const arrow::RecordBatch&, std::int64_t) const override {
    RefuseWriting(table_);
  }
  table::Partition PartitionOf(const table::DataFile& file) const override {
    return file.partition_values;
  }
  table::FilePtr Record(const table::NewFile&, const parquet::FileMetaData&) const override {
    RefuseWriting(table_);
  }
  std::vector<table::FilePtr> WriteDeletes(std::span<const table::FileDeletes>,
                                           table::Staging&) const override {
    RefuseWriting(table_);
  }
  std::string Encode(std::span<const table::FilePtr> files, Detail detail) const override {
    return EncodeFiles(files, detail);
  }
  std::vector<table::FilePtr> Decode(std::string_view bytes,
                                     std::string_view origin) const override {
    return DecodeFiles(table_.shared_from_this(), bytes, origin);
  }
  table::EntryKind Classify(const storage::Entry&) const override {
    return table::EntryKind::kForeign;
  }

 private:
  const Definition& table_;
};

}  // namespace

std::unique_ptr<table::FileCodec> Definition::NewFileCodec() const {
  return std::make_unique<ReadingCodec>(*this);
}
bool Definition::WritesDeletionVectors() const { return false; }
void Definition::RequireWritable() const { RefuseWriting(*this); }
table::Altered Definition::Alter(const table::Alteration&) const { RefuseWriting(*this); }
std::unique_ptr<table::Committer> Definition::NewCommitter(const Context&,
                                                           const table::SnapshotPtr&) const {
  RefuseWriting(*this);
}

}  // namespace lakekey::iceberg
