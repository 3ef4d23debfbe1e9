#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "base/tasks.h"
#include "storage/storage.h"
#include "types/arrow_fwd.h"

namespace parquet {
class FileMetaData;
}
namespace lakekey::types {
class RowSource;
}

// Where a whole row group goes from one Parquet file to another, the writer can copy its pages in
// place of encoding and compressing the values again. The values are still decoded, so that damage
// is noticed and the new statistics do not rest on the old.
namespace lakekey::format {

class FileWriter;

struct StoredRowGroup {
  std::shared_ptr<storage::InputFile> file;
  std::string name;
  std::shared_ptr<parquet::FileMetaData> footer;
  SchemaPtr schema;  ///< The file's own.
  int index = 0;
};

using StoredRowGroupPtr = std::shared_ptr<const StoredRowGroup>;
/// The row group whose rows, all and unchanged, are one part of some rows to write. May give null.
using StoredRowGroups = std::function<StoredRowGroupPtr(std::size_t part)>;

/// Null unless `source` reads Parquet files directly, with nothing added or converted.
StoredRowGroupPtr StoredRowGroupOf(const types::RowSource& source, std::size_t part);

/// Tells a Parquet writer that its next batches are exactly the rows of `group`, by column name.
/// Writers of other formats ignore it.
void AnnounceStoredRowGroup(FileWriter& writer, StoredRowGroupPtr group, const Emit& emit);

}  // namespace lakekey::format
