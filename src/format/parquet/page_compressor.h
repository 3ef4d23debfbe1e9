#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "format/parquet/page_header.h"
#include "format/parquet/snappy_values.h"
#include "types/arrow_fwd.h"

namespace arrow {
class Buffer;
}
namespace arrow::util {
class Codec;
}

namespace lakekey::format {

/// A page as a file holds it.
struct StoredPage {
  PageHeader header;
  std::shared_ptr<arrow::Buffer> bytes;  ///< With the header.
};

/// Gives `header` its size and checksum, for a body that is `front` and then `rest`.
StoredPage MakeStoredPage(PageHeader header, std::string_view front, std::string_view rest);

/// Makes the pages of one column into Snappy streams. Snappy's search for matches is most of the
/// time of writing, so it is tried on one page in 32, and left out of the next where it gains
/// little.
class PageCompressor {
 public:
  PageCompressor();
  ~PageCompressor();

  StoredPage Compress(PageHeader::Kind kind, std::size_t values, std::string_view page,
                      PlainValues plain = {});

 private:
  std::string_view Search(std::string_view page);

  std::unique_ptr<arrow::util::Codec> codec_;
  std::string compressed_;
  int pages_until_trial_ = 0;
  double trial_ratio_ = 0;  // Bytes out for each byte in.
  // The quicker ways, until one makes a page too large.
  bool tries_numbers_ = false;
  bool tries_values_ = false;
};

}  // namespace lakekey::format
