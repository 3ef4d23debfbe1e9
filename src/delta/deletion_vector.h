#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "delta/actions.h"
#include "table/row_bitmap.h"

namespace lakekey::delta {

/// The file that holds a deletion vector, unless the log holds it.
std::optional<std::string> DeletionVectorPath(const std::string& table,
                                              const DeletionVector& vector);

/// Gathers the deletion vectors of one commit into the bytes of one file.
class DeletionVectorFile {
 public:
  DeletionVectorFile();

  DeletionVector Add(const table::RowBitmap& deleted);
  /// Relative to the table.
  const std::string& name() const { return name_; }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string name_;
  std::string encoded_id_;
  std::string bytes_;
};

/// `bytes` is a multiple of four long.
std::string EncodeZ85(std::string_view bytes);
std::optional<std::string> DecodeZ85(std::string_view text);

}  // namespace lakekey::delta
